"""Why a pod gets no node. Workers that are set aside for other tests are never the reason."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.snapshot import Snapshot
from tests.support.operated import HOUR, NOW, condition, running_pod

LANE = "seatrial.dev/lane"
ASIDE = f"2 node(s) had untolerated taint {{{LANE}: a}}"
CONTROL_PLANE = "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }"


def node(name, taint):
    spec = {"taints": [{"key": taint, "effect": "NoSchedule"}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}


def refused(reasons, *nodes, **spec):
    pod = running_pod("db-0", "shop", "store:1", HOUR)
    del pod["spec"]["nodeName"]
    pod["spec"] |= spec
    said = condition("PodScheduled", False, "Unschedulable", f"0/4 nodes are available: {reasons}.")
    pod["status"] = {"phase": "Pending", "conditions": [said]}
    complete = frozenset({("Node", "")} if nodes else ())
    [finding] = diagnose(Snapshot(now=NOW, objects=[pod, *nodes], complete=complete), on_error=pytest.fail)
    assert LANE not in str(finding)
    return finding


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [
        (f"{CONTROL_PLANE}, {ASIDE}, 1 node(s) didn't match Pod's node affinity/selector", "scheduling.selector"),
        (f"{CONTROL_PLANE}, 1 node(s) were unschedulable, {ASIDE}", "scheduling.cordoned"),
        (f"{ASIDE}, 1 node(s) had untolerated taint {{team: db}}", "scheduling.taint"),
        (ASIDE, "scheduling.refused"),
    ],
)
def test_in_the_schedulers_message(reasons, cause):
    assert refused(reasons).cause == cause


def test_among_the_nodes():
    assert "b has the taint team" in refused(ASIDE, node("a", LANE), node("b", "team")).summary
    assert refused(ASIDE, node("a", LANE)).cause == "scheduling.refused"


@pytest.mark.parametrize(("init", "main", "asked"), [("64", ["100m"], "64"), ("2", ["1", "1500m"], "1 + 1500m")])
def test_the_request_that_counts_is_the_one_quoted(init, main, asked):
    first, *others = ({"name": "c", "resources": {"requests": {"cpu": cpu}}} for cpu in (init, *main))
    small = node("a", "none") | {"spec": {}, "status": {"allocatable": {"cpu": "2"}}}
    finding = refused("1 Insufficient cpu", small, initContainers=[first], containers=others)
    assert f"it asks for {asked} of cpu, and the largest node has 2" in finding.summary
