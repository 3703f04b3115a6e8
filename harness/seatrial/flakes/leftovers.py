"""Tells apart the runs in a results folder that was not emptied between them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from seatrial.flakes.attempts import Attempt

_LATEST_RERUN = 3600
"""Seconds after the end of the failure."""


class Result(NamedTuple):
    attempt: Attempt
    stop: float
    process: str
    """Empty if the result does not say which process ran it."""


def runs_among(results: Sequence[Result]) -> list[list[Attempt]]:
    """Oldest first. Where a test comes again and is no rerun, a run began at the longest pause since it last came."""
    ordered = sorted(results, key=lambda result: result.attempt.start)
    busy_until = list(itertools.accumulate((result.stop for result in ordered), max, initial=0.0))
    pauses = [result.attempt.start - until for result, until in zip(ordered, busy_until, strict=False)]
    beginnings = [0]
    latest: dict[str, int] = {}
    for index, result in enumerate(ordered):
        before, latest[result.attempt.test] = latest.get(result.attempt.test, -1), index
        if before >= beginnings[-1] and not _is_rerun(result, ordered[before]):
            longest = max(range(before + 1, index + 1), key=pauses.__getitem__)
            if pauses[longest] > 0:  # or else they ran side by side, as shards do
                beginnings.append(longest)
    bounds = itertools.pairwise([*beginnings, len(ordered)])
    return [[result.attempt for result in ordered[begin:end]] for begin, end in bounds]


def _is_rerun(result: Result, before: Result) -> bool:
    return (
        before.attempt.status in ("failed", "infrastructure")
        and result.process == before.process
        and result.attempt.start - before.stop < _LATEST_RERUN
    )
