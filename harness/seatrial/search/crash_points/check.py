"""Tries the crash points of one operation within the time budget, and gives the verdict."""

import contextlib
import time
from collections.abc import Mapping, Sequence

import pytest

from seatrial.faults.action import injected
from seatrial.faults.tripwire import Tripwire
from seatrial.handles.cluster import Cluster
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, OperatorFailure, Unsupported, UsageError
from seatrial.model.objects import dig, namespace_of
from seatrial.model.outcome import Outcome
from seatrial.model.steps import Steps
from seatrial.search.crash_points.backlog import Backlog
from seatrial.search.crash_points.search import CrashSearch, Operation, Trial
from seatrial.search.failures import Failure, search_failure


class CrashPointFailure(OperatorFailure):
    cause = "crash-point"


class _NotTried(Unsupported):
    """Skips one point. An operation that the profile cannot do skips the whole test."""


def check_crash_points(cluster: Cluster, name: str, operations: Mapping[str, Operation | None]) -> None:
    """Kill the operator just before each write of the named operation, and compare the end with an undisturbed run's.

    An operation gets a ready database and changes it. None stands for the creation itself.

    Example::

        check_crash_points(cluster, "tune", {"tune": lambda db: db.patch({"spec": {"maxConnections": 200}})})

    Raises:
        OperatorFailure: the operator does not survive some point.
        LostWrites: writes were lost at one.
        Inconclusive: no point was reached.
    """
    scope, steps = cluster._scope, cluster._scope.access.steps
    if name not in operations:
        raise UsageError(f"There is no operation {name!r}. There are: {', '.join(operations)}.")
    chosen = _chosen(scope.settings.crash_point, name, operations)
    pods = scope.operator.running_pods(scope.access)
    accounts = {f"system:serviceaccount:{namespace_of(p)}:{dig(p, 'spec.serviceAccountName')}" for p in pods}
    tripwire = Tripwire(sorted(accounts))
    search = CrashSearch(cluster, tripwire, name, operations[name])
    backlog = Backlog.of(scope.test, scope.operator.name, *scope.operator.profile.kind, name)
    points: list[str] = []
    outcomes: dict[str, Trial] = {}
    try:
        # Not in the test's log of faults, where it would excuse a loss or a crash at any time of the search.
        with injected(tripwire, scope.access, scope.faults.admit()):
            for number in (1, 2):
                with steps.step(f"Run {name} undisturbed ({number} of 2)"):
                    writes = search.learn()
            points = chosen or backlog.in_order(writes)
            deadline = time.monotonic() + scope.settings.crash_budget * scope.settings.timeout_scale
            waiting, at_once = list(points), scope.settings.crash_at_once
            while waiting:
                group, waiting = waiting[:at_once], waiting[at_once:]
                due = [write for write in group if write in backlog.failed or time.monotonic() <= deadline]
                firsts = search.side_by_side(due) if len(due) > 1 else {}
                if len(due) > 1 and len(firsts) < 2:  # as with an operator that works on one resource at a time
                    steps.note("Points cannot be tried side by side here, so the rest are tried one by one")
                    at_once = 1
                # Before an error in one of the runs can end the search.
                outcomes |= {write: end for write, end in firsts.items() if isinstance(end, Trial) and end.failure}
                for write in group:
                    # Each is a step of its own, so that Allure shows it as passed, failed or skipped.
                    with contextlib.suppress(_NotTried, CrashPointFailure), steps.step(f"Crash point {name}:{write}"):
                        if write not in due:
                            raise _NotTried("left out: the time budget is spent")
                        outcomes[write] = search.try_point(write, firsts.get(write))
                        _raise_unless_survived(outcomes[write])
            tripwire.check_held(scope.access)
        scope.operator.recover(scope.access)
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        if points:
            _conclude(steps, scope.command, name, points, outcomes, stopped_by=error)
        raise
    finally:
        if points and not chosen:
            backlog.save(points, outcomes)
    _conclude(steps, scope.command, name, points, outcomes)


def _raise_unless_survived(outcome: Trial) -> None:
    if outcome.failed:
        raise CrashPointFailure("\n".join(_describe(outcome)))
    if not outcome.reached:
        raise _NotTried("never reached: the operator did not make this write this time")


def _chosen(options: Sequence[str], name: str, known: Mapping[str, object]) -> list[str]:
    if unknown := [option for option in options if option.partition(":")[0] not in known]:
        raise UsageError(
            f"--seatrial-crash-point={unknown[0]}: a name begins with one of {', '.join(known)}, and a colon."
        )
    chosen = [option.partition(":")[2] for option in options if option.partition(":")[0] == name]
    if options and not chosen:
        raise Unsupported("--seatrial-crash-point names no point of this operation")
    return chosen


def _failure_of(trial: Trial) -> Failure:
    return trial.failure or Failure((), recording=trial.recording)


def _describe(outcome: Trial) -> list[str]:
    failure = list(outcome.failure.lines) if outcome.failure else []
    if failure and not outcome.reached:
        failure.insert(0, "it failed before the point was reached")
    return failure or [str(entry) for entry in outcome.differences[:6]]


def _conclude(
    steps: Steps,
    command: str,
    operation: str,
    points: Sequence[str],
    outcomes: Mapping[str, Trial],
    stopped_by: BaseException | None = None,
) -> None:
    """What was found outranks the error that stopped the search, which is otherwise the caller's to raise."""
    # Losses first, since a report shows only so many lines. Then by name: the order of trying changes between runs.
    ranked = sorted(outcomes, key=lambda write: (-_failure_of(outcomes[write]).rank, write))
    failed = {write: outcomes[write] for write in ranked if outcomes[write].failed}
    survived = [write for write, outcome in outcomes.items() if outcome.reached and write not in failed]
    unreached = [write for write in outcomes if write not in survived and write not in failed]
    left_out = [write for write in points if write not in outcomes]
    why = "left out after an error" if stopped_by else "left out by --seatrial-crash-budget"
    untried = {reason: writes for reason, writes in ((why, left_out), ("never reached", unreached)) if writes}
    but = "".join(f"; {len(writes)} {reason}" for reason, writes in untried.items())
    tally = f"survived {len(survived)} of {len(points)} crash points{but}"
    Check("failed" if failed else "passed" if survived else "not checked", tally).announce(steps)
    for reason, writes in untried.items():
        for write in writes:
            Check("not checked", f"{reason}: {operation}:{write}").announce(steps)
    if failed:
        lines = [f"The operator does not survive {len(failed)} of {len(points)} crash points of {operation}{but}"]
        stop = Outcome.of(stopped_by)
        if stopped_by:
            lines.append(f"The search was stopped by: {stop.headline}")
        for write, outcome in failed.items():
            lines += ["", f"Killed just before {write}", *(f"  {line}" for line in _describe(outcome))]
            point = f"{operation}:{write}".replace("'", "'\\''")
            lines += [f"  recording: {outcome.recording}", f"  alone: {command} --seatrial-crash-point '{point}'"]
        failures = [*map(_failure_of, failed.values()), Failure(stop.lines, stop.rank)]
        raise search_failure(lines, failures, role=f"{operation}:{next(iter(failed))}", kind=CrashPointFailure)
    if not survived and not stopped_by:
        raise Inconclusive(f"No crash point of {operation} was reached, so nothing was checked.")
