"""The closing exam. However a test used a database, it ends in the same way, so that no test can forget a step."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from seatrial.model.checks import Check, Window
from seatrial.model.errors import ApiError, WaitTimeout
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.workload.checks import check_history, members
from seatrial.workload.checks.case import Case
from seatrial.workload.checks.own import OwnChecks, check_own
from seatrial.workload.checks.pauses import Occasion, pauses_bounded
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.clients import Clients

_READY_SECONDS, _ANSWER_SECONDS = 60, 30
_LATE_FAILOVER_SECONDS = 30


class Conduct(Protocol):
    """What the test has done to a database, and what the operator says of it."""

    settled: list[float]
    """The times at which it was found ready."""
    has_deleted: bool
    """Any object at all, since that may be the database's owner."""

    def occasions(self) -> list[Occasion]: ...

    def excuse(self, *, was_written: bool) -> str:
        """Why it need not be whole now. Empty if it must."""

    def readiness(self, view: View) -> Verdict: ...

    def blind_spots(self) -> list[str]: ...

    def named_primary(self) -> str | None:
        """By the profile. Empty while it names none, and None if it cannot."""


class Exam:
    """`case` gives all that is known so far. An exam that is not `patient` follows a failure, and waits for nothing."""

    def __init__(
        self, clients: Clients, conduct: Conduct, case: Callable[[], Case], own_checks: OwnChecks, *, patient: bool
    ) -> None:
        self._clients, self._conduct, self._case, self._patient = clients, conduct, case, patient
        self._subject, self._history, self._scale = clients.subject, clients.history, clients.access.waiter.scale
        self._excuse = (
            conduct.excuse(was_written=bool(self._history.clients)) if patient else "the test has failed already"
        )
        last_settled = max(conduct.settled, default=0)
        self._is_settling = any(occasion.ended > last_settled for occasion in conduct.occasions())
        """The test did not wait for the end of what it began."""
        self._own_checks = own_checks
        self._has_written = self.is_whole = False

    def sit(self, since: float, judged: Sequence[Window]) -> Iterator[Check]:
        """Pauses count from `since`, but for those that are `judged`. An error is raised after the checks."""
        began, error, state = time.time(), None, []
        try:
            state = list(self._look())
        except Exception as caught:
            error, self._history.survey = caught, {}
        case = replace(self._case(), waited=self._patient)
        if not self._excuse:
            case = replace(case, excused=())
        if self._history.clients:
            yield from check_history(case)
        elif self._history.survey:
            yield from members.same_rows(case)
        yield from state
        yield from (Check("not checked", spot) for spot in self._conduct.blind_spots())
        if self._history.clients and (read := self._history.read_back) and read.start < began:
            yield Check("not checked", f"the rows after the last read-back, {max(began - read.end, 0):.0f} s earlier")
        if self._patient and self._history.count():
            within = max(since, min(self._conduct.settled, default=self._history.acknowledged_at[0])), math.inf
            excluded = [*judged, *self._clients.own_faults()]
            yield from pauses_bounded(case, self._conduct.occasions(), self._conduct.settled, within, excluded)
        yield from check_own(self._own_checks, self._subject, is_whole=self.is_whole)
        if error:
            raise error

    def _look(self) -> Iterator[Check]:
        self._history.survey = {}
        if self._clients.surroundings.is_gone():
            if self._conduct.has_deleted or self._excuse:
                yield Check("not checked", f"the state of {self._subject} at the end: it has been deleted")
            else:
                yield Check("failed", f"{self._subject} is gone at the end of the test, which deleted nothing")
            return
        if self._excuse:
            yield Check("not checked", f"whether {self._subject} is whole at the end: {self._excuse}")
            if self._history.clients and not (answer := self._survey()):
                yield Check("not checked", f"the last read of {self._subject}: {answer.seen}")
            return
        if not (readiness := self._await_readiness()):
            text = f"{self._subject} is not ready at the end of the test, and no fault explains it: {readiness.seen}"
            yield Check("failed", text)
            self._excuse, self._patient = "it is not ready", False  # what is wrong has been said once
            self._survey()
        elif not (answer := self._survey()):
            text = f"{self._subject} does not serve a new client at the end of the test, and no fault explains it"
            yield Check("failed", text, (answer.seen,))
        else:
            self.is_whole = True
            yield Check("passed", f"{self._subject} is ready at the end, and takes a new client's write")
            yield from members.primary_agrees(self._case(), self._conduct.named_primary())

    def _await_readiness(self) -> Verdict:
        last = Verdict(False)

        def is_ready(view: View) -> Verdict:
            nonlocal last
            return (last := self._conduct.readiness(view))

        timeout, what = DEFAULT_TIMEOUT if self._is_settling else _READY_SECONDS, f"{self._subject} to end ready"
        with contextlib.suppress(WaitTimeout):
            self._clients.access.waiter.until(Wait(what=what, check=is_ready, subject=self._subject, timeout=timeout))
        return last

    def _survey(self) -> Verdict:
        """Read everything, until the members agree or their time is up. The verdict is the Service's."""
        clients, scale, patient = self._clients, self._scale, self._patient
        # Members that hold the same rows can lose none in a failover. Where that cannot be seen, let one happen first.
        upset_until = max((min(hit.end, time.time()) for hit in clients.surroundings.hits()), default=0)
        calm_at = upset_until + _LATE_FAILOVER_SECONDS * scale if patient and not clients.know_members else 0
        began, is_due = max(time.time(), calm_at), not self._excuse
        answer_by = began + (DEFAULT_TIMEOUT if is_due and self._is_settling else _ANSWER_SECONDS) * scale
        to_agree, agree_by = (self._case().promises.members_agree_within or 0) * scale * patient, math.inf
        answer, trouble = Verdict(False), None

        def attempt(_: View) -> Verdict:
            nonlocal answer, trouble, agree_by
            if (now := time.time()) < calm_at:
                return Verdict(False, "a failover may still follow the last fault")
            try:
                answer, trouble = self._ask(write=is_due), None
            except (ApiError, NoAnswer) as error:
                answer, trouble = Verdict(False, str(error)), error
            if not answer:
                return Verdict(time.time() > answer_by, answer.seen)
            case, agree_by = self._case(), min(agree_by, now + to_agree)
            primary = members.primary_agrees(case, self._conduct.named_primary()) if is_due else ()
            if (wrong := [check.text for check in primary if check.status == "failed"]) and now < answer_by:
                return Verdict(False, wrong[0])
            differing = ", ".join(members.differences(replace(case, excused=()) if is_due else case))
            return Verdict(now >= agree_by or not differing, f"behind or ahead: {differing}" if differing else "")

        what = f"the last read of {self._subject} and its members"
        clients.access.waiter.until(Wait(what=what, check=attempt, every=1, timeout=math.inf, early_stop=False))
        if isinstance(trouble, ApiError) and is_due:  # seatrial's own pod is at fault
            raise trouble
        return answer

    def _ask(self, *, write: bool) -> Verdict:
        """One write is enough: the members must be able to catch up with it."""
        before = self._history.count()
        try:
            return self._clients.survey(members=True, write=write and not self._has_written)
        finally:
            self._has_written |= self._history.count() > before
