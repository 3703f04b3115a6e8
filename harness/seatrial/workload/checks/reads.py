"""Checks what readers saw along the way. Lost writes are left out here, as they have their own check."""

from collections.abc import Iterator
from dataclasses import replace

from seatrial.model.checks import Check
from seatrial.model.wording import counted
from seatrial.workload.checks.case import NO_IDENTITY, NO_READ_BACK, Case, between
from seatrial.workload.history import WARNED, Read
from seatrial.workload.ids import Ids

_DEPOSED_FOR = 30
"""Seconds in which a primary must learn that it is none, once it has been replaced and the fault is over."""


def none_seen_and_gone(case: Case) -> Iterator[Check]:
    history = case.history
    if not history.read_back:
        yield Check("not checked", f"writes that were seen and then gone: {NO_READ_BACK}")
        return
    gone = case.seen - history.read_back.ids
    gone |= Ids(span for *_, dropped in case.successions for span in dropped.ranges)  # even if it came back later
    if gone := gone - history.acknowledged() - history.with_outcome(WARNED):
        yield from _taken_back(case, gone, "dropped {} that a reader had seen, though never acknowledged", "write")
    else:
        yield Check("passed", "no unacknowledged write was seen and then gone")


def none_warned_and_gone(case: Case) -> Iterator[Check]:
    """An application takes such a commit as done, though the database has said that it may not last."""
    history = case.history
    if not (warned := history.with_outcome(WARNED)):
        return
    if not history.read_back:
        yield Check("not checked", f"commits that succeeded with a warning: {NO_READ_BACK}")
    elif gone := warned - history.read_back.ids:
        yield from _taken_back(case, gone, "dropped {} that had succeeded with a warning", "commit")
    else:
        yield Check("passed", f"no commit that succeeded with a warning is gone (of {len(warned)})")


def _taken_back(case: Case, gone: Ids, text: str, noun: str) -> Iterator[Check]:
    in_failover = case.near_a_hit(gone)
    for ids, promise in ((gone - in_failover, "stable_reads"), (in_failover, "reads_survive_failover")):
        if ids:
            found = case.finding(text.format(counted(len(ids), noun)), ids, "written")
            yield found.unless(promise, is_made=getattr(case.promises, promise))


def primary_reads_fresh(case: Case) -> Iterator[Check]:
    history = case.history
    began: dict[str, float] = {}
    for stream in history.streams.values():
        for member in set(stream.members):
            began[member] = min(began.get(member, float("inf")), stream.ends[stream.members.index(member)])
    if not (reads := case.primary_reads):
        reason = NO_IDENTITY if history.reads and not case.knows_members else "the primary answered no read"
        yield Check("not checked", f"stale reads: {reason}")
        return
    stale: dict[str, list[tuple[Read, Ids]]] = {"fresh_reads": [], "reads_survive_failover": []}
    kept = history.acknowledged() - case.lost
    missing: dict[tuple[str, str], Ids] = {}
    for read, before, dropped in case.successions:  # only what has changed since, or the cost would be quadratic
        due = history.spans((min(before.start, read.start) if before else 0, read.start))
        missed = (due | dropped | missing.pop((read.asked, read.member), Ids())) - read.ids
        if missed := missed and missed & history.spans((0, read.start)) & kept:
            missing[read.asked, read.member] = missed
            deposed_after = began.get(read.member, float("inf")) if case.promises.single_writer else 0
            was_overtaken = all(
                stream.ends[at.start] > deposed_after and read.member not in stream.members[at.start : at.stop]
                for stream, at in history.slices(missed)
            )
            in_failover = any(hit.start <= read.start <= hit.end + _DEPOSED_FOR * case.scale for hit in case.hits)
            stale["reads_survive_failover" if was_overtaken and in_failover else "fresh_reads"].append((read, missed))
    for promise, found in stale.items():
        if found:
            yield _stale_reads(case, found).unless(promise, is_made=getattr(case.promises, promise))
    if not any(stale.values()):
        yield Check("passed", f"no read from the primary missed an acknowledged write ({counted(len(reads), 'read')})")


def _stale_reads(case: Case, found: list[tuple[Read, Ids]]) -> Check:
    missed = Ids(span for _, ids in found for span in ids.ranges)
    when = min(read.start for read, _ in found), max(read.end for read, _ in found)
    primary = case.named(read.member for read, _ in found)
    text = (
        f"hid {counted(len(missed), 'acknowledged write')} from {counted(len(found), 'read')} of the primary {primary}"
    )
    return replace(case.finding(text, missed, "acknowledged", f"read {between(when)}"), when=when)
