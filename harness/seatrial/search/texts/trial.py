"""Puts texts into a database's resource, sees what comes of it, and takes them back."""

import posixpath
import re
import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

from seatrial.handles.cluster import scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.merging import merge_patch
from seatrial.model.objects import Obj
from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.readiness import ready
from seatrial.search.awkward import TEXTS
from seatrial.search.changes.dry_run import patch_to, refusal_of
from seatrial.search.changes.values import Change, changed
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import SearchFailure
from seatrial.search.member_files import files_named
from seatrial.search.reactions import await_rest, check_for_panics
from seatrial.search.subject import Unusable
from seatrial.search.texts.places import Place

_MEANT_AS_A_PATH = re.compile("(path|dir|directory|folder|file)s?$", re.IGNORECASE)
_SECONDS_FOR_A_MEMBER = 100


class Text(NamedTuple):
    place: Place
    name: str

    def __str__(self) -> str:
        return f"{self.place.name}={self.name}"

    @property
    def change(self) -> Change:
        return self.place.holding(TEXTS[self.name])


class Trial:
    def __init__(self, db: Database) -> None:
        self._db, self._cluster = db, db.cluster
        self.before = self._live()
        self.could_not_look, self.began = False, time.time()

    def refusal(self, changes: Sequence[Change]) -> str:
        return refusal_of(scope_of(self._cluster).access.kube, self.before, patch_to(self.before, changes))

    def play(self, batch: Sequence[Text]) -> Verdict:
        """Returns whether the database was ready with the texts."""
        with under_the_workload(self._db):
            with self._cluster.step(f"Set {', '.join(map(str, batch))}"):
                self._set([text.change for text in batch])
                was_ready = self._db.happens(ready, within=0)
                self._check_for_escapes(batch)
            with self._cluster.step("Take the texts back"):
                self._set([])
                check_for_panics(self._cluster, self.began)
                self._db.wait(ready, timeout=_SECONDS_FOR_A_MEMBER * self._db.profile.member_count(self._db.spec))
        return was_ready

    def _live(self) -> Obj:
        return self._cluster.get(self._db.profile.kind, self._db.name) or {}

    def _set(self, changes: Sequence[Change]) -> None:
        """Past the handle, which would wait half a minute for a patch that alters nothing."""
        db, live = self._db, self._live()
        patch = {"spec": merge_patch(live["spec"], changed(self.before, changes)["spec"])}
        if refusal := refusal_of(scope_of(self._cluster).access.kube, live, patch):
            raise Unusable(f"it cannot be taken back: {refusal}")
        self._cluster.patch(db.profile.kind, db.name, patch)
        labels = db.profile.member_labels(db.name)
        await_rest(self._cluster, lambda view: [view.get(db.profile.kind, db.name), *view.list(kinds.POD, labels)])

    def _check_for_escapes(self, batch: Sequence[Text]) -> None:
        """A file of that name may be in its right folder, with the dots stripped. A plain name shows which that is."""
        places = [text.place for text in batch if text.name == "dots" and not _MEANT_AS_A_PATH.search(text.place.name)]
        if not places or not (found := self._files_named(posixpath.basename(TEXTS["dots"]))):
            return
        plain = f"seatrial-{secrets.token_hex(3)}"
        self._set([text.place.holding(plain) if text.place in places else text.change for text in batch])
        folders = set(map(posixpath.dirname, self._files_named(plain)))
        if folders and (outside := [file for file in found if posixpath.dirname(file) not in folders]):
            text = f"{TEXTS['dots']!r} was accepted, and led out of the folder {min(folders)} to {outside[0]}"
            raise SearchFailure(text)

    def _files_named(self, name: str) -> list[str]:
        self.could_not_look |= (found := files_named(self._db, name)) is None
        return found or []
