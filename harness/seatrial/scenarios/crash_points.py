"""The scenario that crashes the operator at every write."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

import pytest

from seatrial.api.database import Database
from seatrial.faults.tripwire import Tripwire
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, LostWrites, OperatorFailure, Unsupported, UsageError
from seatrial.model.objects import dig, namespace_of
from seatrial.model.steps import Steps
from seatrial.scenarios.base import Scenarios
from seatrial.scenarios.crash_backlog import Backlog
from seatrial.scenarios.crash_search import CrashSearch, Operation, Outcome, loss_behind
from seatrial.scenarios.sizes import other_size
from seatrial.session.sandbox import Sandbox

_SHIPPED: dict[str, Operation | None] = {
    "create": None,
    "scale": lambda db: db.scale(other_size(db)),
    "upgrade": Database.upgrade,
    "delete": Database.delete,
}


class CrashPointFailure(OperatorFailure):
    cause = "crash-point"


class _NotTried(Unsupported):
    """Skips one point. An operation that the profile cannot do skips the whole test."""


class CrashPoints(Scenarios):
    operations: ClassVar[Mapping[str, Operation]] = {}
    """Your own, by name. Each gets a ready database and changes it, such as `lambda db: db.patch(...)`."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.function.__name__ == "test_crash_points":
            metafunc.parametrize("operation", list(_SHIPPED | dict(self.operations)))

    @pytest.mark.crash_points
    @pytest.mark.disruptive
    def test_crash_points(self, _seatrial_sandbox: Sandbox, operation: str) -> None:
        """Killed just before any one of its writes, the operator still ends where an undisturbed run does."""
        sandbox, known = _seatrial_sandbox, _SHIPPED | dict(self.operations)
        cluster, settings = sandbox.cluster, sandbox.settings
        if unknown := [name for name in settings.crash_point if name.partition(":")[0] not in known]:
            raise UsageError(
                f"--seatrial-crash-point={unknown[0]}: a name begins with one of {', '.join(known)}, and a colon."
            )
        chosen = [name.partition(":")[2] for name in settings.crash_point if name.partition(":")[0] == operation]
        if settings.crash_point and not chosen:
            raise Unsupported("--seatrial-crash-point names no point of this operation")
        accounts = {
            f"system:serviceaccount:{namespace_of(p)}:{dig(p, 'spec.serviceAccountName')}"
            for p in cluster._operator_pods()
        }
        tripwire, steps = Tripwire(sorted(accounts)), cluster._access.steps
        search = CrashSearch(sandbox, tripwire, operation, known[operation])
        suite = [type(self).__module__, type(self).__qualname__, type(self.profile).__name__, *self.profile.kind]
        backlog = Backlog.of(*suite, operation)
        points: list[str] = []
        outcomes: dict[str, Outcome] = {}
        try:
            with cluster._inject(tripwire):
                for number in (1, 2):
                    with steps.step(f"Run {operation} undisturbed ({number} of 2)"):
                        writes = search.learn()
                points = chosen or backlog.in_order(writes)
                deadline = time.monotonic() + settings.crash_budget * settings.timeout_scale
                for write in points:
                    is_due = write in backlog.failed or time.monotonic() <= deadline
                    # Each is a step of its own, so that Allure shows it as passed, failed or skipped.
                    with (
                        contextlib.suppress(_NotTried, CrashPointFailure),
                        steps.step(f"Crash point {operation}:{write}"),
                    ):
                        if not is_due:
                            raise _NotTried("left out: the time budget is spent")
                        outcome = outcomes[write] = search.try_point(write)
                        if outcome.failed:
                            raise CrashPointFailure("\n".join(_describe(outcome)))
                        if not outcome.reached:
                            raise _NotTried("never reached: the operator did not make this write this time")
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            if points:
                _conclude(steps, operation, points, outcomes, stopped_by=error)
            raise
        finally:
            if points and not chosen:
                backlog.save(points, outcomes)
        _conclude(steps, operation, points, outcomes)


def _describe(outcome: Outcome) -> list[str]:
    headline_and_cause = outcome.failure.split("\n\n")[:2]  # the recording has the rest
    failure = "\n".join(headline_and_cause).splitlines()[:8]
    if failure and not outcome.reached:
        failure.insert(0, "it failed before the point was reached")
    return failure or [str(entry) for entry in outcome.differences[:6]]


def _conclude(
    steps: Steps,
    operation: str,
    points: Sequence[str],
    outcomes: Mapping[str, Outcome],
    stopped_by: BaseException | None = None,
) -> None:
    """What was found outranks the error that stopped the search, which is otherwise the caller's to raise."""
    # Losses first, since a report shows only so many lines. Then by name: the order of trying changes between runs.
    ranked = sorted(outcomes, key=lambda write: (not outcomes[write].lost_writes, write))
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
        loss = loss_behind(stopped_by)
        if stopped_by:
            lines.append(f"The search was stopped by: {loss or stopped_by}".partition("\n")[0])
        for write, outcome in failed.items():
            lines += ["", f"Killed just before {write}", *(f"  {line}" for line in _describe(outcome))]
            lines += [f"  recording: {outcome.recording}", f"  alone: --seatrial-crash-point '{operation}:{write}'"]
        # A loss has its own category in the report, and no quarantine excuses it.
        lost = loss or any(outcome.lost_writes for outcome in failed.values())
        error = (LostWrites if lost else CrashPointFailure)("\n".join(lines))
        error.role = f"{operation}:{next(iter(failed))}"
        raise error
    if not survived and not stopped_by:
        raise Inconclusive(f"No crash point of {operation} was reached, so nothing was proved.")
