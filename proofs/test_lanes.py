"""A fault stays in its lane, the relay's faults are real, and nothing of either outlives a run."""

import contextlib
import re

import pytest

from proofs.runs import PytestRun, seatrial
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import is_terminating, name_of
from seatrial.provision.relay.templates import relay_address
from tests.support.needs import eventually

TESTS = "proofs/inner/lanes.py"
SUITE = "proofs/searches/suite.py"


def assert_nothing_is_left(provider):
    with contextlib.closing(Kube(provider.kubeconfig)) as kube:
        [operator] = kube.list(kinds.DEPLOYMENT, "sample-operator")
        pods = [pod for pod in kube.list(kinds.POD, SYSTEM_NAMESPACE) if not is_terminating(pod)]
    assert not relay_address(operator["spec"]["template"]["spec"])
    assert [name for name in map(name_of, pods) if "relay" in name] == []


@pytest.mark.brief
def test_a_fault_in_one_lane_reaches_no_test_in_another(kept, tmp_path):
    run = PytestRun(tmp_path, TESTS, "-k", "test_apart", "-n3").finished()
    assert list(run.statuses().values()) == ["passed"] * 3
    assert_nothing_is_left(kept)


@pytest.mark.parametrize("option", ["-n2", "--seatrial-no-lanes"])
def test_the_faults_of_the_operators_view(kept, tmp_path, option):
    run = PytestRun(tmp_path, TESTS, "-k", "test_view" if option == "-n2" else "each_fault", option).finished()
    assert set(run.statuses().values()) == {"passed"}
    assert re.search(r"passed +the API server refused update:statefulsets/db:spec.replicas \(\d+\)", run.output)
    assert ("This test takes the whole cluster" in run.output) == (option != "-n2")
    assert_nothing_is_left(kept)


@pytest.mark.brief
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_an_interrupt_leaves_no_copy_and_no_relay(kept, tmp_path, ending):
    run = PytestRun(tmp_path, TESTS, "-k", "interrupted")
    eventually((tmp_path / "in-fault").exists, 300)
    getattr(run.process, ending)()
    run.finished()
    if ending == "kill":
        assert "the relay of the operator in sample-operator" in seatrial("gc")
    assert_nothing_is_left(kept)


@pytest.mark.brief
def test_a_hot_loop_is_caught(kept, tmp_path):
    options = ["--seatrial-set=flaw=hot-loop", "--seatrial-set=replicas=1"]
    run = PytestRun(tmp_path, f"{SUITE}::TestScenarios::test_operator_at_rest", *options).finished()
    assert re.match(r"The operator is in a hot loop.*\n.*patch postgreses", run.message("test_operator_at_rest"))
