"""Reads a recording back, even one that was cut short by SIGKILL."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from seatrial.host.stored import restore
from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, format_time, parse_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from seatrial.model.wording import counted
from seatrial.observe.record import files
from seatrial.observe.record.lines import TAIL_LINES, parse_line
from seatrial.observe.record.segments import read_segments, segments_of

_SEGMENTED = (files.STEPS, files.OBJECTS, files.EVENTS, files.LOGS)


def is_part_of_recording(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name == files.HEADER or (name not in _SEGMENTED and re.sub(r"\.\d{4}\.", ".", name) in _SEGMENTED)


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header = restore(folder / files.HEADER, files.FORMAT_VERSION)
        self._unreadable: dict[str, int] = {}

    def records(self, name: str) -> Iterator[Obj]:
        """An empty record stands where the size limit dropped some."""
        self._unreadable[name] = 0
        for line in read_segments(self.folder / name):
            try:
                record = {} if line is None else json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if line is None or (isinstance(record, dict) and isinstance(record.get("time"), str)):
                yield record or {}
            elif line.strip():
                self._unreadable[name] += 1

    def damage(self) -> Iterator[str]:
        """What `snapshot` had to do without."""
        for path in (self.folder / name for name in _SEGMENTED):
            segments = segments_of(path)
            if not segments:
                yield f"its {path.stem} are missing"
            elif count := self._unreadable.get(path.name):
                yield f"{counted(count, 'line')} of its {path.stem} cannot be read"
            elif any(map(_ends_inside_a_line, segments)):
                yield f"its {path.stem} are cut short"

    def steps(self) -> list[Obj]:
        """Up to the last marked moment, which is the failure. What follows it is healing and teardown."""
        steps = [step for step in self.records(files.STEPS) if step]
        moments = [place for place, step in enumerate(steps) if step.get("type") == "moment"]
        return steps[: moments[-1] + 1] if moments else steps

    def versions(self, ref: Ref, until: str) -> list[tuple[str, Obj]]:
        """Each state of one object, with its time."""
        records = (record for record in self.records(files.OBJECTS) if dig(record, "object.kind") == ref.kind)
        return [(it["time"], it["object"]) for it in records if it["time"] <= until and Ref.of(it["object"]) == ref]

    def snapshot(self) -> tuple[Snapshot, Ref | None]:
        """The state at the last marked moment, which is the failure, and what the test was waiting for."""
        steps = self.steps()
        moment = next((step for step in steps[-1:] if step.get("type") == "moment"), {})
        until = moment.get("time", "9")
        objects: dict[object, Obj] = {}
        latest = max([str(self.header.get("began", "")), *(step["time"] for step in steps[-1:])])
        for record in self.records(files.OBJECTS):
            obj = record.get("object")
            if not record:
                objects.clear()  # the next segment restates all that still exist
            elif record["time"] <= until and isinstance(obj, dict) and isinstance(obj.get("kind"), str):
                key, latest = (str(obj.get("apiVersion")), Ref.of(obj)), max(latest, record["time"])
                objects[key] = obj
                if record.get("deleted"):
                    del objects[key]
        events = {
            dig(record, "object.metadata.uid"): Event.of(record["object"])
            for record in self.records(files.EVENTS)
            if record and record["time"] <= until and isinstance(record.get("object"), dict)
        }
        logs = self.logs(until)
        last_line = format_time(max((lines[-1].time or 0 for lines in logs.values()), default=0))
        listed = (step for step in steps if step.get("type") == "watching" and step["time"] <= until)
        snapshot = Snapshot(
            now=parse_time(moment.get("time") or max(latest, last_line)) or 0,
            objects=list(objects.values()),
            events=list(events.values()),
            logs=logs,
            complete=frozenset((str(step.get("kind")), str(step.get("namespace"))) for step in listed),
            operator_namespace=str(self.header.get("operator_namespace", "")),
            api_error=str(moment.get("api_error", "")),
            api_down_since=float(moment.get("api_down_since", 0)),
            faults=tuple(moment.get("faults", ())),
        )
        return snapshot, Ref(*moment["subject"]) if moment.get("subject") else None

    def logs(self, until: str) -> dict[LogSource, list[LogLine]]:
        """The end of each container's log at that time."""
        tails: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=TAIL_LINES))
        for line in read_segments(self.folder / files.LOGS):
            stamp, _, rest = (line or "").partition(" ")
            if stamp and not stamp.endswith("Z"):  # a node in another time zone
                stamp = format_time(parse_time(stamp) or 0)
            if line and stamp[:23] <= until[:23]:
                label, _, text = rest.partition(" ")
                tails[label].append(f"{stamp} {text}")
        sources = {label: label.split("/") for label in tails}
        self._unreadable[files.LOGS] = sum(len(tails[label]) for label, parts in sources.items() if len(parts) != 3)
        return {LogSource(*it): list(map(parse_line, tails[label])) for label, it in sources.items() if len(it) == 3}


def _ends_inside_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() not in (b"", b"\n")
