"""Compares a recording with the traffic that it should hold."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.load.traffic import Traffic
from seatrial.model.objects import name_of
from seatrial.observe.feed import version_of
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording
from seatrial.observe.record.segments import read_segments


class Losses(NamedTuple):
    marked: int
    unmarked: int


def lost_changes(folder: Path, traffic: Traffic) -> Losses:
    """A change may be absent only if its kind's watch had a gap, or its file a hole."""
    recording, recorded = Recording(folder), set()
    excused = {step["kind"] for step in recording.records(files.STEPS) if step.get("type") == "gap"}
    for name, held in ((files.OBJECTS, {"Pod", "Secret"}), (files.EVENTS, {"Event"})):
        for record in recording.records(name):
            if obj := record.get("object"):
                recorded.add((obj["kind"], name_of(obj), version_of(obj)))
            else:
                excused |= held
    absent = Counter(kind in excused for kind, _, _ in traffic.changes - recorded)
    return Losses(absent[True], absent[False])


def unfollowed_logs(folder: Path, traffic: Traffic) -> Losses:
    steps = Recording(folder).records(files.STEPS)
    excused = {step["source"].split("/")[1] for step in steps if step.get("type") == "log-gap"}
    absent = set(traffic.started) - traffic.lines.keys()
    return Losses(len(absent & excused), len(absent - excused))


def lost_lines(folder: Path, traffic: Traffic) -> Losses:
    """A log's numbers may jump only across a hole, and its end must be there in any case."""
    expected = dict.fromkeys(traffic.lines, 0)
    across_hole: set[str] = set()
    absent: Counter[bool] = Counter()
    for line in read_segments(folder / files.LOGS):
        if line is None:
            across_hole = set(expected)
            continue
        pod, number = line.split(" ", 2)[1].split("/")[1], int(line.rpartition("#")[2])
        absent[pod in across_hole] += max(number - expected[pod], 0)
        across_hole.discard(pod)
        expected[pod] = max(expected[pod], number + 1)
    return Losses(absent[True], absent[False] + sum(count - expected[pod] for pod, count in traffic.lines.items()))


def keeps_the_start(folder: Path) -> bool:
    """Whether the first line of the logs is the first that a container wrote."""
    return (next(read_segments(folder / files.LOGS), None) or "").endswith(" #0")
