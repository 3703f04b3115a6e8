"""Holds each pause in writes to what the profile promises for what happened at the time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seatrial.model.checks import Check, Window
from seatrial.workload.checks.case import Case, between
from seatrial.workload.pauses import longest_gap, seconds_of


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """Something that the test did to the database."""

    what: str
    """Completes "during ..."."""
    promise: str
    """The one that bounds the pause. Empty if none does."""
    began: float
    ended: float
    is_fault: bool = False
    harms_members: bool = False
    primary: str = ""
    """The one that it hit, if any."""


def pauses_bounded(
    case: Case, occasions: Sequence[Occasion], settled: Sequence[float], within: Window, judged: Sequence[Window]
) -> Iterator[Check]:
    """`settled` are the times at which the database was found ready. `judged` is what the exam must leave out."""
    groups = [(list[Occasion](), -math.inf), *_overlapping(occasions, settled)]
    starts = [-math.inf, *(group[0].began for group, _ in groups[1:]), math.inf]
    for (group, over), (start, end) in zip(groups, itertools.pairwise(starts), strict=True):
        parts = [(group, start, end)]
        if _limit(case, group)[0] == math.inf and start < over < end:  # a late failover may follow, but no outage
            after = Occasion(what="the time after it was ready again", promise="failover_pause", began=over, ended=over)
            parts = [(group, start, over), ([after], over, end)]
        for part, first, last in parts:
            if (period := (max(first, within[0]), min(last, within[1])))[0] < period[1]:
                checks = _of_period(case, part, period, judged)
                yield from (check for check in checks if part is group or check.status == "failed")


def _overlapping(occasions: Sequence[Occasion], settled: Sequence[float]) -> list[tuple[list[Occasion], float]]:
    """An occasion goes on until the database is next found ready. Each group comes with that time."""
    groups: list[tuple[list[Occasion], float]] = []
    for occasion in sorted(occasions, key=lambda occasion: occasion.began):
        group, over = groups.pop() if groups and occasion.began <= groups[-1][1] else ([], -math.inf)
        ready_at = min((moment for moment in settled if moment > occasion.ended), default=math.inf)
        groups.append(([*group, occasion], max(over, ready_at)))
    return groups


def _of_period(case: Case, group: Sequence[Occasion], period: Window, judged: Sequence[Window]) -> Iterator[Check]:
    history = case.history
    gap = longest_gap(history, period, judged)
    named = list(dict.fromkeys(occasion.what for occasion in sorted(group, key=lambda each: not each.is_fault)))
    named[2:] = [f"{len(named) - 2} more"] if named[3:] else named[2:]
    what = " and ".join(named) or "a time with no fault and no change"
    seconds, (limit, promise) = seconds_of(gap), _limit(case, group)
    old = next((occasion.primary for occasion in group if occasion.primary), "")
    new = "".join(history.acknowledgers(period)[-1:]) if old and case.promises.single_writer else ""
    paused, promised = f"paused for {seconds:.1f} s during {what}", f"the profile promises at most {limit:g} s"
    if gap and seconds > limit:
        last = f"the last error was {history.error_in(gap) or 'none'}"
        details = between(gap), last, *case.around(gap), f"the promise: {promise}"
        yield Check("failed", f"Writes to {case.subject} {paused}; {promised}", details, gap)
    elif new and new != old:
        whole = seconds_of(longest_gap(history, period))
        bound = f"; {promised}" if limit < math.inf and whole == seconds else ""
        yield Check("passed", f"failover from {old} to {new} in {whole:.0f} s{bound}")
    elif gap and limit < math.inf and group:
        yield Check("passed", f"writes {paused}{', with no failover' if new else ''}; {promised}")
    elif gap and seconds > case.promises.steady_pause * case.scale:
        text = f"writes {paused}{', with no failover' if new else ''}, for which the profile promises no limit"
        yield Check("allowed", text, when=gap)


def _limit(case: Case, group: Sequence[Occasion]) -> tuple[float, str]:
    """The longest pause to allow, and the promises that it comes from."""
    names = list(dict.fromkeys(occasion.promise for occasion in group)) or ["steady_pause"]
    limits = [getattr(case.promises, name) if name else None for name in names]
    # One member may be the very one that had to take over from another.
    if None in limits or (group[1:] and any(occasion.harms_members for occasion in group)):
        return math.inf, ""
    scaled = [limit * case.scale for limit in limits if limit is not None]
    if group[1:] and (faults := [occasion for occasion in group if occasion.is_fault]):
        # A fault can hold a change up at its worst moment.
        return round(sum(scaled) + sum(fault.ended - fault.began for fault in faults)), " + ".join(names)
    return max(zip(scaled, names, strict=True))
