"""What a trial does to related objects, and what must hold after each move."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from seatrial.faults.shipped.kill import Kill
from seatrial.handles.cluster import scope_of
from seatrial.model.errors import Refused, Unsupported, WaitTimeout
from seatrial.model.merging import merge_patch
from seatrial.model.objects import Kind, Obj, Ref, name_of
from seatrial.observe.wait.conditions import Verdict, deleted
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.readiness import ready
from seatrial.search.changes.dry_run import installed_spec
from seatrial.search.changes.values import Change, changed, values_of
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import SearchFailure
from seatrial.search.reactions import await_rest, check_for_panics
from seatrial.search.related.claims import Claims

_DELETE_SECONDS = 120


def is_named_by_others(obj: Obj) -> bool:
    return obj["kind"] in ("Secret", "ConfigMap")


class Moves:
    def __init__(self, claims: Claims, examples: Sequence[Obj]) -> None:
        self._claims, self._db, self._cluster = claims, claims.db, claims.db.cluster
        self._access = scope_of(self._cluster).access
        self._secrets = [obj for obj in examples if is_named_by_others(obj)]
        self._patches = [obj for obj in examples if Kind.of(obj) == self._db.profile.kind]
        self._originals = [obj for obj in examples if obj not in (*self._secrets, *self._patches)]
        self._unpatched = self._owner()["spec"]
        self._copies: dict[str, Obj] = {}
        self._has_owner, self._began = True, time.time()

    def play(self, order: Sequence[str]) -> None:
        self._claims.held = {}
        for move in order:
            with self._cluster.step(MOVES[move].__doc__ or move):
                MOVES[move](self)
        self._take_patches_back()
        every = [*self._copies.values(), *reversed(self._originals), *self._secrets]
        for obj in every:
            self._cluster.delete(Kind.of(obj), name_of(obj))
        for kind, name in [(Kind.of(obj), name_of(obj)) for obj in every] + self._gone_owner():
            self._cluster.wait(kind, name, deleted, timeout=_DELETE_SECONDS, early_stop=False)
        check_for_panics(self._cluster, self._began)
        if self._has_owner:
            with under_the_workload(self._db):
                self._db.wait(ready)

    def create(self) -> None:
        """Create the related objects"""
        for obj in (*self._secrets, *self._originals):
            with contextlib.suppress(*[] if self._has_owner else [Refused]):
                self._cluster.apply(obj)
        for patch in self._patches if self._has_owner else ():
            self._cluster.patch(Kind.of(patch), self._db.name, {"spec": patch["spec"]})
        self._settle(*self._originals, *self._patches)
        if self._has_owner:
            self._db.wait(ready)
            self._claims.note()

    def copy(self) -> None:
        """Copy each under other names"""
        for original in self._originals:
            for number, changes in enumerate([[], *([change] for change in self._variations(original))], 1):
                made = changed(original, changes)
                made["metadata"]["name"] += f"-copy-{number}"
                with contextlib.suppress(Refused):
                    self._cluster.apply(made)
                    title = " with ".join([f"a copy of {Ref.of(original)}", *map(str, changes)])
                    self._copies[title] = made
                    self._check(made, f"The creation of {title}")

    def change(self) -> None:
        """Change each, and take it back"""
        for original in self._originals:
            for change in self._variations(original):
                with contextlib.suppress(Refused):
                    self._settle(*self._cluster.apply(changed(original, [change])))
                    self._cluster.apply(original)
                    self._check(original, f"{change} on {Ref.of(original)}, once taken back,", may_be_new=True)

    def delete(self) -> None:
        """Delete the originals"""
        self._claims.held = {}
        self._take_patches_back()
        for obj in reversed(self._originals):
            self._cluster.delete(Kind.of(obj), name_of(obj))
        self._settle(*self._originals)

    def delete_unseen(self) -> None:
        """Delete the originals as the operator dies"""

        def delete() -> None:
            for obj in reversed(self._originals):
                self._cluster.delete(Kind.of(obj), name_of(obj))

        self._claims.held = {}
        with self._cluster.inject(Kill(self._cluster.operator), just_before=delete):
            pass

    def delete_copies(self) -> None:
        """Delete the copies"""
        for title, obj in self._copies.items():
            self._cluster.delete(Kind.of(obj), name_of(obj))
            self._check(obj, f"The deletion of {title}")

    def delete_secrets(self) -> None:
        """Delete the Secrets and ConfigMaps that they name"""
        for obj in self._secrets:
            self._cluster.delete(Kind.of(obj), name_of(obj))
            for claimant in (*self._originals, *self._patches):  # an operator need not watch what they name
                if self._cluster.get(Kind.of(claimant), name_of(claimant)):
                    note = {"metadata": {"annotations": {"seatrial.dev/look-again": str(time.time())}}}
                    self._cluster.patch(Kind.of(claimant), name_of(claimant), note)
            self._check(obj, f"The deletion of {Ref.of(obj)}")

    def delete_owner(self) -> None:
        """Delete the database"""
        self._claims.held, self._has_owner = {}, False
        with contextlib.suppress(WaitTimeout):  # it may wait for its related objects, so only the end counts
            self._db.delete()
        self._settle(*self._originals)

    def _owner(self) -> Obj:
        return self._cluster.get(self._db.profile.kind, self._db.name) or {}

    def _take_patches_back(self) -> None:
        if self._patches and self._has_owner:
            back = merge_patch(self._owner()["spec"], self._unpatched)
            self._cluster.patch(self._db.profile.kind, self._db.name, {"spec": back})

    def _gone_owner(self) -> list[tuple[Kind, str]]:
        return [] if self._has_owner else [(self._db.profile.kind, self._db.name)]

    def _variations(self, obj: Obj) -> Iterator[Change]:
        """The other values of the switches and enums at the top of its spec."""
        with contextlib.suppress(Unsupported):
            for field in installed_spec(self._access.kube, obj).children():
                if field.type == "boolean" or "enum" in field.schema:
                    yield from (Change(field, value) for value in values_of(field))

    def _settle(self, *objects: Obj) -> None:
        await_rest(self._cluster, lambda view: [view.get(Kind.of(obj), name_of(obj)) for obj in objects])

    def _check(self, obj: Obj, doing: str, *, may_be_new: bool = False) -> None:
        self._settle(obj)
        if may_be_new:  # the operator may take a while to make it again
            is_back = Wait(what="it to be back", check=lambda _: Verdict(not self._claims.lost(may_be_new=True)))
            self._access.waiter.happens(replace(is_back, timeout=_DELETE_SECONDS, every=2))
        if lost := self._claims.lost(may_be_new=may_be_new):
            raise SearchFailure("\n  ".join([f"{doing} took away what another object still claims:", *lost]))
        if may_be_new and self._claims.held:
            self._claims.note()


MOVES: dict[str, Callable[[Moves], None]] = {
    move.__name__.replace("_", "-"): move
    for move in (
        *(Moves.create, Moves.copy, Moves.change),
        *(Moves.delete, Moves.delete_unseen, Moves.delete_copies, Moves.delete_secrets, Moves.delete_owner),
    )
}
