"""Follows the logs of every container, across restarts and API outages."""

import threading
import time
from collections import deque
from collections.abc import Callable

from seatrial.kube.client import Kube
from seatrial.kube.streams import Stream
from seatrial.model import kinds
from seatrial.model.errors import ApiError
from seatrial.model.objects import Obj, created_at, dig, name_of, namespace_of, uid_of
from seatrial.model.pods import statuses_of
from seatrial.model.snapshot import LogLine, LogSource
from seatrial.observe.record.lines import TAIL_LINES, parse_line, shortened

MOST_STREAMS = 200
LONGEST_LINE = 4000
_LINES_FROM_BEFORE = 50
_SILENCE = 600


class LogFollower:
    def __init__(
        self,
        kube: Kube,
        keep: Callable[[LogSource, list[str]], list[str]],
        on_gap: Callable[[LogSource, str], None],
    ) -> None:
        """`keep` gets each batch of timestamped lines, and returns those that belong in the tail."""
        self._kube, self._keep, self._on_gap = kube.once(), keep, on_gap
        self._began = time.time()
        self._containers: dict[tuple[str, str], _Container] = {}
        self._tails: dict[LogSource, deque[str | LogLine]] = {}
        """The first snapshot that sees a line parses it: most are gone by then, and the rest are seen often."""
        self._running = 0
        self._lock = threading.Lock()
        self._closed = False

    def pod_changed(self, pod: Obj, *, deleted: bool) -> None:
        with self._lock:
            for status in statuses_of(pod):
                key = uid_of(pod), status["name"]
                if key not in self._containers:
                    source = LogSource(namespace_of(pod), name_of(pod), status["name"])
                    is_old = created_at(pod) < self._began - 1
                    self._containers[key] = _Container(source, Stream(self._kube), is_old)
                container = self._containers[key]
                container.update(status, deleted=deleted)
                if not container.thread and container.next_read() and not self._closed:
                    self._start(container)

    def tails(self) -> dict[LogSource, list[LogLine]]:
        parsed = {}
        with self._lock:
            for source, tail in self._tails.items():
                parsed[source] = [parse_line(line) if isinstance(line, str) else line for line in tail]
                tail.clear()
                tail.extend(parsed[source])
        return parsed

    def close(self) -> None:
        with self._lock:
            self._closed = True
            containers = list(self._containers.values())
        for container in containers:
            container.stream.close()
            container.woken.set()
        deadline = time.monotonic() + 2
        for container in containers:
            if thread := container.thread:
                thread.join(max(deadline - time.monotonic(), 0))

    def _start(self, container: "_Container") -> None:
        if self._running >= MOST_STREAMS:
            self._report(container, f"not followed: {MOST_STREAMS} other logs are")
            return
        self._running += 1
        name = f"seatrial log {container.source.pod}"
        container.thread = threading.Thread(target=self._follow, args=(container,), name=name, daemon=True)
        container.thread.start()

    def _follow(self, container: "_Container") -> None:
        while True:
            with self._lock:
                container.woken.clear()
                if self._closed or not (upcoming := container.next_read()):
                    container.thread, self._running = None, self._running - 1
                    return
            container_id, previous, running = upcoming
            try:
                self._read(container, previous=previous)
                container.troubled, ended = False, not running
            except ApiError as error:
                ended = not running and not error.transient
                if not self._closed and not container.woken.is_set():
                    self._report(container, str(error))
            if ended:
                container.drained.add(container_id)
            else:
                container.woken.wait(2)

    def _read(self, container: "_Container", *, previous: bool) -> None:
        source = container.source
        params = {"container": source.container, "timestamps": "true", "previous" if previous else "follow": "true"}
        if container.last:
            params["sinceTime"] = container.last
        elif container.is_old:
            params["tailLines"] = str(_LINES_FROM_BEFORE)
        path = f"{self._kube.path(kinds.POD, source.namespace, source.pod)}/log"
        seen = container.last  # sinceTime has a resolution of one second, so lines come again
        with container.stream.open(path, params, _SILENCE) as batches:
            for batch in batches:
                if last := self._take(source, batch, seen):
                    seen, container.last = "", last

    def _take(self, source: LogSource, batch: list[bytes], seen: str) -> str:
        """Returns the time of the last new line. A call of its own, so that an idle stream holds no lines."""
        lines = b"\n".join(batch).decode(errors="replace").split("\n")
        lines = [line for line in lines if line[:1].isdigit() and (not seen or line[: len(seen)] > seen)]
        if not lines:
            return ""
        kept = [shortened(line, LONGEST_LINE) for line in self._keep(source, lines)[-TAIL_LINES:]]
        with self._lock:
            self._tails.setdefault(source, deque(maxlen=TAIL_LINES)).extend(kept)
        return lines[-1].partition(" ")[0]

    def _report(self, container: "_Container", reason: str) -> None:
        if not container.troubled:
            container.troubled = True
            self._on_gap(container.source, reason)


class _Container:
    def __init__(self, source: LogSource, stream: Stream, is_old: bool) -> None:
        self.source, self.stream, self.is_old = source, stream, is_old
        self.last = ""
        self.drained: set[str] = set()
        self.troubled = False
        self.thread: threading.Thread | None = None
        self.woken = threading.Event()
        self._current = self._previous = ""
        self._running = self._deleted = False

    def update(self, status: Obj, *, deleted: bool) -> None:
        started = dig(status, "state.running") or dig(status, "state.terminated")
        current = status.get("containerID", "") if started else ""
        replaced = self._running and current not in ("", self._current)
        self._current, self._previous = current, dig(status, "lastState.terminated.containerID", "")
        self._running, self._deleted = bool(dig(status, "state.running")), deleted
        self.woken.set()
        if replaced:  # after a power cut, the stream from the old container never ends by itself
            self.stream.cut()

    def next_read(self) -> tuple[str, bool, bool] | None:
        """The container ID to read, whether it is the previous one, and whether it still runs."""
        if self._deleted:
            return None
        if self._previous and self._previous not in self.drained:
            return self._previous, bool(self._current), False
        if self._current and self._current not in self.drained:
            return self._current, False, self._running
        return None
