"""How long a database took no writes from a client that has to connect. An open connection can hide an outage."""

import bisect
import itertools
from collections.abc import Iterator, Sequence

from seatrial.model.checks import Window
from seatrial.workload.history import History


def longest_gap(history: History, within: Window, excluding: Sequence[Window] = ()) -> Window | None:
    """Time in which the writers could not try does not count. None if that is all of it."""
    tried = [(max(start, within[0]), min(end, within[1])) for start, end in history.awake]
    return _longest(history, [part for stretch in tried for part in _without(stretch, excluding)])


def longest_silence(history: History, within: Window, excluding: Sequence[Window] = ()) -> Window | None:
    """Whether or not the writers were trying."""
    return _longest(history, list(_without(within, excluding)))


def _longest(history: History, stretches: Sequence[Window]) -> Window | None:
    times = history.connected_at or history.acknowledged_at  # an older ledger does not tell them apart
    gaps = (
        gap
        for start, end in stretches
        for gap in itertools.pairwise(
            itertools.chain([start], times[bisect.bisect_left(times, start) : bisect.bisect_right(times, end)], [end])
        )
    )
    return max(gaps, key=seconds_of, default=None)


def seconds_of(window: Window | None) -> float:
    return window[1] - window[0] if window else 0.0


def _without(stretch: Window, excluding: Sequence[Window]) -> Iterator[Window]:
    start, end = stretch
    for cut_from, cut_to in sorted(excluding):
        if start < min(cut_from, end):
            yield start, min(cut_from, end)
        start = max(start, cut_to)
    if start < end:
        yield start, end
