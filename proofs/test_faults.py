"""A fault holds for its whole block, whatever else happens in it, or the test is inconclusive."""

from proofs.runs import PytestRun


def test_faults_on_bare_pods(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/faults.py").finished()
    assert set(run.statuses().values()) == {"passed"}
    assert "Pod/one ended during it" in run.output


def test_a_kill_after_the_upgrade_is_inconclusive(kept, tmp_path):
    scenario = "test_operator_killed_in_upgrade"
    run = PytestRun(tmp_path, f"proofs/inner/harmless.py::TestLateKill::{scenario}").finished()
    assert run.statuses() == {scenario: "broken"}
    assert run.message(scenario).startswith("The upgrade was over before the operator could be killed.")
