"""What a test did, read from the steps of its recording."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seatrial.model.objects import Obj, dig, parse_time
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording
from seatrial.report.stopwatch import TOOK_EFFECT

_LATEST_UPSETS = 4


class Moment(NamedTuple):
    time: float
    text: str


class Finding(NamedTuple):
    """A check that has found something, and knows when that happened."""

    start: float
    end: float
    status: str
    headline: str
    text: str


@dataclass
class Deed:
    """A step. One that never finished lasts for ever."""

    kind: str
    title: str
    start: float
    end: float = math.inf
    error: str = ""
    nodes: list[str] = field(default_factory=list)
    """Those on which a fault has taken effect."""
    released: float = math.inf
    """When a fault ended, as the messages of checks have it. Undoing it takes until `end`."""


class Story:
    def __init__(self, folder: Path) -> None:
        self.recording = Recording(folder)
        self.steps = [step for step in self.recording.records(files.STEPS) if step]
        self.title = str(self.recording.header["title"]).rpartition(".py::")[2]
        self.began = time_of(self.recording.header, "began")
        self.ended = max([self.began, *map(time_of, self.steps[-1:])])
        self.deeds = self._deeds()

    def of_type(self, record_type: str) -> list[Obj]:
        return [step for step in self.steps if step["type"] == record_type]

    def other_folders(self) -> list[Path]:
        """The recordings of the test's other namespaces, such as a search's trials."""
        return [self.recording.folder.parent / Path(step["folder"]).name for step in self.of_type("other")]

    def findings(self) -> Iterator[Finding]:
        for note in self.of_type("note"):
            status, when = dig(note, "details.check"), dig(note, "details.when")
            if when and status in ("failed", "allowed"):
                headline = f"{status}: {dig(note, 'details.lines', [''])[0]}"
                yield Finding(when[0], when[1], status, headline, note["text"])

    def last_look(self) -> float:
        """The failure, or the end of the test. What follows is healing and teardown."""
        return max(map(time_of, self.of_type("moment")), default=self.ended)

    def key_moments(self) -> list[Moment]:
        """Where to look first, in order: at each failed check, at the last failed step and upsets, and at the end."""
        moments = [Moment(self.last_look(), "the test's failure, or its end")]
        for found in (found for found in self.findings() if found.status == "failed"):
            moments += [Moment(found.start, f"from here, {found.headline}")]
            moments += [Moment(found.end, f"until here, {found.headline}")]
        upsets = [Moment(deed.start, f"fault began: {deed.title}") for deed in self.deeds if deed.kind == "fault"]
        failed = [Moment(deed.start, f"began, and later failed: {deed.title}") for deed in self.deeds if deed.error]
        promotions = [step for step in self.of_type("primary") if step["pod"]]
        upsets += [Moment(time_of(step), f"the primary is {step['pod']}") for step in promotions[1:]]
        return sorted({*moments, *failed[-1:], *sorted(upsets)[-_LATEST_UPSETS:]})

    def _deeds(self) -> list[Deed]:
        deeds: dict[int, Deed] = {}
        faults: list[Deed] = []
        for step in self.steps:
            if step["type"] == "start":
                deed = deeds[step["id"]] = Deed(step["kind"], step["title"], time_of(step))
                faults += [deed] if deed.kind == "fault" else []
            elif step["type"] == "finish" and (finished := deeds.get(step["id"])):
                finished.end, finished.error = time_of(step), step.get("error") or ""
                finished.released = min(finished.released, finished.end)
                faults = [fault for fault in faults if fault is not finished]
            elif step["type"] == "note" and faults:
                faults[-1].released = dig(step, "details.fault_ended", faults[-1].released)
                if step["text"].startswith(f"{TOOK_EFFECT} on "):
                    faults[-1].nodes = step["text"].removeprefix(f"{TOOK_EFFECT} on ").split(", ")
        return list(deeds.values())


def time_of(record: Obj, key: str = "time") -> float:
    return parse_time(record.get(key)) or 0.0
