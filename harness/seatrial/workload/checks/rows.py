"""Compares what the database holds at the end with what it told the writers."""

import bisect
from collections.abc import Iterator
from dataclasses import replace

from seatrial.model.checks import Check
from seatrial.model.errors import LostWrites
from seatrial.model.wording import counted
from seatrial.workload.checks.case import NO_READ_BACK, Case
from seatrial.workload.history import REJECTED, Read, Stream
from seatrial.workload.ids import Ids

_OUTLIVED = 3.0
"""A lost write is not among the newest if its member kept another that came this many seconds later."""


def none_lost(case: Case) -> Iterator[Check]:
    history = case.history
    if not history.read_back or not history.count():
        yield Check("not checked", f"lost writes: {NO_READ_BACK if history.count() else 'none was acknowledged'}")
        return
    covered = len(history.acknowledged((0, history.read_back.start)))
    if not case.lost:
        yield Check("passed", f"no acknowledged write lost ({covered} by {counted(len(history.clients), 'writer')})")
    if unread := history.count() - covered:
        yield Check("not checked", f"the last {counted(unread, 'acknowledged write')}: no read-back came later")
    yield from losses(case, case.lost, covered)


def losses(case: Case, lost: Ids, among: int) -> Iterator[Check]:
    def finding(ids: Ids, *details: str) -> Check:
        text = f"lost {len(ids)} of {among} acknowledged writes"
        return case.finding(text, ids, "acknowledged", *details, error=LostWrites)

    allowed = []
    for waiver in case.waivers:
        if waived := lost & waiver.writes:
            allowed.append(finding(waived).waived(waiver.reason))
            lost -= waived
    excused = Ids() if case.promises.durable else _newest(case, lost)
    if unexcused := lost - excused:
        margin = case.promises.loss_window * case.scale
        rule = f"without `durable`, only a primary that is hit may lose writes, and only those of its last {margin:g} s"
        # All of them, since the few that might be excused are part of the same loss.
        found = finding(unexcused) if case.promises.durable else finding(lost, f"{rule} (`loss_window`)")
        yield replace(found, details=(*found.details, *case.around(found.when or (0, 0))))
    elif excused:
        yield finding(excused).unless("durable", is_made=False)
    yield from allowed


def _newest(case: Case, lost: Ids) -> Ids:
    near = case.near_a_hit(lost)
    outlived = (
        (stream.numbers[places[0]], stream.numbers[places[-1]])
        for stream, places in case.history.slices(near)
        if _is_outlived(case, stream, places[-1])
    )
    return near - Ids(outlived)


def _is_outlived(case: Case, stream: Stream, last_lost: int) -> bool:
    """Whether the same member went on undisturbed after this write, and kept what it acknowledged then."""
    later = bisect.bisect(stream.ends, stream.ends[last_lost] + _OUTLIVED * case.scale)
    if later == len(stream.ends) or stream.numbers[later] - stream.numbers[last_lost] != later - last_lost:
        return False
    is_disturbed = any(hit.start <= stream.ends[later] and stream.ends[last_lost] <= hit.end for hit in case.hits)
    is_same = stream.members[later] == stream.members[last_lost]
    return is_same and not is_disturbed and not Ids.of([stream.numbers[later]]) & case.lost


def none_invented(case: Case) -> Iterator[Check]:
    if read := case.history.read_back:
        yield from invented(case, read)


def invented(case: Case, read: Read) -> Iterator[Check]:
    """Gives nothing if the rows are as many as were written."""
    history, is_made = case.history, case.promises.intact_writes
    unknown = read.ids - history.acknowledged() - Ids.of(history.unacknowledged)
    if unknown and history.unfinished_runs:
        yield Check("not checked", f"who wrote {counted(len(unknown), 'row')}: the clients were interrupted")
    elif unknown:
        found = case.finding(f"holds {counted(len(unknown), 'row')} that nobody wrote", unknown, "written")
        yield found.unless("intact_writes", is_made=is_made)
    if read.repeated:
        found = case.finding(f"holds {counted(len(read.repeated), 'row')} more than once", read.repeated, "written")
        yield found.unless("intact_writes", is_made=is_made)


def none_altered(case: Case) -> Iterator[Check]:
    history = case.history
    if not history.read_back or history.read_back.altered is None:
        reason = "the client file has no read_payloads()" if history.read_back else NO_READ_BACK
        yield Check("not checked", f"altered rows: {reason}")
    elif wrong := [read for read in history.reads if read.altered]:
        altered = Ids(span for read in wrong for span in (read.altered or Ids()).ranges)
        text = f"holds {counted(len(altered), 'row')} with a payload that was never written"
        found = case.finding(text, altered, "written", error=LostWrites)
        found = replace(found, text=found.text + case.named((read.member for read in wrong), ", on "))
        yield found.unless("intact_writes", is_made=case.promises.intact_writes)
    else:
        yield Check("passed", "every row holds the payload that was written")


def none_rejected_and_present(case: Case) -> Iterator[Check]:
    history = case.history
    rejected = history.with_outcome(REJECTED)
    if present := rejected & (case.seen | (history.read_back.ids if history.read_back else Ids())):
        answer = f"the first was answered: {history.unacknowledged[next(iter(present))].error}"
        found = case.finding(f"holds {counted(len(present), 'write')} that it rejected", present, "rejected", answer)
        yield found.unless("clean_rejections", is_made=case.promises.clean_rejections)
    elif history.read_back:
        yield Check("passed", f"no rejected write is present (of {len(rejected)})")
    else:
        yield Check("not checked", f"rejected writes: {NO_READ_BACK}")
