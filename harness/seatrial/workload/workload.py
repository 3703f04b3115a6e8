"""All that a test writes to one database, from its first block to the checks at its end."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

from seatrial.model.checks import Check
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Case
from seatrial.workload.checks.members import differences
from seatrial.workload.clients import SEED_ROWS, Clients, for_at_most
from seatrial.workload.history import ALWAYS, REJECTED, UNKNOWN, WARNED
from seatrial.workload.pauses import longest_gap, seconds_of
from seatrial.workload.writes import Writes

_SEED_SECONDS = 5
_LAST_READ_SECONDS = 30
_LATE_FAILOVER_SECONDS = 30


class Workload:
    def __init__(self, clients: Clients, promises: Promises) -> None:
        self.clients, self.promises = clients, promises
        self._blocks: list[Writes] = []
        self._is_unchecked = False

    @contextlib.contextmanager
    def writing(self, writers: int | None) -> Iterator[Writes]:
        """Writes flow before the block begins, and must flow again before it may end."""
        clients, writes = self.clients, Writes(self.clients, self._case)
        self._blocks.append(writes)
        self._is_unchecked = True
        with clients.running(writers):
            writes.wait_flowing()
            if len(self._blocks) == 1:
                self._await_seed()
            yield writes
            writes.wait_flowing()
        what, read_back = f"{clients.subject} to return what was written", lambda _: clients.survey(members=False)
        clients.until(Wait(what=what, check=read_back, subject=clients.subject, every=0.5))
        writes._end()

    def conclude(self, *, patient: bool) -> list[Check]:
        """Read everything once more, and check the history. Gives nothing if no block has ended since the last time."""
        clients = self.clients
        if not self._is_unchecked or clients.blocks:
            return []
        self._is_unchecked = False
        began, problem = time.time(), self._read_at_the_end(patient=patient)
        checks = check_history(replace(self._case(), waited=patient))
        if problem and clients.history.read_back:
            ago = max(began - clients.history.read_back.end, 0)
            checks.append(Check("not checked", f"the rows after the last read-back, {ago:.0f} s earlier: {problem}"))
        clients.access.steps.note(
            self._counts(), summary=True, workload=clients.subject.name, per_second=clients.history.per_second()
        )
        clients.save_ledger()
        return checks

    def _await_seed(self) -> None:
        def seeded(_: View) -> Verdict:
            self.clients.fetch()
            return Verdict(self.clients.history.count() >= SEED_ROWS)

        check = for_at_most(_SEED_SECONDS, seeded)
        self.clients.until(Wait(what="some data to be written", check=check, every=0.5, early_stop=False))

    def _read_at_the_end(self, *, patient: bool) -> str:
        """Returns why that was not possible, if it was not."""
        clients, scale = self.clients, self.clients.access.waiter.scale
        if not clients.history.count():
            return "no write was acknowledged"
        if clients.surroundings.is_gone():
            clients.history.survey = {}
            return "the test has deleted the database"
        began, last = time.monotonic(), Verdict(False, "the client pod did not answer")
        agree_by = began + (self.promises.members_agree_within or 0) * scale * patient
        # Members that hold the same rows can lose none in a failover. Where that cannot be seen, let one happen first.
        upset_until = max((min(end, time.time()) for _, end in clients.surroundings.upsets()), default=0)
        calm_at = upset_until + _LATE_FAILOVER_SECONDS * scale if patient and not clients.know_members else 0

        def final(_: View) -> Verdict:
            nonlocal last
            if time.time() < calm_at:
                return Verdict(False, "a failover may still follow the last fault")
            had_time = time.monotonic() >= agree_by
            last = Verdict(False, "the client pod did not answer")
            if not (last := clients.survey(members=True)):
                return Verdict(time.monotonic() > began + patience, last.seen)
            differing = differences(self._case())
            return Verdict(had_time or not differing, f"behind or ahead: {', '.join(differing)}" if differing else "")

        patience = max(calm_at - time.time(), 0) + _LAST_READ_SECONDS * scale
        longest = max(patience, agree_by - began)
        what = f"the last read of {clients.subject} and its members"
        clients.access.waiter.until(
            Wait(what=what, check=for_at_most(longest, final), every=1, timeout=float("inf"), early_stop=False)
        )
        if not last:
            clients.history.survey = {}
        return last.seen

    def _case(self) -> Case:
        clients, promises = self.clients, self.promises
        case = Case(
            subject=str(clients.subject),
            history=clients.history,
            promises=promises,
            scale=clients.access.waiter.scale,
            upsets=clients.surroundings.upsets(),
            happenings=clients.surroundings.happenings(),
            unready=clients.surroundings.unready(),
        )
        for block in self._blocks:
            case = replace(case, handled=case.handled | block._handled)
        return case

    def _counts(self) -> str:
        history = self.clients.history
        rejected, unknown, warned = (len(history.with_outcome(outcome)) for outcome in (REJECTED, UNKNOWN, WARNED))
        gap = (
            longest_gap(history, (history.acknowledged_at[0], ALWAYS[1]), self.clients.own_faults())
            if history.count()
            else None
        )
        return (
            f"{self.clients.subject}: {history.count()} writes acknowledged, "
            + (f"{len(history.lost())} lost, " if history.read_back else "not read back, ")
            + f"{rejected} rejected, {unknown} unknown"
            + (f", {warned} committed with a warning" if warned else "")
            + (f"; longest gap {seconds_of(gap):.1f} s" if gap else "")
        )
