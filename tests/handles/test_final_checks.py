"""What a test fails with, when both it and a check have something to say; and whom a failed question blames."""

import contextlib
import threading
from types import SimpleNamespace

import pytest

from seatrial import InfrastructureError, Verdict, WaitTimeout, has_new_primary
from seatrial.faults.journalled import JournalledFault
from seatrial.handles.final_checks import FinalChecks
from seatrial.model.checks import Check
from seatrial.model.errors import ApiError, BrokenPromise, DamagedData, Inconclusive, LostWrites, Unsupported
from seatrial.model.steps import Steps
from seatrial.observe.wait.waiter import Wait
from seatrial.workload.client_pod import NoAnswer
from tests.support.needs import eventually
from tests.support.stage import Stage, Widgets

LOSS, OTHER = Check("failed", "lost", error=LostWrites), Check("failed", "slow")
DAMAGE = Check("failed", "stale", error=DamagedData)


def final_checks(*results):
    checks = FinalChecks(Steps())
    checks.workloads.append(SimpleNamespace(conclude=lambda patient: list(results)))
    return checks


@pytest.mark.parametrize(
    ("results", "ending", "raised"),
    [
        ([OTHER, LOSS], None, LostWrites),
        ([OTHER], None, BrokenPromise),
        ([LOSS], WaitTimeout("late"), LostWrites),
        ([LOSS], pytest.fail.Exception("no"), LostWrites),
        ([OTHER], WaitTimeout("late"), WaitTimeout),
        ([DAMAGE], WaitTimeout("late"), DamagedData),
        ([DAMAGE], InfrastructureError("down"), DamagedData),
        ([DAMAGE, LOSS], DamagedData("stale"), LostWrites),
        ([OTHER], Unsupported("cannot"), BrokenPromise),
        ([OTHER], pytest.xfail.Exception("known"), BrokenPromise),
        ([Check("allowed", "lost")], Unsupported("cannot"), Unsupported),
    ],
)
def test_the_graver_ending_wins(results, ending, raised):
    with pytest.raises(raised), final_checks(*results).afterwards():
        if ending:
            raise ending


def clean_up_after(failure, error):
    try:
        raise failure
    finally:
        raise error


@pytest.mark.parametrize("failure", [WaitTimeout("late"), AssertionError("late"), pytest.fail.Exception("late")])
def test_an_unsupported_call_in_a_clean_up_does_not_skip_a_test_that_has_failed(failure):
    with pytest.raises(type(failure), match="late"), final_checks().afterwards():
        clean_up_after(failure, Unsupported("the profile cannot scale"))


def test_a_test_may_take_a_failure_for_a_reason_to_skip():
    meant = Unsupported("this release cannot do it")
    meant.__cause__ = failure = WaitTimeout("late")  # as `raise ... from` does
    with pytest.raises(Unsupported), final_checks().afterwards():
        clean_up_after(failure, meant)
    with pytest.raises(pytest.skip.Exception), final_checks().afterwards():
        clean_up_after(WaitTimeout("late"), pytest.skip.Exception("never mind"))


def test_a_check_that_breaks_does_not_replace_the_failure():
    def breaking(*results):
        checks = final_checks()
        checks.workloads[0].conclude = lambda patient: (check or 1 / 0 for check in (*results, None))
        return checks.afterwards()

    with pytest.raises(WaitTimeout), breaking():
        raise WaitTimeout("late")
    with pytest.raises(ZeroDivisionError), breaking():
        pass
    with pytest.raises(LostWrites), breaking(LOSS):
        pass


@pytest.fixture
def stage(kube, namespace, tmp_path):
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        yield made


@pytest.mark.parametrize(
    ("error", "raised"), [(ApiError("no exec"), InfrastructureError), (NoAnswer("no"), WaitTimeout)]
)
def test_a_failed_exec_is_not_the_operators_fault(stage, error, raised):
    def ask(_):
        raise error

    stage.member("db-0")
    with pytest.raises(raised, match=str(error)):
        stage.database()._workload.clients.until(Wait(what="an answer", check=ask, timeout=0.1, every=0.05))


def test_a_wait_for_what_may_not_happen_says_whether_it_did(stage):
    stage.member("db-0")
    db = stage.database()
    assert db.happens(lambda state: Verdict(len(state.members) == 2, "one"), within=0.1) == (False, "one")
    assert db.happens(lambda state: bool(state.members), within=60)


def test_an_error_of_the_profiles_primary_is_said_and_holds_up_no_watch(stage, monkeypatch):
    threads, answers = set(), iter(["db-0"])

    def primary(*_):
        threads.add(threading.current_thread().name)
        return next(answers)

    monkeypatch.setattr(Widgets, "primary", primary)
    db = stage.database()
    stage.member("db-0")
    eventually(lambda: threads)
    stage.member("db-1")
    eventually(db._conduct.blind_spots)
    assert db._conduct.blind_spots() == ["the changes of primary: Widgets.primary() raised StopIteration: "]
    assert threads == {"seatrial primary"}


def hitting(every_pod):
    fault = JournalledFault()
    fault.reaches_any_pod = every_pod
    return fault


def test_the_primary_before_a_fault_is_the_last_one_known(stage, monkeypatch):
    primary = [None]
    monkeypatch.setattr(Widgets, "primary", lambda *_: primary[0])
    stage.member("db-0")
    stage.member("db-1")
    db, kill = stage.database(), hitting(True)
    db.members()
    stage.scope.faults.journal = SimpleNamespace(active=["an outer fault"])
    db._waits.remember_primary([kill])
    primary[0] = "db-0"
    with pytest.raises(Inconclusive, match="no primary before the fault"):
        db.wait(has_new_primary)
    for name in ("db-0", "db-1", None):
        primary[0] = name
        db._waits.remember_primary([kill])
    primary[0] = "db-1"
    assert db._db.current_state(has_new_primary) == (False, "the primary is still db-1")
    primary[0] = "db-0"
    db._waits.remember_primary([hitting(False)])
    assert db._db.former_primary == "db-1", "an inner fault that spares the primary"
