"""As much of a recording's logs as fits: the lines around its key moments, and a word wherever some are left out."""

import bisect
import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seatrial.model.objects import format_time, parse_time
from seatrial.model.wording import counted
from seatrial.observe.record import files
from seatrial.observe.record.lines import shortened
from seatrial.observe.record.segments import read_segments
from seatrial.report.story import Moment, Story, time_of

_LONGEST_LINE = 2000


class Entry(NamedTuple):
    time: float
    source: str
    text: str
    is_remark: bool = False
    """By seatrial, on lines that are missing."""


@dataclass
class _Log:
    """One container's, without its text, which may be too much to hold."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    offsets: "array[int]" = field(default_factory=lambda: array("q", [0]))

    def around(self, moments: Sequence[Moment], reach: int) -> list[range]:
        """The numbers of this many lines before and after each moment. The ranges do not touch."""
        ranges: list[range] = []
        for place in (bisect.bisect(self.times, moment.time) for moment in moments):
            start, stop = max(place - reach, 0), min(place + reach, len(self.times))
            ranges.append(range(ranges.pop().start if ranges and start <= ranges[-1].stop else start, stop))
        return ranges

    def size(self, ranges: Sequence[range]) -> int:
        return sum(self.offsets[each.stop] - self.offsets[each.start] for each in ranges)


def excerpts(stories: Sequence[Story], room: int, per_line: int) -> tuple[list[Entry], int]:
    """The entries by time, and how many lines are left out. A line takes its length and `per_line` of the room.

    Each container gets as many lines as any other, so that a chatty one cannot crowd out the rest.
    """
    moments = {story: story.key_moments() for story in stories}
    logs: dict[tuple[Story, str], _Log] = defaultdict(_Log)
    for story in stories:
        for entry in _read(story.recording.folder):
            log = logs[story, entry.source]
            log.times.append(entry.time)
            log.offsets.append(log.offsets[-1] + len(entry.text) + per_line)

    def size(reach: int) -> int:
        return sum(log.size(log.around(moments[story], reach)) for (story, _), log in logs.items())

    longest = max((len(log.times) for log in logs.values()), default=0)
    reach = bisect.bisect(range(1, longest + 1), room, key=size)
    kept = {key: log.around(moments[key[0]], reach) for key, log in logs.items()}
    entries: Counter[Entry] = Counter()
    for story in stories:  # a union, since each recording has the operator's lines
        entries |= Counter(_chosen(story, {source: kept[story, source] for own, source in kept if own is story}))
    left_out = 0
    for (story, source), log in logs.items():
        edges = [range(0), *filter(None, kept[story, source]), range(len(log.times), len(log.times))]
        for before, after in itertools.pairwise(edges):
            if count := after.start - before.stop:
                text = f"[{counted(count, 'line')} left out, until {precise_time(log.times[after.start - 1])}]"
                entries[Entry(log.times[before.stop], source, text, True)] = 1
                left_out += count
    return sorted(entries.elements(), key=lambda entry: entry.time), left_out


def as_text(story: Story, room: int, first: Collection[str]) -> str:
    """Container by container: those of the pods `first`, as `namespace/pod`, and then those of the test's namespace."""
    entries, left_out = excerpts([story], room * 3 // 4, per_line=14)  # the rest is for headings and marks
    by_source: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_source[entry.source].append(entry)
    if not by_source:
        return "No logs."
    marks = [Entry(time, "", f">>> {shortened(text, 160)}") for time, text in story.key_moments()]
    own = f"{story.recording.header['namespace']}/"
    whole = f"The recording has {counted(left_out, 'more line')}." if left_out else "No recorded line is left out."
    parts = [f"The lines around each moment that is marked >>>. Times are UTC. {whole}"]
    for source in sorted(by_source, key=lambda name: (name.rpartition("/")[0] not in first, not name.startswith(own))):
        lines = sorted([*by_source[source], *marks], key=lambda entry: entry.time)
        parts.append("\n".join([f"==> {source} <==", *(f"{precise_time(line.time)} {line.text}" for line in lines)]))
    return "\n\n".join(parts)


def precise_time(seconds: float) -> str:
    return format_time(seconds)[11:23]


def _chosen(story: Story, kept: dict[str, list[range]]) -> Iterator[Entry]:
    numbers: dict[str, Iterator[int]] = defaultdict(itertools.count)
    for entry in _read(story.recording.folder):
        number = next(numbers[entry.source])
        if any(number in each for each in kept.get(entry.source, ())):
            yield entry
    for gap in story.of_type("log-gap"):
        yield Entry(time_of(gap), gap["source"], f"[lines may be missing here: {gap['reason']}]", True)


def _read(folder: Path) -> Iterator[Entry]:
    has_hole = False
    for line in read_segments(folder / files.LOGS):
        stamp, source, text = [*(line or "").split(" ", 2), "", ""][:3]
        has_hole |= line is None
        if source and (time := parse_time(stamp) or 0):
            if has_hole:
                yield Entry(time, "recording", "[the recording's size limit has dropped lines of every log]", True)
            has_hole = False
            yield Entry(time, source, shortened(text, _LONGEST_LINE))
