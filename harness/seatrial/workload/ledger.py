"""The outcome of every write, and what follows from it."""

import bisect
import itertools
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Window = tuple[float, float]
HEADER = "seatrial-ledger 1\n"


class Gap(NamedTuple):
    seconds: float
    began: float


class Ledger:
    """Times are on the writer's clock. `stall` is longer than any attempt can take while the writer runs."""

    def __init__(self, stall: float) -> None:
        self.acknowledged = array("q")
        self.rejected = self.unknown = 0
        self.last_error = ""
        self.stopped = False
        self._stall = stall
        self._acknowledged_at = array("d")
        self._awake: list[list[float]] = []
        """The stretches of time in which the writer was trying."""

    def extend(self, text: str) -> None:
        for line in text.split("\n"):
            try:
                outcome, number, stamp, *reason = line.split(" ", 3)
                if stamp[-4] == ".":  # otherwise a power cut tore the line
                    self._add(outcome, int(number), float(stamp), reason)
            except (ValueError, IndexError):
                continue

    def _add(self, outcome: str, number: int, moment: float, reason: list[str]) -> None:
        if outcome == "S" or not self._awake or moment - self._awake[-1][1] > self._stall:
            self._awake.append([moment, moment])
        self._awake[-1][1] = moment
        self.stopped = outcome == "E"
        if outcome == "A":
            self.acknowledged.append(number)
            self._acknowledged_at.append(moment)
        self.rejected += outcome == "R"
        self.unknown += outcome == "U"
        self.last_error = reason[0] if reason else self.last_error

    def acknowledged_since(self, moment: float) -> int:
        return len(self._acknowledged_at) - bisect.bisect_right(self._acknowledged_at, moment)

    def lost(self, present: Sequence[Sequence[int]]) -> list[int]:
        """The acknowledged ids that lie in none of these sorted, inclusive ranges."""
        starts = [start for start, _ in present]
        places = ((number, bisect.bisect_right(starts, number) - 1) for number in self.acknowledged)
        return [number for number, place in places if place < 0 or number > present[place][1]]

    def time_of(self, number: int) -> float:
        return self._acknowledged_at[self.acknowledged.index(number)]

    def longest_gap(self, within: Window = (0, float("inf")), excluding: Sequence[Window] = ()) -> Gap:
        """The longest time without an acknowledgement. Time in which the writer could not try does not count."""
        longest = Gap(0.0, 0.0)
        times = self._acknowledged_at
        for start, end in self._observed(within, excluding):
            previous = start
            inside = times[bisect.bisect_left(times, start) : bisect.bisect_right(times, end)]
            for moment in itertools.chain(inside, [end]):
                if moment - previous > longest.seconds:
                    longest = Gap(moment - previous, previous)
                previous = moment
        return longest

    def per_second(self) -> dict[int, int]:
        return dict(Counter(map(int, self._acknowledged_at)))

    def _observed(self, within: Window, excluding: Sequence[Window]) -> Iterator[Window]:
        first = self._acknowledged_at[0] if self._acknowledged_at else 0.0
        for awake, asleep in self._awake:
            start, end = max(awake, within[0], first), min(asleep, within[1])
            for cut_from, cut_to in sorted(excluding):
                if start < min(cut_from, end):
                    yield start, min(cut_from, end)
                start = max(start, cut_to)
            if start < end:
                yield start, end
