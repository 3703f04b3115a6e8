"""The waits on one database."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from seatrial.diagnose.findings import Rule
from seatrial.faults.journalled import JournalledFault
from seatrial.handles.conduct import Conduct
from seatrial.handles.member_log import MemberLog
from seatrial.handles.pending_patch import PendingPatch
from seatrial.handles.profile_rules import ProfileRules
from seatrial.handles.tracked import Tracked
from seatrial.model.checks import Check
from seatrial.model.errors import ApiError, OperatorFailure, Unsupported, UsageError
from seatrial.model.objects import name_of
from seatrial.observe.wait.conditions import Condition, ObjectCondition, Verdict, as_condition, deleted, judge
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.profile.readiness import has_new_primary, ready
from seatrial.profile.state import Member, State
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.clients import Clients

Expectation = Callable[[State], Verdict | bool] | ObjectCondition
_FRESH_SECONDS = 2
"""One fault looks its target up several times."""


class DatabaseWaits:
    def __init__(self, db: Tracked, log: MemberLog, conduct: Conduct, clients: Clients) -> None:
        self.pending: PendingPatch | None = None
        """The patches of the spec that no wait has seen through."""
        self.patched_at = self.asked_at = 0.0
        self._asked: tuple[float, object, str] = 0, None, ""
        """When the members were last asked who is the primary, how they stood then, and what they said."""
        self._db, self._access, self._faults = db, db.access, db.faults
        self._log, self._conduct, self._clients = log, conduct, clients
        self.rules = ProfileRules(db, clients)

    def until(self, condition: Expectation, **options: Any) -> None:
        wait = self._wait(condition, **options)
        with self._knowing_of_trouble(condition):
            self._access.waiter.until(wait)
            self._follow_up(condition, wait)

    @contextlib.contextmanager
    def beside(self, condition: Expectation, timeout: float) -> Iterator[None]:
        wait = self._wait(condition, timeout=timeout)
        with ThreadPoolExecutor(1, "seatrial wait") as pool:
            result = pool.submit(self._access.waiter.until, wait)
            try:
                yield
                result.result()
                self._follow_up(condition, wait)
            finally:
                wait.cancelled.set()
                with self._access.mirror.changed:
                    self._access.mirror.changed.notify_all()

    def happens(self, condition: Expectation, within: float) -> Verdict:
        if verdict := self._access.waiter.happens(self._wait(condition, timeout=within)):
            self._follow_up(condition, self._wait(condition))
        return verdict

    def throughout(self, condition: Expectation, seconds: float) -> None:
        wait = self._wait(condition, stable_for=seconds, timeout=seconds + DEFAULT_TIMEOUT, early_stop=False)
        with self._knowing_of_trouble(condition):
            self._access.waiter.throughout(replace(wait, what=f"{self._db} would {_of_state(condition).expectation}"))

    def primary(self) -> Member:
        profile = self._db.profile
        found: list[Member] = []

        def has_primary(state: State) -> Verdict:
            alone = profile.member_count(state.spec) == 1
            found[:] = [member for member in state.members if alone or member.name == profile.primary(state)]
            return Verdict(bool(found), f"it is {found[0].name}" if found else "it has none")

        self.until(Condition("have a primary", has_primary), needs_primary=True)
        own_word = self._own_word()
        return next((member for member in self._db.state().members if member.name == own_word), found[0])

    def replica(self) -> Member:
        db = self._db
        found: list[Member] = []
        own_word = self._own_word()

        def has_replica(state: State) -> Verdict:
            stores = [member for member in state.members if db.profile.stores_data(member)]
            if db.profile.member_count(state.spec) - (len(state.members) - len(stores)) < 2:
                raise Unsupported(f"{db} has no replica")
            named = db.profile.primary(state)
            found[:] = [m for m in stores if named and m.name != (own_word or named) and m.is_ready]
            return Verdict(bool(found), f"it is {found[0].name}" if found else "it has none")

        self.until(Condition("have a ready replica", has_replica), needs_primary=True)
        return found[0]

    def remember_primary(self, faults: Sequence[JournalledFault]) -> None:
        if self._access.mirror.closed:  # its namespace was a second one, and is gone
            return
        log, is_nested = self._log, bool(self._faults.admit(confined=True).active)
        if not is_nested:  # inside another fault, the API server may be away
            self._db.members()  # which brings the watches up to date
        primary = (not is_nested and self._own_word()) or log.last_primary()
        self._conduct.aimed(faults, primary)
        pods = [pod for pod in log.pods() if name_of(pod) == primary]
        is_hit = any(fault.hits(pod) for fault in faults for pod in pods)
        # An inner fault that spares the primary leaves the outer one's failover to be waited for.
        if is_hit or not is_nested or not self._db.former_primary:
            self._db.former_primary = primary

    def _own_word(self) -> str:
        """The one member that says that it is the primary. Empty if none or several do, or they cannot be asked."""
        db = self._db
        members = db.state().members
        if len(members) < 2 or not self._clients.can_ask_members or not self._log.has_one_writer:
            return ""
        standing = self._log.last_primary(), [member.pod["metadata"]["resourceVersion"] for member in members]
        if time.monotonic() > self._asked[0] + _FRESH_SECONDS or standing != self._asked[1]:
            primaries = []
            with contextlib.suppress(NoAnswer, ApiError):
                primaries = self._clients.primaries(through_service=False)
            self._asked = time.monotonic(), standing, primaries[0] if len(primaries) == 1 else ""
        return self._asked[2]

    @contextlib.contextmanager
    def _knowing_of_trouble(self, condition: Expectation) -> Iterator[None]:
        """A test that goes on after this failure has expected it."""
        try:
            yield
        except OperatorFailure:
            if condition is ready:
                self._conduct.expect_outage("the trouble that a wait of the test has met")
            raise

    def _wait(self, condition: Expectation, *, needs_primary: bool = False, **options: Any) -> Wait:
        if condition is deleted:
            raise UsageError("To delete a database and wait for it, call its delete().")
        db, wanted = self._db, _of_state(condition)
        what = f"{db} to {wanted.expectation}"
        rules: list[Rule] = [self.rules.no_members] if condition is ready else []
        if (needs_primary or condition is has_new_primary) and db.profile.member_count(db.spec) > 1:
            rules.append(self.rules.no_primary)
        return Wait(what=what, check=lambda view: wanted(db.state(view)), subject=db.subject, rules=rules, **options)

    def _follow_up(self, condition: Expectation, wait: Wait) -> None:
        if condition is ready:
            self._await_patch(wait)
            self._await_answer(wait)
            self._conduct.was_ready()
        elif condition is has_new_primary:
            self._await_promotion(wait)

    def _await_promotion(self, wait: Wait) -> None:
        """A status can name a member that was never promoted."""
        db, former = self._db, self._db.former_primary

        def is_promoted(_: object) -> Verdict:
            primaries = self._clients.primaries(through_service=False)
            said = f"the members say that the primary is {' and '.join(primaries) or 'none of them'}"
            return Verdict(bool(set(primaries) - {former}), f"{self._log.last_primary()} is named, and {said}")

        is_reachable = self._clients.can_ask_members and self._clients.pod.node not in self._faults.silent_nodes()
        if is_reachable and self._log.has_one_writer:
            self._clients.until(replace(wait, what=f"the new primary of {db} to say so", check=is_promoted, every=1))
        is_in_history = self._clients.blocks and self._clients.know_members and self._log.has_one_writer
        if not is_in_history:  # or the exam tells it
            Check("passed", f"failover from {former} to {self._log.last_primary()}").announce(self._access.steps)

    def _await_patch(self, wait: Wait) -> None:
        db = self._db
        if patch := self.pending:
            what = f"the operator to act on the patch of {db}"
            timeout = wait.timeout + patch.begin_waiting()
            settling = replace(wait, what=what, timeout=timeout, every=1, stable_for=0)
            self._access.waiter.until(replace(settling, check=lambda view: patch.is_done(db.state(view))))
            self.pending = None
            is_alone = self.patched_at > max([self.asked_at, *(past.ended for past in self._faults.episodes)])
            patch.outcome(is_alone=is_alone).announce(self._access.steps)

    def _await_answer(self, wait: Wait) -> None:
        """Kubernetes takes most of a minute to notice a dead node, and until then every status looks fine."""
        clients, rules = self._clients, self.rules

        def answers(_: object) -> Verdict:
            if any(rules.missing_login(self._access.recorder.snapshot())):  # the client's pod could not start
                return Verdict(False, "there is no login to ask it with")
            try:
                primaries = clients.primaries(through_service=True)
            except NoAnswer as error:
                rules.client_error = str(error)
                raise
            rules.client_error, rules.has_logged_in = "", True
            too_many = len(primaries) > 1 and self._log.has_one_writer
            both = f"{' and '.join(primaries)} each take writes, and the profile promises single_writer"
            return Verdict(not too_many, both if too_many else "")

        with contextlib.suppress(NoAnswer, ApiError):
            if answers(None):
                return
        what = f"{self._db} to answer through its Service, from one primary"
        own = (rules.missing_login, rules.refused_login)
        clients.until(replace(wait, what=what, check=answers, every=1, stable_for=0, rules=own))
        self._access.waiter.until(wait)


def _of_state(condition: Expectation) -> Condition[State]:
    if isinstance(condition, ObjectCondition):
        return Condition(condition.expectation, lambda state: judge(condition, state.resource or None))
    return as_condition(condition)
