"""Writes a recording to disk, redacted, from a thread of its own."""

import contextlib
import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.host.stored import store
from seatrial.model.objects import Obj, Ref, dig, format_time
from seatrial.model.snapshot import LogSource
from seatrial.observe.record.lines import shortened
from seatrial.observe.record.redaction import MASK, Redactor, Stream
from seatrial.observe.record.segments import CARRIED, SEGMENT_BYTES, SegmentWriter

FORMAT_VERSION = 1
HEADER, STEPS, OBJECTS, EVENTS, LOGS = "recording.json", "steps.jsonl", "objects.jsonl", "events.jsonl", "logs.txt"

_DELAY = 0.5
"""A Secret and a log line that quotes it travel on different connections. This lets the Secret arrive first;
for one that comes later still, the files are written again."""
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
        self._searched_for, self._search_at = len(redactor.known.forms), 0.0
        self._latest: dict[tuple[str, Ref], str] = {}
        self._last_lines: dict[LogSource, deque[str]] = {}
        self._unmasked: dict[tuple[str, Ref], Obj] = {}
        self._streams: dict[LogSource, Stream] = defaultdict(Stream)
        self._header = header
        self._write_header()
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
        if self._thread.is_alive():
            self.error = self.error or "the disk did not take it within 60 s"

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
            if self._hurry or time.monotonic() >= self._search_at:
                self._attempt(self._mask_late_secrets)
            with self._moved:
                for _ in batch:
                    self._backlog -= self._queue.popleft().size
                self._moved.notify_all()
        self._attempt(self._mask_late_secrets)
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

    def _write_header(self) -> None:
        title = {"title": self._redactor.text(self._header["title"])} if "title" in self._header else {}
        store(self.folder / HEADER, FORMAT_VERSION, self._header | title)

    def _write_change(self, moment: str, obj: Obj, deleted: bool) -> None:
        if obj["kind"] == "Event":
            safe = obj | self._redactor.object({part: obj[part] for part in ("message", "note") if part in obj})
            if dig(obj, "metadata.annotations"):
                safe = self._redactor.object(obj)
            self._files[EVENTS].write(_line({"time": moment, "object": safe}))
            return
        key, safe = (obj["apiVersion"], Ref.of(obj)), self._redactor.object(obj)
        changed = list(_masked_changes(self._unmasked.pop(key, obj), obj, safe))
        line = _line({"time": moment, "deleted": deleted, "object": safe} | ({"changed": changed} if changed else {}))
        self._files[OBJECTS].write(line)
        if deleted:
            self._latest.pop(key, None)
        else:
            self._latest[key] = line
            if MASK in line:
                self._unmasked[key] = obj

    def _write_log(self, source: LogSource, lines: list[str]) -> None:
        label = f" {'/'.join(source)} "
        stamps, _, texts = zip(*(line.partition(" ") for line in lines), strict=True)
        masked = self._redactor.text("\n".join(texts), self._streams[source]).split("\n")
        safe = [f"{stamp}{label}{text}" for stamp, text in zip(stamps, masked, strict=True)]
        self._files[LOGS].write("\n".join(safe))
        last = self._last_lines.setdefault(source, deque(maxlen=_RESTATED_LINES))
        last.extend(shortened(line, 1000) for line in safe[-_RESTATED_LINES:])

    def _mask_late_secrets(self) -> None:
        late = self._redactor.known.forms[self._searched_for :]
        if not late:
            return
        began = time.monotonic()
        if any(form in self._header.get("title", "") for form in late):
            self._write_header()
        for path in [path for path in self.folder.rglob("*") if path.is_file() and path.name != HEADER]:
            self._mask_again(path, late)
        for file in self._files.values():
            file.reopen()
        self._latest.update({key: self._masked(OBJECTS, line, late) for key, line in self._latest.items()})
        for lines in self._last_lines.values():
            lines.extend([self._masked(LOGS, lines.popleft(), late) for _ in range(len(lines))])
        self._searched_for += len(late)
        self._search_at = time.monotonic() + 10 * (time.monotonic() - began)  # a tenth of the time at most

    def _mask_again(self, path: Path, late: Sequence[str]) -> None:
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            blocks = iter(lambda: file.read(1 << 20) + file.readline(), "")
            if not (found := list({form for block in blocks for form in late if form in block})):
                return
            file.seek(0)
            name = path.with_suffix("").with_suffix(path.suffix).name if path.parent == self.folder else ""
            partial = path.with_name(f".{path.name}")
            with partial.open("w", encoding="utf-8", errors="replace", newline="\n") as masked:
                masked.writelines(self._masked(name, line.removesuffix("\n"), found) + "\n" for line in file)
        partial.replace(path)

    def _masked(self, name: str, line: str, late: Sequence[str]) -> str:
        """One line of the file `name`, in which only values may change: a password can be a word such as `time`."""
        if not any(form in line for form in late):
            return line
        if name == LOGS:
            parts = line.split(" ", 2)
            return " ".join([*parts[:-1], self._redactor.text(parts[-1])])
        if name in self._files:
            with contextlib.suppress(ValueError):  # a line that a full disk tore
                record = json.loads(line.removeprefix(CARRIED))
                return CARRIED * line.startswith(CARRIED) + _line(self._redactor.object(record))
        return self._redactor.text(line)

    def _restated_logs(self) -> Iterable[str]:
        return (line for lines in self._last_lines.values() for line in lines)


def _masked_changes(before: Any, after: Any, safe: Any, path: str = "") -> Iterator[str]:
    """The paths of the values that have changed behind their masks."""
    if before == after:
        return
    if isinstance(safe, str):
        yield from [path[1:]] if MASK in safe else ()
    elif isinstance(safe, dict) and isinstance(before, dict):
        for key in safe:
            yield from _masked_changes(before.get(key), after[key], safe[key], f"{path}.{key}")
    elif isinstance(safe, list) and isinstance(before, list):
        for index, versions in enumerate(zip(before, after, safe, strict=False)):
            yield from _masked_changes(*versions, f"{path}[{index}]")


def _line(record: Obj) -> str:
    return json.dumps(record, separators=(",", ":"), default=str)
