"""The related objects of one trial, and the plain things that its moves do with them."""

import base64
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from seatrial.handles.cluster import scope_of
from seatrial.handles.database import Database
from seatrial.model.errors import Unsupported
from seatrial.model.merging import leaves_of, merge_patch
from seatrial.model.objects import Kind, Obj, is_terminating, name_of
from seatrial.observe.wait.conditions import Verdict, deleted
from seatrial.observe.wait.waiter import Wait
from seatrial.search.changes.dry_run import installed_spec
from seatrial.search.changes.schema import Field
from seatrial.search.changes.values import Change, values_of
from seatrial.search.reactions import await_rest

_PATIENCE_SECONDS = 120


def is_named_by_others(obj: Obj) -> bool:
    return obj["kind"] in ("Secret", "ConfigMap")


def lengthened(secret: Obj, word: str) -> Obj:
    """A user's name stays."""
    values = {key: base64.b64decode(value).decode(errors="replace") for key, value in secret.get("data", {}).items()}
    values |= secret.get("stringData", {})
    return secret | {"stringData": {key: text + word * ("user" not in key.lower()) for key, text in values.items()}}


class Objects:
    def __init__(self, db: Database, examples: Sequence[Obj]) -> None:
        self._cluster, self._access = db.cluster, scope_of(db.cluster).access
        self.secrets = [obj for obj in examples if is_named_by_others(obj)]
        self.patches = [obj for obj in examples if Kind.of(obj) == db.profile.kind]
        self.originals = [obj for obj in examples if obj not in (*self.secrets, *self.patches)]
        self.owner = db.cluster.get(db.profile.kind, db.name) or {}
        """As it was before any patch."""

    def live(self, obj: Obj) -> Obj:
        return self._cluster.get(Kind.of(obj), name_of(obj)) or {}

    def standing(self) -> list[Obj]:
        return [live for live in map(self.live, self.originals) if live and not is_terminating(live)]

    def put(self, obj: Obj) -> None:
        if Kind.of(obj) == Kind.of(self.owner):
            self._cluster.patch(Kind.of(obj), name_of(self.owner), {"spec": obj["spec"]})
            return
        if is_terminating(self.live(obj)):
            self.await_deletion(obj)
        self._cluster.apply(obj)

    def take_patches_back(self) -> None:
        if self.patches:
            self.put(self.owner | {"spec": merge_patch(self.live(self.owner)["spec"], self.owner["spec"])})

    def delete(self, *objects: Obj) -> None:
        for obj in objects:
            self._cluster.delete(Kind.of(obj), name_of(obj))

    def await_deletion(self, *objects: Obj) -> None:
        for obj in objects:
            self._cluster.wait(Kind.of(obj), name_of(obj), deleted, timeout=_PATIENCE_SECONDS, early_stop=False)

    def look_again(self) -> None:
        """An operator need not watch the Secrets that an object names."""
        for claimant in (claimants := [*filter(self.live, (*self.originals, *self.patches))]):
            note = {"metadata": {"annotations": {"seatrial.dev/look-again": str(time.time())}}}
            self._cluster.patch(Kind.of(claimant), name_of(claimant), note)
        self.settle(*claimants)

    def settle(self, *objects: Obj) -> None:
        await_rest(self._cluster, lambda view: [view.get(Kind.of(obj), name_of(obj)) for obj in objects])

    def lasting(self, problems: Callable[[], list[str]]) -> list[str]:
        """Those that the operator does not mend in a while."""
        what = "the operator to catch up"
        mended = Wait(what=what, check=lambda _: Verdict(not problems()), timeout=_PATIENCE_SECONDS, every=2)
        return [] if self._access.waiter.happens(mended) else problems()

    def variations(self, obj: Obj) -> Iterator[Change]:
        """The other values of the switches and enums at the top of its spec. Of a patch, the switches that it sets."""
        if obj in self.patches:
            switches = ((path, leaf) for path, leaf in leaves_of(obj["spec"], "spec") if isinstance(leaf, bool))
            yield from (Change(Field(path, {}), not leaf) for path, leaf in switches)
            return
        with contextlib.suppress(Unsupported):
            for field in installed_spec(self._access.kube, obj).children():
                if field.type == "boolean" or "enum" in field.schema:
                    yield from (Change(field, value) for value in values_of(field))
