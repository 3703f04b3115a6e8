"""The suite must be able to fail: each flaw turns the right scenario red, for the right reason."""

import re

import pytest

from proofs.runs import IN_PARALLEL, PytestRun

SUITE = "proofs/variants/suite.py"
CAUGHT_BY = {
    "wrong-role": ("test_create", r"Service/db has no endpoints: it selects role=leader, but Pod/db-\d has role="),
    "ignores-force": ("test_force_upgrade", r"will not roll .* although \S+/force-upgrade is set"),
    "never-rolls": ("test_rolling_upgrade", r"db-0 does not run 17\.6.*yet the operator calls it ready"),
    "empty-dir": ("test_create", r"has no persistent volume.*\n.*on emptyDir: data"),
    "unused-volume": ("test_create", r"Pod/db-0 has written nothing to its persistent volume"),
    "leaks-outside": ("test_delete_leaves_nothing", r"left behind: (?=.*ClusterRole/seatrial-)(?=.*PersistentVolume/)"),
    "asynchronous": ("test_primary_partitioned", r"lost \d+ of \d+ acknowledged writes"),
    "no-failsafe": ("test_api_server_outage", r"paused for \S+ s during the API outage"),
    "dead-watch": ("test_api_server_outage", r"has not acted on the latest spec"),
    "keeps-finalizer": ("test_delete_leaves_nothing", r"nobody clears its finalizer sample\.seatrial\.dev/clean-up"),
}
# These fail only by waiting, so they wait less.
SLOW = ("ignores-force", "never-rolls", "dead-watch", "leaks-outside")


@pytest.mark.brief
@pytest.mark.parametrize("flaw", CAUGHT_BY)
def test_the_flaw_is_caught(flaw, kept, tmp_path):
    scenario, reason = CAUGHT_BY[flaw]
    options = [f"--seatrial-set=flaw={flaw}", f"--seatrial-timeout-scale={0.5 if flaw in SLOW else 1}"]
    run = PytestRun(tmp_path, f"{SUITE}::TestFlawed::{scenario}", *options).finished()
    assert run.statuses() == {scenario: "failed"}
    assert re.search(reason, run.message(scenario))


@pytest.mark.brief
@pytest.mark.parametrize(
    ("flaw", "scenario", "reason"),
    [
        ("empty-dir", "test_all_pods_deleted", r"Gave up .* from its volumes[\s\S]*waiting for leader to bootstrap"),
        ("asynchronous", "test_primary_dies_while_a_replica_lags", r"Postgres/db lost \d+ of \d+ acknowledged writes"),
    ],
)
def test_two_members_with_a_flaw_lose_their_data(flaw, scenario, reason, kept, tmp_path):
    options = [f"--seatrial-set=flaw={flaw}", "--seatrial-set=replicas=2", "--seatrial-timeout-scale=0.5"]
    run = PytestRun(tmp_path, f"{SUITE}::TestFlawed::{scenario}", *options).finished()
    assert re.match(reason, run.message(scenario))


@pytest.mark.brief
def test_volumes_that_go_against_the_promise_are_missed(kept, tmp_path):
    scenario, options = "test_delete_leaves_nothing", ["--seatrial-set=promises.keeps_volumes=true"]
    run = PytestRun(tmp_path, "suites/test_sample.py", "-k", scenario, *options).finished()
    assert re.search(
        r"keeps_volumes promises, but PersistentVolumeClaim/data-db-0.* went with it", run.message(scenario)
    )


def test_a_two_step_bug_is_found_by_its_crash_point_alone(kept, tmp_path):
    flaw, point = "--seatrial-set=flaw=two-steps", "scale:update:poddisruptionbudgets/db:spec.minAvailable"
    search = PytestRun(tmp_path / "search", SUITE, flaw, "-k", "crash_points and scale").finished()
    message = search.message("test_crash_points[scale]")
    assert "does not survive 1 of" in message
    assert "PodDisruptionBudget/db spec.minAvailable: 2; undisturbed, 3" in message
    assert f"--seatrial-crash-point '{point}'" in message
    alone = PytestRun(
        tmp_path / "alone", SUITE, flaw, "-m", "crash_points", f"--seatrial-crash-point={point}"
    ).finished()
    assert "does not survive 1 of 1" in alone.message("test_crash_points[scale]")


def test_that_bug_passes_every_other_scenario(kept, tmp_path):
    run = PytestRun(tmp_path, SUITE, "--seatrial-set=flaw=two-steps", "-m", "not crash_points", *IN_PARALLEL).finished()
    assert set(run.statuses().values()) == {"passed"}


def test_a_field_that_moves_by_itself_is_no_finding(kept, tmp_path):
    test = "proofs/inner/moving.py::TestMoving::test_crash_points[clock]"
    run = PytestRun(tmp_path, test, "--seatrial-crash-point=clock:update:statefulsets/db:spec.replicas").finished()
    assert run.statuses() == {"test_crash_points[clock]": "passed"}
    assert list(tmp_path.glob("runs/*/clock-undisturbed-3")), "the field was never suspected"
