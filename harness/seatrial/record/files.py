"""Writes a recording to disk, redacted, from a thread of its own."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.host.stored import store
from seatrial.model.objects import Obj, Ref, format_time
from seatrial.model.snapshot import LogSource
from seatrial.record.redaction import Redactor
from seatrial.record.segments import SEGMENT_BYTES, SegmentWriter

FORMAT_VERSION = 1
HEADER, STEPS, OBJECTS, EVENTS, LOGS = "recording.json", "steps.jsonl", "objects.jsonl", "events.jsonl", "logs.txt"

_DELAY = 0.5
"""A Secret and a log line that quotes it travel on different connections. This lets the Secret arrive first."""
_BACKLOG_BYTES = 16 << 20
_OBJECT_BYTES = 8000
_RESTATED_LINES = 30


class _Pending(NamedTuple):
    due: float
    size: int
    write: Callable[[], None]


class RecordingFiles:
    def __init__(self, folder: Path, header: Obj, redactor: Redactor, segment_bytes: int = SEGMENT_BYTES) -> None:
        self.folder = folder
        self.error = ""
        """Why the recording stopped, such as a full disk. That must never fail the test."""
        self._redactor = redactor
        self._latest: dict[tuple[str, Ref], str] = {}
        self._last_lines: dict[LogSource, deque[str]] = {}
        store(folder / HEADER, FORMAT_VERSION, header)
        self._files = {
            STEPS: SegmentWriter(folder / STEPS, limit=segment_bytes),
            EVENTS: SegmentWriter(folder / EVENTS, limit=segment_bytes),
            OBJECTS: SegmentWriter(folder / OBJECTS, self._latest.values, segment_bytes),
            LOGS: SegmentWriter(folder / LOGS, self._restated_logs, segment_bytes),
        }
        self._queue: deque[_Pending] = deque()
        self._backlog = 0
        self._held_until = 0.0
        self._hurry = self._closed = False
        self._moved = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="seatrial recorder", daemon=True)
        self._thread.start()

    def step(self, record_type: str, **content: Any) -> None:
        record = {"time": format_time(time.time()), "type": record_type, **content}
        self._submit(200, lambda: self._files[STEPS].write(_line(self._redactor.object(record))))

    def change(self, obj: Obj, *, deleted: bool) -> None:
        moment = format_time(time.time())
        self._submit(_OBJECT_BYTES, lambda: self._write_change(moment, obj, deleted))

    def log(self, source: LogSource, lines: list[str]) -> None:
        self._submit(sum(map(len, lines)), lambda: self._write_log(source, lines))

    def document(self, name: str, text: str) -> None:
        def write() -> None:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(self._redactor.text(text), encoding="utf-8", errors="replace")

        self._submit(len(text), write)

    def hold(self, seconds: float) -> None:
        self._held_until = time.monotonic() + seconds

    def flush(self) -> None:
        with self._moved:
            self._hurry = True
            self._moved.notify_all()
            self._moved.wait_for(lambda: not self._queue, 60)
            self._hurry = False

    def close(self) -> None:
        with self._moved:
            self._closed = True
            self._moved.notify_all()
        self._thread.join(60)

    def _submit(self, size: int, write: Callable[[], None]) -> None:
        with self._moved:
            self._moved.wait_for(lambda: self._backlog < _BACKLOG_BYTES or self._closed)
            if not self._closed:
                self._queue.append(_Pending(time.monotonic() + _DELAY, size, write))
                self._backlog += size
                if len(self._queue) == 1 or self._is_pressed():
                    self._moved.notify_all()

    def _is_pressed(self) -> bool:
        return self._hurry or self._closed or self._backlog > _BACKLOG_BYTES / 2

    def _run(self) -> None:
        while batch := self._take_due():
            for pending in batch:
                self._attempt(pending.write)
            for file in self._files.values():
                self._attempt(file.flush)
            with self._moved:
                for _ in batch:
                    self._backlog -= self._queue.popleft().size
                self._moved.notify_all()
        for file in self._files.values():
            self._attempt(file.close)

    def _take_due(self) -> list[_Pending]:
        with self._moved:
            while self._queue or not self._closed:
                now = time.monotonic()
                if self._queue and self._is_pressed():
                    return list(self._queue)
                remaining = max(self._queue[0].due, self._held_until) - now if self._queue else None
                if remaining is not None and remaining <= 0:
                    return [pending for pending in self._queue if pending.due <= now]
                self._moved.wait(remaining and max(remaining, 0.1))
        return []

    def _attempt(self, write: Callable[[], None]) -> None:
        try:
            write()
        except Exception as error:
            self.error = self.error or f"{type(error).__name__}: {error}"

    def _write_change(self, moment: str, obj: Obj, deleted: bool) -> None:
        if obj["kind"] == "Event":
            safe = obj | {"message": self._redactor.text(obj.get("message") or "")}
            self._files[EVENTS].write(_line({"time": moment, "object": safe}))
            return
        line = _line({"time": moment, "deleted": deleted, "object": self._redactor.object(obj)})
        self._files[OBJECTS].write(line)
        key = obj["apiVersion"], Ref.of(obj)
        if deleted:
            self._latest.pop(key, None)
        else:
            self._latest[key] = line

    def _write_log(self, source: LogSource, lines: list[str]) -> None:
        label = f" {'/'.join(source)} "
        safe = [line.replace(" ", label, 1) for line in self._redactor.text("\n".join(lines)).split("\n")]
        self._files[LOGS].write("\n".join(safe))
        last = self._last_lines.setdefault(source, deque(maxlen=_RESTATED_LINES))
        last.extend(line[:1000] for line in safe[-_RESTATED_LINES:])

    def _restated_logs(self) -> Iterable[str]:
        return (line for lines in self._last_lines.values() for line in lines)


def _line(record: Obj) -> str:
    return json.dumps(record, separators=(",", ":"), default=str)
