"""What a trial does to related objects, and what must hold after each move."""

import contextlib
import secrets
import time
from collections.abc import Callable, Sequence
from typing import cast

from seatrial.faults.shipped.kill import Kill
from seatrial.model.errors import Refused, WaitTimeout
from seatrial.model.objects import Obj, Ref
from seatrial.observe.wait.conditions import Condition
from seatrial.profile.capabilities import Demotion
from seatrial.profile.readiness import ready
from seatrial.search.changes.values import changed
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import fail_on
from seatrial.search.member_files import files_holding
from seatrial.search.reactions import check_for_panics
from seatrial.search.related.claims import Claims
from seatrial.search.related.objects import Objects, lengthened
from seatrial.search.related.statuses import Statuses

_RESTART_SECONDS = 10
"""A new role may take a restart, which begins within this time."""
_WRITABLE, _DEMOTED, _DELETED = "writable", "demoted", "deleted"


class Moves:
    def __init__(self, claims: Claims, examples: Sequence[Obj]) -> None:
        self._claims, self._db, self._cluster = claims, claims.db, claims.db.cluster
        self._objects, self._statuses = Objects(claims.db, examples), Statuses()
        self._copies: dict[str, Obj] = {}
        self._role, self._began = _WRITABLE, time.time()

    def play(self, order: Sequence[str]) -> None:
        objects, self._claims.held = self._objects, {}
        for move in order:
            with self._cluster.step(MOVES[move].__doc__ or move):
                MOVES[move](self)
        self._take_patches_back()
        objects.delete(*(every := [*self._copies.values(), *reversed(objects.originals), *objects.secrets]))
        objects.await_deletion(*every, *[objects.owner] * (self._role == _DELETED))
        if self._role == _DEMOTED:
            self.promote_owner()
        check_for_panics(self._cluster, self._began)
        if self._role != _DELETED:
            with under_the_workload(self._db):
                self._db.wait(ready)

    def create(self) -> None:
        """Create the related objects"""
        objects = self._objects
        for obj in (*objects.secrets, *objects.originals, *objects.patches * (self._role != _DELETED)):
            with contextlib.suppress(*[] if self._role == _WRITABLE else [Refused]):
                objects.put(obj)
        objects.settle(*objects.originals, *objects.patches)
        if self._role == _WRITABLE:
            self._db.wait(ready)
            self._claims.note()
        self._statuses.note(self._role, objects.standing())

    def copy(self) -> None:
        """Copy each under other names"""
        for original in self._objects.originals:
            for number, changes in enumerate([[], *([change] for change in self._objects.variations(original))], 1):
                made = changed(original, changes)
                made["metadata"]["name"] += f"-copy-{number}"
                with contextlib.suppress(Refused):
                    self._objects.put(made)
                    title = " with ".join([f"a copy of {Ref.of(original)}", *map(str, changes)])
                    self._copies[title] = made
                    self._check(f"The creation of {title}", made)

    def change(self) -> None:
        """Change each, and take it back"""
        objects = self._objects
        for original in (*objects.originals, *objects.patches):
            for change in objects.variations(original):
                with contextlib.suppress(Refused):
                    objects.put(changed(original, [change]))
                    objects.settle(original)
                    objects.put(original)
                    self._check(f"{change} on {Ref.of(original)}, once taken back,", original, may_be_new=True)

    def rotate_secrets(self) -> None:
        """Give the Secrets other values, and take that back"""
        objects, word = self._objects, f"Old{secrets.token_hex(12)}"
        originals = [obj for obj in objects.secrets if obj["kind"] == "Secret"]
        for obj in originals:
            with contextlib.suppress(Refused):
                objects.put(lengthened(obj, word))
        objects.look_again()
        self._db.wait(ready)
        if not (holders := files_holding(self._db, word)):
            self._cluster.report("not checked", "whether an old secret stays in a file: none was seen to hold one")
        for obj in originals:
            objects.put(obj)
        objects.look_again()
        left = objects.lasting(lambda: files_holding(self._db, word) or []) if holders else []
        fail_on(left, "A Secret was changed, and a member's files keep its old value")
        self._check("The rotation of the Secrets", may_be_new=True)

    def delete(self) -> None:
        """Delete the originals"""
        self._claims.held = {}
        self._take_patches_back()
        self._objects.delete(*reversed(self._objects.originals))
        self._objects.settle(*self._objects.originals)

    def delete_unseen(self) -> None:
        """Delete the originals as the operator dies"""
        objects, self._claims.held = self._objects, {}
        kill = Kill(self._cluster.operator)
        with self._cluster.inject(kill, just_before=lambda: objects.delete(*reversed(objects.originals))):
            pass

    def delete_copies(self) -> None:
        """Delete the copies"""
        for title, obj in self._copies.items():
            self._objects.delete(obj)
            self._check(f"The deletion of {title}", obj)

    def delete_secrets(self) -> None:
        """Delete the Secrets and ConfigMaps that they name"""
        for obj in self._objects.secrets:
            self._objects.delete(obj)
            self._objects.look_again()
            self._check(f"The deletion of {Ref.of(obj)}")

    def delete_owner(self) -> None:
        """Delete the database"""
        self._claims.held, self._role = {}, _DELETED
        with contextlib.suppress(WaitTimeout):  # it may wait for its related objects, so only the end counts
            self._db.delete()
        self._objects.settle(*self._objects.originals)

    def demote_owner(self) -> None:
        """Demote the database"""
        profile = cast(Demotion, self._db.profile)
        self._db.expect_outage("the demotion")
        profile.request_demotion(self._db)
        self._db.wait(Condition("be demoted", profile.is_demoted), early_stop=False)
        self._has_become(_DEMOTED)

    def promote_owner(self) -> None:
        """Promote the database"""
        cast(Demotion, self._db.profile).request_promotion(self._db)
        self._db.wait(ready, stable_for=_RESTART_SECONDS)
        self._has_become(_WRITABLE)

    def _has_become(self, role: str) -> None:
        objects, self._role = self._objects, role
        stale = objects.lasting(lambda: self._statuses.stale(role, objects.standing()))
        fail_on(stale, f"The database is {role} now, and a status has not followed")

    def _take_patches_back(self) -> None:
        if self._role != _DELETED:
            self._objects.take_patches_back()

    def _check(self, doing: str, *unsettled: Obj, may_be_new: bool = False) -> None:
        """The operator may take a while to make again what `may_be_new`."""
        claims = self._claims
        if unsettled:
            self._objects.settle(*unsettled)
        if may_be_new and self._role == _WRITABLE:
            self._db.wait(ready)
        lost = self._objects.lasting(lambda: claims.lost(may_be_new=True)) if may_be_new else claims.lost()
        fail_on(lost, f"{doing} took away what another object still claims")
        if may_be_new and claims.held:
            claims.note()


MOVES: dict[str, Callable[[Moves], None]] = {
    move.__name__.replace("_", "-"): move
    for move in (
        *(Moves.create, Moves.copy, Moves.change),
        *(Moves.delete, Moves.delete_unseen, Moves.delete_copies, Moves.delete_secrets, Moves.delete_owner),
        *(Moves.rotate_secrets, Moves.demote_owner, Moves.promote_owner),
    )
}
