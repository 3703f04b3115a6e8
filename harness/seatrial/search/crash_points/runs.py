"""Runs one operation again and again, and crashes the operator just before each of its writes."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from seatrial.faults.shipped.tripwire import Tripwire
from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.errors import UsageError
from seatrial.model.objects import Kind, name_of, uid_of
from seatrial.model.outcome import Rank
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.readiness import ready
from seatrial.search.crash_points.crash import Crash, Watched
from seatrial.search.end_state import Difference, EndState, differences, end_state
from seatrial.search.kernel.failures import Failure

Operation = Callable[[Database], object]

CATCH_UP_SECONDS = 60
"""For a restarted operator to reach the end state. It may first have to wait out its predecessor's lease."""
_NO_ROOM = ("scheduling.", "admission.quota", "storage.no-volume", "storage.provisioning-failed")


@dataclass
class Run(Watched):
    state: EndState = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    failure: Failure | None = None
    recording: str = ""
    lacked_room: bool = False
    differed_once: list[Difference] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.failure or self.differences)


class Runs:
    """`operation` is None for create. Delete is followed by no wait for the database."""

    def __init__(self, cluster: Cluster, tripwire: Tripwire, name: str, operation: Operation | None) -> None:
        self.undisturbed: list[Run] = []
        self._cluster, self._tripwire, self._name, self._operation = cluster, tripwire, name, operation
        self._open: list[Cluster] = []

    def learn(self, *, linger: bool = False) -> list[str]:
        """Run it undisturbed once more, and return the distinct writes of all such runs, in order."""
        if len(self.undisturbed) == 1:
            # Whatever names the operator's process, such as its certificate, then differs between these runs too.
            self._cluster.operator.restart()
        outcome = Run()
        self._run(f"undisturbed-{len(self.undisturbed) + 1}", "", outcome, Crash(self._tripwire), linger=linger)
        self.undisturbed.append(outcome)
        return list(dict.fromkeys(write for past in self.undisturbed for write in past.writes))

    def side_by_side(self, writes: Sequence[str]) -> dict[str, Run | BaseException]:
        """A first run for each point, all with one crash. Those that must be run alone are left out."""
        crash, pool = Crash(self._tripwire, len(writes)), ThreadPoolExecutor(len(writes), "seatrial crash point")

        def run(write: str) -> Run:
            try:
                with self._cluster.step(f"Run {self._name} up to {write}"):
                    return self._disturbed(write, crash)
            finally:
                crash.go_on_without()

        runs = {write: pool.submit(run, write) for write in writes}
        try:
            pool.shutdown()
        except BaseException:  # Ctrl-C reaches this thread alone
            crash.go_on_without()
            for cluster in list(self._open):
                scope_of(cluster).access.mirror.close()
            raise
        ends = {write: done.exception() or done.result() for write, done in runs.items()}
        return {write: end for write, end in ends.items() if not isinstance(end, Run) or _counts(end)}

    def try_point(self, write: str, first: Run | BaseException | None = None) -> Run:
        """A failure or a loss counts at once.

        A difference counts only if it comes again, and a third undisturbed run does not show it too.
        """
        if isinstance(first, BaseException):
            raise first
        first = first or self._disturbed(write)
        if first.failure or not first.differences:
            return first
        if len(self.undisturbed) < 3:
            # Read as late as the disturbed run was: what moves by itself, like a log position, can start out alike.
            self.learn(linger=True)
        fields = {entry[:2] for entry in self._compare(first.state)}
        if not fields:
            first.differences = []
            return first
        second = self._disturbed(write)
        if not second.reached and not second.failure:
            return first
        second.differed_once = [entry for entry in first.differences if entry[:2] in fields]
        second.differences = [entry for entry in second.differences if entry[:2] in fields]
        return second

    def _disturbed(self, write: str, crash: Crash | None = None) -> Run:
        outcome = Run()
        try:
            self._run(write, write, outcome, crash or Crash(self._tripwire))
        except Exception as error:
            outcome.failure = Failure.of(error, outcome.recording, scope_of(self._cluster).access.steps)
            outcome.lacked_room = outcome.failure.rank is Rank.FAILED and getattr(error, "cause", "").startswith(
                _NO_ROOM
            )
        return outcome

    def _compare(self, state: EndState) -> list[Difference]:
        return differences([past.state for past in self.undisturbed], state)

    def _run(self, title: str, stop_at: str, outcome: Run, crash: Crash, *, linger: bool = False) -> None:
        with self._cluster.another_namespace(f"{self._name}-{title}") as cluster, contextlib.ExitStack() as stack:
            self._open.append(cluster)
            stack.callback(self._open.remove, cluster)
            outcome.recording = str(scope_of(cluster).access.recorder.folder)
            if self._operation is None:
                with crash.armed(cluster, stop_at, outcome):
                    db = Database(cluster)
            else:
                db = Database(cluster)
            deletes, before = self._operation is Database.delete, _creations(cluster) if self._operation else {}
            with contextlib.nullcontext() if deletes else db.writing():
                if self._operation:
                    if stop_at and not deletes:  # for as long as the operator is away, a switchover may be half done
                        db.expect_outage("the crash of the operator")
                    with crash.armed(cluster, stop_at, outcome):
                        self._operation(db)
                        if not deletes:
                            self._refuse_deletion(db)
                            db.wait(ready, timeout=600)
                self._await_end_state(cluster, outcome, compare=outcome.reached, linger=linger)
                if not deletes:
                    db.wait(ready)
            # Admission also sees the creation of what exists already, which some operators try in every pass.
            futile = {before[uid] for uid in before.keys() & _creations(cluster).keys()}
            outcome.writes = [write for write in outcome.writes if write not in futile]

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


def _counts(outcome: Run) -> bool:
    """The others may have had the crash come too early for this run, or taken the room that its pods need."""
    return bool(outcome.reached or outcome.failure) and not outcome.lacked_room


def _creations(cluster: Cluster) -> dict[str, str]:
    """For the UID of each object, the name of the write that would create it."""
    kube = scope_of(cluster).access.kube
    return {uid_of(obj): f"create:{kube.resource(Kind.of(obj)).plural}/{name_of(obj)}" for obj in cluster.objects()}
