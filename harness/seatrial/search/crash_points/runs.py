"""Runs one operation again and again, and disturbs the operator at one of its writes each time."""

import contextlib
import inspect
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.errors import OperatorFailure, UsageError
from seatrial.model.objects import name_of
from seatrial.model.outcome import Rank
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.profile.readiness import ready
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, Watched, disturbed_at, is_repeat, split
from seatrial.search.end_state import Difference, EndState, differences, end_state
from seatrial.search.exam import WRITERS
from seatrial.search.kernel.failures import Failure

Operation = Callable[[Database], object]

CATCH_UP_SECONDS = 60
"""For a restarted operator to reach the end state. It may first have to wait out its predecessor's lease."""
_LONGEST_SECONDS, _SPARE_SECONDS = 600, 90
_NO_ROOM = ("scheduling.", "admission.quota", "storage.no-volume", "storage.provisioning-failed")


@dataclass
class Run(Watched):
    state: EndState = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    failure: Failure | None = None
    recording: str = ""
    seconds: float = 0
    """From the operation until the database was ready."""
    lacked_room: bool = False
    differed_once: list[Difference] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.failure or self.differences)


class Runs:
    """`operation` is None for create. Delete is followed by no wait for the database."""

    def __init__(
        self, cluster: Cluster, name: str, operation: Operation | None, second: Operation | None = None
    ) -> None:
        """`second` is what overtakes it."""
        self.undisturbed: list[Run] = []
        self.has_copies = scope_of(cluster).lane.has_copy
        """Each run has an operator of its own, so several can go side by side."""
        self._cluster, self._name, self._operation, self._second = cluster, name, operation, second
        self._open: list[Cluster] = []
        self._is_interrupted = False
        self.waits: list[float] = []
        """How long each run waited for its namespace, which on a full processor can be minutes."""

    def learn(self) -> Watched:
        """Run it undisturbed twice. The writes are those of both runs, in order, but no repeat that came by timing."""
        if self.has_copies:
            self.undisturbed = [run.result() for run in self._together(self._undisturbed, ["1", "2"])]
        else:
            self.undisturbed = [self._undisturbed("1")]
            # Whatever names the operator's process, such as its certificate, then differs between these runs too.
            self._cluster.operator.restart()
            self.undisturbed.append(self._undisturbed("2"))
        counts = Counter(write for past in self.undisturbed for write in past.writes)
        writes = [write for write in counts if counts[write] > 1 or not is_repeat(write)]
        return Watched(writes, self.undisturbed[0].watches)

    def side_by_side(self, points: Sequence[str]) -> dict[str, Run | BaseException]:
        """A first run for each point. One whose pods found no room beside the others is left out."""

        def run(point: str) -> Run:
            with self._cluster.step(f"Run {self._name} up to {point}"):
                return self._disturbed(point)

        ends = zip(points, (done.exception() or done.result() for done in self._together(run, points)), strict=True)
        return {point: end for point, end in ends if not (isinstance(end, Run) and end.lacked_room)}

    def _together(self, run: Callable[[str], Run], names: Sequence[str]) -> list[Future[Run]]:
        pool = ThreadPoolExecutor(len(names), "seatrial run")
        runs = [pool.submit(run, name) for name in names]
        try:
            pool.shutdown()
        except BaseException:  # Ctrl-C reaches this thread alone
            self._is_interrupted = True
            for cluster in list(self._open):
                scope_of(cluster).access.mirror.close()
            raise
        return runs

    def _undisturbed(self, number: str, *, linger: bool = False) -> Run:
        with self._cluster.step(f"Run {self._name} undisturbed ({number})"):
            self._run(f"undisturbed-{number}", "", outcome := Run(), linger=linger)
        return outcome

    def try_point(self, point: str, first: Run | BaseException | None = None) -> Run:
        """A failure or a loss counts at once.

        A difference counts only if it comes again, and a third undisturbed run does not show it too.
        """
        if isinstance(first, BaseException):
            raise first
        first = first or self._disturbed(point)
        if first.failure or not first.differences:
            return first
        if len(self.undisturbed) < 3:
            # Read as late as the disturbed run was: what moves by itself, like a log position, can start out alike.
            self.undisturbed.append(self._undisturbed("3", linger=True))
        fields = {entry[:2] for entry in self._compare(first.state)}
        if not fields:
            first.differences = []
            return first
        second = self._disturbed(point)
        if not second.reached and not second.failure:
            return first
        second.differed_once = [entry for entry in first.differences if entry[:2] in fields]
        second.differences = [entry for entry in second.differences if entry[:2] in fields]
        return second

    def _disturbed(self, point: str) -> Run:
        outcome = Run()
        try:
            self._run(point, point, outcome)
        except Exception as error:
            outcome.failure = Failure.of(error, outcome.recording, scope_of(self._cluster).access.steps)
            outcome.lacked_room = outcome.failure.rank is Rank.FAILED and getattr(error, "cause", "").startswith(
                _NO_ROOM
            )
        return outcome

    def _compare(self, state: EndState) -> list[Difference]:
        found = differences([past.state for past in self.undisturbed], state)
        # Any restart makes an operator look again at what the database has left, and say that it is gone.
        return [
            each for each in found if self._operation is not Database.delete or not each.field.startswith("status.")
        ]

    def _run(self, title: str, point: str, outcome: Run, *, linger: bool = False) -> None:
        way, made, asked_at = split(point)[1], Future[Database](), time.monotonic()
        with self._cluster.another_namespace(f"{self._name}-{title}") as cluster, contextlib.ExitStack() as stack:
            self.waits.append(time.monotonic() - asked_at)
            self._open.append(cluster)
            stack.callback(self._open.remove, cluster)
            if self._is_interrupted:  # while its namespace was being made
                raise KeyboardInterrupt
            outcome.recording = str(scope_of(cluster).access.recorder.folder)
            patience = self._patience(point)
            disturbance = disturbed_at(cluster, point, outcome, lambda: self._overtake(made.result(_LONGEST_SECONDS)))
            with contextlib.nullcontext() if self._operation else disturbance:
                made.set_result(db := Database(cluster, wait=False))
                self._await_ready(db, outcome, _LONGEST_SECONDS if self._operation else patience)
            deletes, writers = self._operation is Database.delete, None if point and way == CRASH else WRITERS
            next(parts := self._parts(db), None)
            with contextlib.nullcontext() if deletes else db.writing(writers=writers):
                if self._operation:
                    if point and not deletes:  # for as long as the operator is held up, a switchover may be half done
                        db.expect_outage("the disturbance of the operator")
                    with disturbance:
                        next(parts, None)
                        if not deletes:
                            self._refuse_deletion(db)
                            self._await_ready(db, outcome, patience)
                # No undisturbed run has had the second operation.
                self._await_end_state(cluster, outcome, compare=outcome.reached and way != OVERTAKEN, linger=linger)
                if not deletes:
                    db.wait(ready, timeout=_LONGEST_SECONDS if way == OVERTAKEN else DEFAULT_TIMEOUT)
            next(parts, None)

    def _patience(self, point: str) -> float:
        """After a crash or a second operation, the undisturbed runs say little of how long it may take."""
        if not point or split(point)[1] in (CRASH, OVERTAKEN):
            return _LONGEST_SECONDS
        return min(round(_SPARE_SECONDS + 3 * max(past.seconds for past in self.undisturbed)), _LONGEST_SECONDS)

    def _await_ready(self, db: Database, outcome: Run, timeout: float) -> None:
        began = time.monotonic()
        db.wait(ready, timeout=timeout)
        outcome.seconds = time.monotonic() - began

    def _parts(self, db: Database) -> Iterator[object]:
        """The operation's preparation, its work and its check. A `yield` ends each."""
        if inspect.isgeneratorfunction(self._operation):
            yield from self._operation(db)
        elif self._operation:
            yield None
            self._operation(db)

    def _overtake(self, db: Database) -> bool:
        """An operator may rightly refuse a second change."""
        with contextlib.suppress(OperatorFailure):
            if self._second:
                self._second(db)
                return True
        return False

    def _refuse_deletion(self, db: Database) -> None:
        if not db.cluster.get(db.profile.kind, db.name):
            raise UsageError(
                f"The operation {self._name!r} deletes the database. Leave that to the operation 'delete'."
            )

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
