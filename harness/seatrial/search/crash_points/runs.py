"""Runs one operation again and again, and disturbs the operator at some of its writes each time."""

import contextlib
import functools
import inspect
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.errors import OperatorFailure, UsageError
from seatrial.model.objects import name_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.profile.readiness import ready
from seatrial.search.crash_points.disturbing import Watched, disturbed_at
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, is_repeat, split
from seatrial.search.end_state import Difference, EndState, differences, end_state
from seatrial.search.exam import WRITERS
from seatrial.search.kernel.failures import Failure, lacked_room
from seatrial.search.kernel.threads import side_by_side

Operation = Callable[[Database], object]
Prelude = Callable[[Cluster], AbstractContextManager[object]]

CATCH_UP_SECONDS = 60
"""For a restarted operator to reach the end state. It may first have to wait out its predecessor's lease."""
_LONGEST_SECONDS, _SPARE_SECONDS = 600, 45
_LEASE_SECONDS = 150
"""A new pod waits out the old one's lease. OpenShift's operators have the longest usual one, of 137 s."""


@dataclass
class Run(Watched):
    state: EndState = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    failure: Failure | None = None
    recording: str = ""
    began: float = 0
    seconds: float = 0
    """From the start of the operation until the database was ready."""
    differed_once: list[Difference] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.failure or self.differences)


@dataclass
class Runs:
    """`operation` is None for create. Delete is followed by no wait for the database. `second` overtakes it."""

    cluster: Cluster
    name: str
    operation: Operation | None
    second: Operation | None = None
    prelude: Prelude | None = None
    after_a_crash: int = _LEASE_SECONDS
    """The seconds that a crash adds to the time for the operation."""

    def __post_init__(self) -> None:
        self._scope, self._deletes = scope_of(self.cluster), self.operation is Database.delete
        self.at_once = self._scope.settings.crash_at_once if self._scope.lane.has_copy else 1
        """Runs can go side by side if each has an operator of its own."""
        self.undisturbed: list[Run] = []
        self.waits: list[float] = []
        """How long each run waited for its namespace, which on a full processor can be minutes."""
        self._open: list[Cluster] = []
        self._is_interrupted = self._is_cramped = False
        self._third_run, self._room, self._running = threading.Lock(), threading.Condition(), 0

    def learn(self) -> Watched:
        """Run it undisturbed twice. The writes are those of both runs, in order, but no repeat that came by timing."""
        if self._scope.lane.has_copy:
            self.undisturbed = side_by_side([functools.partial(self._undisturbed, n) for n in "12"], self.interrupt)
        else:
            self.undisturbed = [self._undisturbed("1")]
            # Whatever names the operator's process, such as its certificate, then differs between these runs too.
            self.cluster.operator.restart()
            self.undisturbed.append(self._undisturbed("2"))
        counts = Counter(write for past in self.undisturbed for write in past.writes)
        writes = [write for write in counts if counts[write] > 1 or not is_repeat(write)]
        return Watched(writes, self.undisturbed[0].watches)

    def interrupt(self) -> None:
        self._is_interrupted = True
        for cluster in list(self._open):
            scope_of(cluster).access.mirror.close()

    def try_points(self, points: Sequence[str]) -> Run:
        """A failure or a loss counts at once.

        A difference counts only if it comes again, and a third undisturbed run does not show it too.
        """
        first = self._disturbed(points)
        if first.failure or not first.differences:
            return first
        with self._third_run:
            if len(self.undisturbed) < 3:
                # Read as late as the disturbed run was: what moves by itself, like a log position, can start out alike.
                self.undisturbed.append(self._undisturbed("3", linger=True))
        fields = {entry[:2] for entry in self._compare(first.state)}
        if not fields:
            first.differences = []
            return first
        second = self._disturbed(points)
        if not second.reached and not second.failure:
            return first
        second.differed_once = [entry for entry in first.differences if entry[:2] in fields]
        second.differences = [e for e in second.differences if e[:2] in fields and not _wanders(e, first.state)]
        return second

    def _undisturbed(self, number: str, *, linger: bool = False) -> Run:
        with self.cluster.step(f"Run {self.name} undisturbed ({number})"):
            self._run(f"undisturbed-{number}", (), outcome := Run(), linger=linger)
        return outcome

    def _disturbed(self, points: Sequence[str]) -> Run:
        outcome, steps = Run(), self._scope.access.steps
        try:
            with self._turn() as is_alone:
                self._run(points[0], points, outcome)
        except Exception as error:
            if lacked_room(error) and not is_alone:
                steps.note("The cluster has no room for points side by side, so the rest are tried one by one")
                self._is_cramped = True
                return self._disturbed(points)
            outcome.failure = Failure.of(error, outcome.recording, steps)
        return outcome

    @contextlib.contextmanager
    def _turn(self) -> Iterator[bool]:
        """Yields whether no other run goes beside this one."""
        with self._room:
            self._room.wait_for(lambda: not (self._is_cramped and self._running))
            self._running += 1
            is_alone = self._is_cramped or self.at_once == 1
        try:
            yield is_alone
        finally:
            with self._room:
                self._running -= 1
                self._room.notify_all()

    def _compare(self, state: EndState) -> list[Difference]:
        found = differences([past.state for past in self.undisturbed], state)
        # Any restart makes an operator look again at what the database has left, and say that it is gone.
        return [each for each in found if not (self._deletes and each.field.startswith("status."))]

    def _run(self, title: str, points: Sequence[str], outcome: Run, *, linger: bool = False) -> None:
        ways, made, deletes = {split(point)[1] for point in points}, Future[Database](), self._deletes
        with self._namespace(title) as cluster, contextlib.ExitStack() as prelude:
            outcome.recording = str(scope_of(cluster).access.recorder.folder)
            if self.prelude:
                prelude.enter_context(self.prelude(cluster))
            disturbance = disturbed_at(cluster, points, outcome, lambda: self._overtake(made.result(_LONGEST_SECONDS)))
            if self.operation:
                made.set_result(db := Database(cluster))
            else:
                with disturbance as await_quiet:
                    outcome.began = time.monotonic()
                    made.set_result(db := Database(cluster, wait=False))
                    self._await_done(db, outcome, ways, await_quiet)
            next(parts := self._parts(db), None)
            with contextlib.nullcontext() if deletes else db.writing(writers=None if CRASH in ways else WRITERS):
                if self.operation:
                    if points and not deletes:  # for as long as the operator is held up, a switchover may be half done
                        db.expect_outage("the disturbance of the operator")
                    with disturbance as await_quiet:
                        outcome.began = time.monotonic()
                        prelude.close()
                        next(parts, None)
                        self._await_done(db, outcome, ways, await_quiet)
                # No undisturbed run has had the second operation.
                compare = bool(outcome.reached) and OVERTAKEN not in ways
                self._await_end_state(cluster, outcome, compare=compare, linger=linger)
                if not deletes:
                    db.wait(ready, timeout=_LONGEST_SECONDS if OVERTAKEN in ways else DEFAULT_TIMEOUT)
            next(parts, None)

    @contextlib.contextmanager
    def _namespace(self, title: str) -> Iterator[Cluster]:
        asked_at = time.monotonic()
        with self.cluster.another_namespace(f"{self.name}-{title}") as cluster:
            self.waits.append(time.monotonic() - asked_at)
            self._open.append(cluster)
            try:
                if self._is_interrupted:  # while it was being made
                    raise KeyboardInterrupt
                yield cluster
            finally:
                self._open.remove(cluster)

    def _await_done(self, db: Database, outcome: Run, ways: Collection[str], await_quiet: Callable[[], None]) -> None:
        for _ in range(2 if self.operation else 1):  # at first, it may be ready only because the operator has not begun
            if not self._deletes:
                self._refuse_deletion(db)
                self._await_ready(db, outcome, ways)
            outcome.seconds = time.monotonic() - outcome.began
            await_quiet()

    def _await_ready(self, db: Database, outcome: Run, ways: Collection[str]) -> None:
        """The time counts from the last disturbance. No undisturbed run tells how long a second operation takes."""
        began, timeout, scale = time.monotonic(), _LONGEST_SECONDS, db.cluster.timeout_scale
        if ways:
            usual = round(max(past.seconds for past in self.undisturbed))
            while (left := usual + _SPARE_SECONDS - (time.monotonic() - max(began, outcome.reached_at)) / scale) > 0:
                if db.happens(ready, within=left):
                    break
            else:  # it is probably stuck, which takes no processor
                scope_of(db.cluster).place.close()
            if OVERTAKEN not in ways:
                timeout = min(2 * usual + _SPARE_SECONDS + self.after_a_crash * (CRASH in ways), timeout)
        db.wait(ready, timeout=timeout)

    def _parts(self, db: Database) -> Iterator[object]:
        """The operation's preparation, its work and its check. A `yield` ends each."""
        if inspect.isgeneratorfunction(self.operation):
            yield from self.operation(db)
        elif self.operation:
            yield None
            self.operation(db)

    def _overtake(self, db: Database) -> bool:
        """An operator may rightly refuse a second change."""
        with contextlib.suppress(OperatorFailure):
            if self.second:
                self.second(db)
                return True
        return False

    def _refuse_deletion(self, db: Database) -> None:
        if self.operation and not db.cluster.get(db.profile.kind, db.name):
            raise UsageError(f"The operation {self.name!r} deletes the database. Leave that to the operation 'delete'.")

    def _await_end_state(self, cluster: Cluster, outcome: Run, *, compare: bool, linger: bool) -> None:
        access = scope_of(cluster).access
        clients = scope_of(cluster).clients["db"]
        nodes = [name_of(node) for node in access.kube.list(kinds.NODE)]

        is_read = False

        def settled(_: object) -> Verdict:
            nonlocal is_read
            is_read = False
            outcome.state = end_state(cluster.objects(), cluster.namespace, nodes, clients.surroundings.last_primary())
            outcome.differences, is_read = self._compare(outcome.state) if compare else [], True
            leaving: Sequence[str] = [key[0] for key, values in outcome.state.items() if "terminating" in values]
            unsettled = [*map(str, outcome.differences), *(f"{name} is terminating" for name in leaving)]
            unsettled += ["watching for fields that move by themselves"] if linger else []
            return Verdict(not unsettled, "".join(unsettled[:1]))

        access.waiter.happens(Wait(what="the objects to settle", check=settled, timeout=CATCH_UP_SECONDS, every=2))
        if not is_read:  # the wait takes a failed request for "not yet"
            settled(None)


def _wanders(difference: Difference, earlier: EndState) -> bool:
    """A status with another value in each run, such as a size. The undisturbed runs may have agreed by chance."""
    values = difference.expected, difference.found, earlier.get(difference[:2], [])
    return difference.field.startswith("status.") and all(values) and values[1] != values[2]
