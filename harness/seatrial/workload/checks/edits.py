"""Checks what is more than inserts: the rows that were updated or deleted, the generated key, and the schema."""

import math
from collections.abc import Iterator, Sequence

from seatrial.model.checks import Check
from seatrial.model.errors import DamagedData, LostWrites
from seatrial.model.wording import counted
from seatrial.workload.checks.case import NO_READ_BACK, Case, between
from seatrial.workload.history import ACKNOWLEDGED, KEY_REUSED, REJECTED, Edit, History, Read
from seatrial.workload.ids import Ids
from seatrial.workload.pod.session import EDITS

_ABSENT, _DELETED = 0, len(EDITS)
_OF_THE_SERVER = ("role ", "database ")


def none_undone(case: Case) -> Iterator[Check]:
    history, read = case.history, case.history.read_back
    if history.schema is None:  # the exam says why
        return
    if not read or read.stages is None:
        yield Check("not checked", f"updates, deletes and the schema: {NO_READ_BACK}")
        return
    lost, found = undone(history, read, read.start), []
    for waiver in case.waivers:
        waived = set(waiver.edited_rows)
        if own := [edit for edit in lost if edit.row in waived]:
            found.append(_loss(case, case.subject, own).waived(waiver.reason))
            lost = [edit for edit in lost if edit.row not in waived]
    if lost:
        is_excused = all(case.is_near_a_hit(edit.end, edit.member) for edit in lost) and not case.promises.durable
        check = _loss(case, case.subject, lost)
        found.insert(0, check.unless("durable", is_made=False) if is_excused else check)
    found += _never_made(case, case.subject, read, math.inf)
    every = [edit for edits in history.edits.values() for edit in edits]
    if reused := [edit for edit in every if edit.outcome == KEY_REUSED]:
        text = f"{case.subject} generated {counted(len(reused), 'key')} that it had given out already"
        when = reused[0].start, reused[-1].end
        check = Check("failed", text, (reused[0].error, between(when)), when, DamagedData)
        found.append(check.unless("intact_writes", is_made=case.promises.intact_writes))
    if found:
        yield from found
    elif count := sum(edit.outcome == ACKNOWLEDGED and edit.stage > 1 for edit in every):
        yield Check("passed", f"no acknowledged update or delete was undone ({count}), and no generated key reused")
    else:
        yield Check("not checked", "updates and deletes: none was acknowledged")


def schema_kept(case: Case) -> Iterator[Check]:
    if (read := case.history.read_back) and case.history.schema is not None and read.schema is not None:
        check = _schema(case.subject, case.history.schema, read.schema)
        yield check.unless("intact_writes", is_made=case.promises.intact_writes)


def copied(source: Case, name: str, copy: Read, since: float, until: float) -> Iterator[Check]:
    history = source.history
    if history.schema is None or copy.schema is None:
        yield Check("not checked", f"updates, deletes and the schema in {name}: its source had none")
        return
    gone = _lost_by(source)
    if lost := [edit for edit in undone(history, copy, since) if edit.row not in gone]:
        yield _loss(source, name, lost)
    yield from _never_made(source, name, copy, until)
    own = [line for line in history.schema if not line.startswith(_OF_THE_SERVER)]
    yield _schema(name, own, copy.schema).unless("intact_writes", is_made=source.promises.intact_writes)
    if shared := [line for line in history.schema if line.startswith(_OF_THE_SERVER)]:
        check = _schema(name, shared, copy.schema, "the other roles and databases")
        yield check if source.promises.backs_up_whole_server else check.unless("backs_up_whole_server", is_made=False)


def undone(history: History, read: Read, since: float) -> list[Edit]:
    """For each row, the first edit that was acknowledged before `since` and that the read does not show."""
    stages, found = _stages_in(read), []
    for row, edits in history.edits.items():
        stage = stages.get(row, _DELETED if _reached(edits, math.inf) == _DELETED else _ABSENT)
        due = (edit for edit in edits if edit.outcome == ACKNOWLEDGED and edit.end < since)
        found += [edit for edit in due if edit.stage > stage >= _ABSENT][:1]
    return found


def held_and_lacked(source: Case, copy: Read) -> tuple[list[tuple[float, str]], list[tuple[float, str]]]:
    """When each edit that a copy shows began, and when each that it lacks was acknowledged."""
    if copy.stages is None:
        return [], []
    history, stages, gone = source.history, _stages_in(copy), _lost_by(source)
    held = (edit for row, stage in stages.items() for edit in history.edits.get(row, ()) if edit.stage <= stage)
    lacked = (edit for edit in undone(history, copy, math.inf) if edit.row not in gone)
    return [(edit.start, _named(edit)) for edit in held], [(edit.end, _named(edit)) for edit in lacked]


def _never_made(case: Case, subject: str, read: Read, until: float) -> list[Check]:
    history = case.history
    wrong = Ids.of(
        row
        for row, stage in _stages_in(read).items()
        if stage < _ABSENT or (stage > _reached(history.edits.get(row, ()), until) and not history.unfinished_runs)
    )
    text = f"{subject} holds {counted(len(wrong), 'edited row')} in a state that no client had given it"
    check = Check("failed", text, (f"ids: {wrong}",), error=DamagedData)
    return [check.unless("intact_writes", is_made=case.promises.intact_writes)] if wrong else []


def _loss(case: Case, subject: str, lost: Sequence[Edit]) -> Check:
    kinds = [counted(count, name) for name in EDITS if (count := sum(EDITS[e.stage - 1] == name for e in lost))]
    when = min(edit.end for edit in lost), max(edit.end for edit in lost)
    by = f"acknowledged{case.named((edit.member for edit in lost), ' by ')} {between(when)}"
    details = f"ids in the table of edits: {Ids.of(edit.row for edit in lost)}", by, *case.around(when)
    return Check("failed", f"{subject} lost acknowledged edits: {', '.join(kinds)}", details, when, LostWrites)


def _schema(subject: str, made: Sequence[str], found: Sequence[str], what: str = "the schema") -> Check:
    """An index more does no harm, so only what is missing counts."""
    if not (missing := [line for line in made if line not in found]):
        return Check("passed", f"{subject} has kept {what} ({counted(len(made), 'item')})")
    return Check("failed", f"{subject} has lost part of {what}: {missing[0]}", tuple(missing[1:5]), error=DamagedData)


def _reached(edits: Sequence[Edit], until: float) -> int:
    """The last stage that may have happened by then."""
    tried = (edit.stage for edit in edits if edit.start <= until and edit.outcome not in (REJECTED, KEY_REUSED))
    return max(tried, default=_ABSENT)


def _stages_in(read: Read) -> dict[int, int]:
    return {entry[0]: entry[1] for entry in read.stages or ()}


def _lost_by(source: Case) -> set[int]:
    """What the source itself has lost is for its own checks to judge."""
    read = source.history.read_back
    return {edit.row for edit in undone(source.history, read, read.start)} if read else set()


def _named(edit: Edit) -> str:
    return f"the {EDITS[edit.stage - 1]} of the edited row {edit.row}"
