"""Compares what the database holds at the end with what it told the writers."""

from collections.abc import Iterator
from dataclasses import replace

from seatrial.model.checks import Check
from seatrial.model.errors import LostWrites
from seatrial.workload.checks.case import NO_READ_BACK, Case, counted
from seatrial.workload.history import REJECTED
from seatrial.workload.ids import Ids


def none_lost(case: Case) -> Iterator[Check]:
    history = case.history
    if not history.read_back or not history.count():
        yield Check("not checked", f"lost writes: {NO_READ_BACK if history.count() else 'none was acknowledged'}")
        return
    covered = len(history.acknowledged((0, history.read_back.start)))
    if not case.lost:
        yield Check("passed", f"no acknowledged write lost ({covered} by {counted(len(history.clients), 'writer')})")
    if unread := history.count() - covered:
        yield Check("not checked", f"the last {counted(unread, 'acknowledged write')}: they were never read back")
    yield from losses(case, case.lost - case.handled, covered)
    if handled := case.lost & case.handled:
        first, *others = losses(case, handled, covered)
        yield replace(first, status="allowed", text=f"{first.text}, which the test has dealt with")
        yield from others


def losses(case: Case, lost: Ids, among: int) -> Iterator[Check]:
    excused = Ids() if case.promises.durable else case.near_an_upset(lost)

    def finding(ids: Ids, *details: str) -> Check:
        text = f"lost {len(ids)} of {among} acknowledged writes"
        return case.finding(text, ids, "acknowledged", *details, error=LostWrites)

    if unexcused := lost - excused:
        margin = case.promises.loss_window * case.scale
        far = f"without `durable`, a write may be lost only within {margin:g} s (`loss_window`) of a fault or restart"
        found = finding(unexcused) if case.promises.durable else finding(unexcused, far)
        yield replace(found, details=(*found.details, *case.around(found.when or (0, 0))))
    if excused:
        yield finding(excused).unless("durable", is_made=False)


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
        yield Check("passed", f"no rejected write is present ({len(rejected)} were rejected)")
    else:
        yield Check("not checked", f"rejected writes: {NO_READ_BACK}")
