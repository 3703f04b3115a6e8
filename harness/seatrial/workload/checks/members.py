"""Compares the members with each other."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from seatrial.model.checks import Check
from seatrial.model.errors import DamagedData
from seatrial.model.wording import counted
from seatrial.workload.checks.case import NO_IDENTITY, Case, between
from seatrial.workload.history import History, Read
from seatrial.workload.ids import Ids
from seatrial.workload.pod.writer import SERVICE

_SAME_TERM = 2.0
"""No database hands over and back within this many seconds."""


@dataclass
class _Term:
    """A member took writes from the end of one write to the start of another, at the least."""

    member: str
    first_end: float
    last_start: float
    last_end: float


def one_writer(case: Case) -> Iterator[Check]:
    history = case.history
    answers = {(read.asked, read.member) for read in history.survey.values() if read.asked != SERVICE and read.member}
    if not (terms := _terms(history)):
        reason = NO_IDENTITY if history.count() else "no write was acknowledged"
        yield Check("not checked", f"two members taking writes at once: {reason}")
        return
    overlaps = [
        (one, other)
        for one, other in itertools.combinations(terms, 2)
        if one.member != other.member and one.first_end < other.last_start and other.first_end < one.last_start
    ]
    if overlaps:
        one, other = overlaps[0]
        start = max(one.first_end, other.first_end)
        when = start, max(start, min(one.last_end, other.last_end))
        during = history.acknowledged((when[0], when[1] + 0.001))
        by = [
            (term.member, Ids.of(n for n, _, m in history.writes(during) if m == term.member)) for term in overlaps[0]
        ]
        details = [f"{history.name_of(member)} acknowledged the ids {ids}" for member, ids in by if ids]
        text = f"{case.subject} took writes on two members at once: {case.named([one.member, other.member])}"
        found = Check("failed", f"{text}, for {when[1] - when[0]:.1f} s", (between(when), *details), when, DamagedData)
        yield found.unless("single_writer", is_made=case.promises.single_writer)
    elif len(dict(answers)) > len({member for _, member in answers}):
        yield Check("not checked", "two members taking writes at once: identify() gives several members one name")
    else:
        order = (name for name, _ in itertools.groupby(history.name_of(term.member) for term in terms))
        yield Check("passed", f"one member took writes at any time ({', then '.join(order)})")


def _terms(history: History) -> list[_Term]:
    pieces: dict[str, list[_Term]] = defaultdict(list)
    for stream in history.streams.values():
        term = None
        for member, start, end in zip(stream.members, stream.starts, stream.ends, strict=True):
            if term and term.member == member and start - term.last_end <= _SAME_TERM:
                term.last_start, term.last_end = start, end
            elif member:
                pieces[member].append(term := _Term(member, end, start, end))
    terms: list[_Term] = []
    for piece in (piece for own in pieces.values() for piece in sorted(own, key=lambda piece: piece.first_end)):
        if terms and (last := terms[-1]).member == piece.member and piece.first_end - last.last_end <= _SAME_TERM:
            last.last_start, last.last_end = max(last.last_start, piece.last_start), max(last.last_end, piece.last_end)
        else:
            terms.append(piece)
    return sorted(terms, key=lambda term: term.first_end)


def primary_agrees(case: Case, named: str | None) -> Iterator[Check]:
    """`named` is whom the profile calls the primary. The members' own word outranks it."""
    survey, subject = case.history.survey, case.subject
    answers = {name: read for name, read in survey.items() if name != SERVICE and not read.error}
    if len(case.groups) < 2 and named is None:
        return
    own = answers.get(named or "")
    others = [name for name, read in answers.items() if read.is_primary and not (own and own.member == read.member)]
    claim = f"{' and '.join(others)} {'say that they are' if others[1:] else 'says that it is'}" if others else ""
    if named is None or not case.knows_members:
        why = "the profile has no primary()" if named is None else NO_IDENTITY
        yield Check("not checked", f"whether the operator names the right primary: {why}")
    elif not named:
        yield Check("failed", f"{subject} names no primary at the end of the test" + (claim and f", though {claim}"))
    elif own and not own.is_primary:
        yield Check("failed", f"{subject} names {named} as its primary, but {claim or 'no member says that it is'}")
    elif not own or not case.promises.single_writer:
        why = "any member may take writes" if own else f"{named} cannot be asked"
        yield Check("not checked", f"whether the operator names the right primary: {why}")
    elif others:
        yield Check("failed", f"{subject} has two primaries: it names {named}, and {claim} too", error=DamagedData)
    else:
        yield Check("passed", f"{named} is the primary, by the operator's word and by its own")


def difference(primary: Read, read: Read) -> str:
    """How a member differs from the primary. Empty if it does not."""
    if read.error:
        return f"cannot be read: {read.error}"
    lacks, extra = primary.ids - read.ids, read.ids - primary.ids
    parts = [f"lacks {counted(len(lacks), 'row')} (ids {lacks})"] if lacks else []
    parts += [f"has {counted(len(extra), 'row')} more (ids {extra})"] if extra else []
    for name, ids, known in (("altered", read.altered, primary.altered), ("twice", read.repeated, primary.repeated)):
        if own := (ids or Ids()) - (known or Ids()):
            parts.append(f"has {counted(len(own), 'row')} {name} (ids {own})")
    edited = Ids.of(row for row, _ in {*map(tuple, primary.stages or ())} ^ {*map(tuple, read.stages or ())})
    parts += [f"differs in {counted(len(edited), 'edited row')} (ids {edited})"] if edited else []
    ours, theirs = set(read.schema or ()), set(primary.schema or ())
    parts += [f"lacks the {line}" for line in sorted(theirs - ours)[:3]]
    parts += [f"alone has the {line}" for line in sorted(ours - theirs)[:3]]
    return " and ".join(parts)


def differences(case: Case) -> dict[str, str]:
    """Of each member that should hold what the primary does, by the latest survey."""
    history = case.history
    primary = history.survey.get(SERVICE)
    if not primary or primary is not history.read_back:
        return {}
    return {name: found for name in _comparable(case) if (found := difference(primary, history.survey[name]))}


def _comparable(case: Case) -> list[str]:
    """Some kinds of member, such as a placement driver, serve no client."""
    answered = {read.asked for read in case.history.reads} - {SERVICE}
    readable = {case.groups[name] for name in answered & case.groups.keys()}
    due = answered | {name for name, group in case.groups.items() if group in readable}
    return [name for name in case.history.survey if name in due and name not in case.excused]


def same_rows(case: Case) -> Iterator[Check]:
    history, within = case.history, case.promises.members_agree_within
    what, primary = "whether the members hold the same rows", history.survey.get(SERVICE)
    if history.reads and not case.knows_members:
        yield Check("not checked", f"{what}: {NO_IDENTITY}")
        return
    if not primary or primary is not history.read_back or len(history.survey) == 1:
        yield Check("not checked", f"{what}: the database could not be read at the end")
        return
    compared, differing = _comparable(case), differences(case)
    unreadable = [name for name in differing if history.survey[name].error]
    after = "" if within is None else f" after {within * case.scale:g} s"
    if differing and not case.waited:
        yield Check("not checked", f"{what}: they differ, but the test ended before they had time to agree")
    elif differing:
        details = [f"{name} {found}" for name, found in differing.items()]
        if others := [name for name in differing if name not in unreadable]:
            text = f"{case.subject} has members with other rows than its primary{after}: {', '.join(others)}"
            lacking = (end for name in others for _, end, _ in history.writes(primary.ids - history.survey[name].ids))
            when = min(lacking, default=primary.start), primary.end
            found = Check("failed", text, (*details, between(when)), when, DamagedData)
        else:
            text = f"{case.subject} has members that cannot be read, and no fault explains it: {', '.join(unreadable)}"
            found = Check("failed", text, tuple(details), (primary.start, primary.end))
        yield found.unless("members_agree_within", is_made=within is not None)
    elif compared:
        yield Check("passed", f"{len(compared)} of {len(history.survey) - 1} members hold the same rows")
    for name, read in history.survey.items():
        if name != SERVICE and name not in compared:
            reason = "it is not ready" if name in case.excused else f"it cannot be asked ({read.error})"
            yield Check("not checked", f"the rows on {name}: {reason}")
