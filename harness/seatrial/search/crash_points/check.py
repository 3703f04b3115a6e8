"""The two ways to begin a search at the writes of one operation."""

import time
from collections.abc import Collection, Mapping, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.errors import Unsupported, UsageError
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, WAYS
from seatrial.search.crash_points.runs import Operation, Prelude, Runs
from seatrial.search.crash_points.search import CrashPoints
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.running import SearchRun


def check_crash_points(cluster: Cluster, name: str, operations: Mapping[str, Operation | None]) -> None:
    """Kill the operator just before each write of the named operation, and compare the end with an undisturbed run's.

    An operation gets a ready database and changes it. None stands for the creation itself. It may be a generator:
    what comes before its first `yield` prepares, and what comes after its second checks. Neither is disturbed.

    Example::

        check_crash_points(cluster, "tune", {"tune": lambda db: db.patch({"spec": {"maxConnections": 200}})})

    Raises:
        OperatorFailure: the operator does not survive some point.
        LostWrites: writes were lost at one.
        Inconclusive: no point was reached.
    """
    _search(Runs(cluster, name, _named(name, operations), after_a_crash=600), operations, [CRASH])


def check_disturbed_writes(
    cluster: Cluster,
    name: str,
    operations: Mapping[str, Operation | None],
    *,
    second: Operation | None = None,
    prelude: Prelude | None = None,
) -> None:
    """As `check_crash_points`, but each write is also refused, left unanswered, and followed by a stale watch.

    A `second` operation is also begun just before each write. A `prelude`, such as `Cluster.previous_operator`, gives a
    block in which the database is created. The operation then begins with leaving that block.

    Example::

        check_disturbed_writes(cluster, "grow", {"grow": lambda db: db.scale(4)}, second=Database.upgrade)

    Raises:
        OperatorFailure: the operator does not survive some point.
        LostWrites: writes were lost at one.
        Inconclusive: no point was reached.
    """
    if scope_of(cluster).settings.replay:
        raise Unsupported("--seatrial-replay is for another search")
    runs = Runs(cluster, name, _named(name, operations), second, prelude)
    _search(runs, operations, [way for way in WAYS if second or way != OVERTAKEN])


def _named(name: str, operations: Mapping[str, Operation | None]) -> Operation | None:
    if name not in operations:
        raise UsageError(f"There is no operation {name!r}. There are: {', '.join(operations)}.")
    return operations[name]


def _search(runs: Runs, known: Collection[str], ways: Sequence[str]) -> None:
    scope = scope_of(runs.cluster)
    settings, steps = scope.settings, scope.access.steps
    chosen = _chosen(settings.crash_point, runs.name, known)
    scope.faults.admit(confined=scope.lane.has_copy)
    scope.operator.relay(scope.access)
    scope.place.close()  # each run takes its own
    memory = Memory("crash-points", scope.test, scope.operator.name, *scope.operator.profile.kind, runs.name)
    SearchRun(
        search=CrashPoints(runs, steps, memory, chosen, ways),
        # Waiting for other tests must not make the search try less.
        budget=Budget(
            settings.crash_budget * settings.timeout_scale, lambda: time.monotonic() - sum(runs.waits) / runs.at_once
        ),
        steps=steps,
        command=scope.command,
        known=scope.known_bugs,
        memory=memory,
    ).run()


def _chosen(options: Sequence[str], name: str, known: Collection[str]) -> list[Sequence[str]]:
    chosen: list[Sequence[str]] = []
    for option in options:
        operation, _, points = option.partition(":")
        if operation not in known or not points.split():
            form = f"a name begins with one of {', '.join(known)}, and a colon. The write follows"
            raise UsageError(f"--seatrial-crash-point={option}: {form}.")
        chosen += [points.split()] if operation == name else []
    if options and not chosen:
        raise Unsupported("--seatrial-crash-point names no point of this operation")
    return chosen
