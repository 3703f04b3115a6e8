"""Notes in the recording who is primary, which only a profile can tell."""

import contextlib
import threading
from collections.abc import Callable

from seatrial.kube.feed import Feed
from seatrial.model.objects import Obj
from seatrial.record.files import RecordingFiles


class PrimaryLog:
    def __init__(self, files: RecordingFiles, database: str, kind: str, primary: Callable[[], str | None]) -> None:
        self._files, self._database, self._kinds, self._primary = files, database, (kind, "Pod"), primary
        self._last = ""
        self._lock = threading.Lock()

    def changed(self, obj: Obj, *, deleted: bool) -> None:
        if obj["kind"] in self._kinds:
            with self._lock, contextlib.suppress(Exception):  # a profile's mistake must not end the watch
                if (current := self._primary() or "") != self._last:
                    self._last = current
                    self._files.step("primary", database=self._database, pod=current)

    def synced(self, feed: Feed) -> None:
        return

    def interrupted(self, feed: Feed, reason: str) -> None:
        return
