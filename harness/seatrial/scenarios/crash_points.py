"""The scenario that crashes the operator at every write."""

import contextlib
import time
from collections.abc import Mapping
from typing import ClassVar

import pytest

from seatrial.faults.tripwire import Tripwire
from seatrial.model.errors import Inconclusive, LostWrites, OperatorFailure, Unsupported, UsageError
from seatrial.model.objects import dig, namespace_of
from seatrial.scenarios.base import Scenarios
from seatrial.scenarios.crash_search import CrashSearch, Operation, Outcome
from seatrial.scenarios.sizes import other_size
from seatrial.testbed.database import Database
from seatrial.testbed.trial import Trial

_SHIPPED: dict[str, Operation | None] = {
    "create": None,
    "scale": lambda db: db.scale(other_size(db)),
    "upgrade": Database.upgrade,
    "delete": Database.delete,
}


class CrashPointFailure(OperatorFailure):
    cause = "crash-point"


class CrashPoints(Scenarios):
    operations: ClassVar[Mapping[str, Operation]] = {}
    """Your own, by name. Each gets a ready database and changes it, such as `lambda db: db.patch(...)`."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.function.__name__ == "test_crash_points":
            metafunc.parametrize("operation", list(_SHIPPED | dict(self.operations)))

    @pytest.mark.crash_points
    @pytest.mark.disruptive
    def test_crash_points(self, _seatrial_trial: Trial, operation: str) -> None:
        """Killed just before any one of its writes, the operator still ends where an undisturbed run does."""
        trial, known = _seatrial_trial, _SHIPPED | dict(self.operations)
        cluster, settings = trial.cluster, trial.settings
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
        tripwire, steps = Tripwire(sorted(accounts)), cluster._site.steps
        search = CrashSearch(trial, tripwire, operation, known[operation])
        outcomes: dict[str, Outcome] = {}
        with cluster._inject(tripwire):
            for number in (1, 2):
                with steps.step(f"Run {operation} undisturbed ({number} of 2)"):
                    writes = search.learn()
            deadline = time.monotonic() + settings.crash_budget * settings.timeout_scale
            for write in chosen or writes:
                # Each is a step of its own, so that Allure shows it as passed, failed or skipped.
                with (
                    contextlib.suppress(Unsupported, CrashPointFailure),
                    steps.step(f"Crash point {operation}:{write}"),
                ):
                    if time.monotonic() > deadline:
                        raise Unsupported("left out: the time budget is spent")
                    outcome = outcomes[write] = search.try_point(write)
                    if outcome.failure or outcome.differences:
                        raise CrashPointFailure("\n".join(_describe(outcome)))
                    if not outcome.reached:
                        raise Unsupported("never reached: the operator did not make this write this time")
        _conclude(trial, operation, chosen or writes, outcomes)


def _describe(outcome: Outcome) -> list[str]:
    headline_and_cause = outcome.failure.split("\n\n")[:2]  # the recording has the rest
    failure = "\n".join(headline_and_cause).splitlines()[:8]
    if failure and not outcome.reached:
        failure.insert(0, "it failed before the point was reached")
    return failure or [str(entry) for entry in outcome.differences[:6]]


def _conclude(trial: Trial, operation: str, writes: list[str], outcomes: Mapping[str, Outcome]) -> None:
    failed = {write: outcome for write, outcome in outcomes.items() if outcome.failure or outcome.differences}
    survived = [write for write, outcome in outcomes.items() if outcome.reached and write not in failed]
    note = trial.cluster._site.steps.note
    note(f"survived {len(survived)} of {len(writes)} crash points", summary=True)
    for write in writes:
        if write not in survived and write not in failed:
            reason = "never reached" if write in outcomes else "left out by --seatrial-crash-budget"
            note(f"{reason}: {operation}:{write}", summary=True)
    if failed:
        lines = [f"The operator does not survive {len(failed)} of {len(writes)} crash points of {operation}"]
        for write, outcome in failed.items():
            lines += ["", f"Killed just before {write}", *(f"  {line}" for line in _describe(outcome))]
            lines += [f"  recording: {outcome.recording}", f"  alone: --seatrial-crash-point '{operation}:{write}'"]
        # A loss has its own category in the report, and no quarantine excuses it.
        lost = any(outcome.lost_writes for outcome in failed.values())
        error = (LostWrites if lost else CrashPointFailure)("\n".join(lines))
        error.role = f"{operation}:{next(iter(failed))}"
        raise error
    if not survived:
        raise Inconclusive(f"No crash point of {operation} was reached, so nothing was proved.")
