import pytest

from seatrial import Snapshot
from seatrial.explain.known_rules import known_rules


def named(api_version, kind, name, **content):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "test"}, **content}


def causes(*, member="tc-pd-3", health=False, replicas=3, pods=(), knows_pods=True):
    objects = [
        named("pingcap.com/v1alpha1", "TidbCluster", "tc", status={"pd": {"members": {member: {"health": health}}}}),
        named("apps/v1", "StatefulSet", "tc-pd", spec={"replicas": replicas}),
        *(named("v1", "Pod", name) for name in pods),
    ]
    snapshot = Snapshot(now=0, objects=objects, complete=frozenset({("Pod", "test")} if knows_pods else ()))
    return [finding.cause for rule in known_rules(snapshot) for finding in rule(snapshot)]


@pytest.mark.parametrize("member", ["tc-pd-3", "tc-pd-3.tc-pd-peer.test.svc.cluster.local"])
def test_a_member_that_outlives_its_pod_is_named(member):
    assert causes(member=member) == ["tidb.member-without-pod"]


@pytest.mark.parametrize(
    "difference",
    [{"health": True}, {"replicas": 4}, {"replicas": 0}, {"pods": ["tc-pd-3"]}, {"knows_pods": False}],
    ids=["healthy", "about to be made again", "stopped", "still stopping", "a dump without pods"],
)
def test_its_look_alikes_are_not(difference):
    assert causes(**difference) == []
