"""Compares a restored database with the history of its source."""

import bisect
import math
from collections.abc import Iterator

from seatrial.model.checks import Check
from seatrial.model.errors import DamagedData, LostWrites
from seatrial.model.objects import clock_time
from seatrial.model.wording import counted
from seatrial.workload.checks import edits
from seatrial.workload.checks.case import Case
from seatrial.workload.checks.rows import invented
from seatrial.workload.history import REJECTED, History, Read
from seatrial.workload.ids import Ids

_ROUNDING = 0.005


def check_copy(source: Case, name: str, copy: Read, since: float, until: float) -> list[Check]:
    """The copy must hold what was acknowledged before `since`, and nothing that began after `until`."""
    history = source.history
    named = Case(subject=name, history=history, promises=source.promises)
    too_late = _none_too_late(named, copy, until) if until < math.inf else ()
    return [
        *_none_missing(source, named, copy, since),
        *too_late,
        *_none_invented(named, copy),
        *edits.copied(source, name, copy, since, until),
        _one_moment(source, name, copy),
    ]


def _none_missing(source: Case, named: Case, copy: Read, since: float) -> Iterator[Check]:
    # What the source itself has lost is for its own checks to judge.
    due = source.history.acknowledged((0, since)) - source.lost
    which = f"writes that {source.subject} acknowledged before {clock_time(since)} UTC"
    if not due:
        yield Check("not checked", f"what {named.subject} lacks: there are no {which}")
    elif missing := due - copy.ids:
        yield named.finding(
            f"lacks {len(missing)} of the {len(due)} {which}", missing, "acknowledged", error=LostWrites
        )
    else:
        yield Check("passed", f"{named.subject} holds all {len(due)} {which}")


def _none_too_late(case: Case, copy: Read, until: float) -> Iterator[Check]:
    late, which = _begun_after(case.history, until), f"begun after {clock_time(until)} UTC"
    if present := late & copy.ids:
        yield case.finding(f"holds {len(present)} of the {len(late)} writes {which}", present, "written")
    elif late & case.history.acknowledged():
        yield Check("passed", f"{case.subject} holds none of the {len(late)} writes {which}")
    else:
        yield Check("not checked", f"whether {case.subject} stops in time: no acknowledged write was {which}")


def _none_invented(case: Case, copy: Read) -> Iterator[Check]:
    history, promises, found = case.history, case.promises, list(invented(case, copy))
    if rejected := copy.ids & history.with_outcome(REJECTED):
        check = case.finding(f"holds {counted(len(rejected), 'write')} that its source rejected", rejected, "rejected")
        found.append(check.unless("clean_rejections", is_made=promises.clean_rejections))
    if copy.altered:
        text = f"holds {counted(len(copy.altered), 'row')} with a payload that was never written"
        check = case.finding(text, copy.altered, "written", error=LostWrites)
        found.append(check.unless("intact_writes", is_made=promises.intact_writes))
    yield from found or [Check("passed", f"all {len(copy.ids)} rows of {case.subject} were written to its source")]
    if copy.altered is None:
        yield Check("not checked", f"the payloads in {case.subject}: the client file has no read_payloads()")


def _one_moment(source: Case, name: str, copy: Read) -> Check:
    """If a write is there, so is every write that was acknowledged before it began."""
    history = source.history
    held, lacked = edits.held_and_lacked(source, copy)
    held += [(s.starts[at[-1]], f"write {s.numbers[at[-1]]}") for s, at in history.slices(copy.ids)]
    absent = history.acknowledged() - source.lost - copy.ids
    lacked += [(s.ends[at[0]], f"write {s.numbers[at[0]]}") for s, at in history.slices(absent)]
    (began, later), (ended, earlier) = max(held, default=(0, "")), min(lacked, default=(math.inf, ""))
    if began <= ended + _ROUNDING:
        return Check("passed", f"{name} shows one moment of {source.subject}")
    detail = f"it lacks {earlier}, yet holds {later}, which began {began - ended:.2f} s after that was acknowledged"
    found = Check(
        "failed", f"{name} shows no single moment of {source.subject}", (detail,), (ended, began), DamagedData
    )
    return found.unless("consistent_backups", is_made=source.promises.consistent_backups)


def _begun_after(history: History, moment: float) -> Ids:
    acknowledged = (s.numbers[bisect.bisect_right(s.starts, moment) :] for s in history.streams.values())
    others = (number for number, write in history.unacknowledged.items() if write.start > moment)
    return Ids.of(number for numbers in (*acknowledged, others) for number in numbers)
