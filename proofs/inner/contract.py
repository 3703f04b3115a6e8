"""What every kind cluster must do, whichever node image it has. proofs/test_cluster.py runs these."""

import contextlib
import time

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import Sample, has_condition, has_field, ready
from seatrial.model.errors import Inconclusive, UsageError
from seatrial.model.objects import dig


def addresses(cluster):
    return {node["metadata"]["name"]: dig(node, "status.addresses") for node in cluster.list("Node")}


@pytest.mark.disruptive
def test_volumes_and_addresses_survive_nodes_that_return_in_reverse_order(cluster):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
    cluster.apply(python_pod(cluster, "holder", SLEEP, container=mounts, volumes=volumes))
    node = cluster.wait("Pod", "holder", has_condition("Ready"))["spec"]["nodeName"]
    cluster.exec("holder", ["sh", "-c", "echo kept > /data/file; sync /data/file /data"])
    before = addresses(cluster)
    order = sorted(cluster.workers(), key=lambda name: before[name][0]["address"])
    with contextlib.ExitStack() as stack:
        for name in order:
            stack.enter_context(cluster.node_down(name, brief=True))
    pod = cluster.wait("Pod", "holder", has_condition("Ready"))
    assert (pod["spec"]["nodeName"], pod["status"]["containerStatuses"][0]["restartCount"]) == (node, 1)
    assert cluster.exec("holder", ["cat", "/data/file"]).output == "kept\n"
    assert addresses(cluster) == before


@pytest.mark.disruptive
def test_a_fault_that_does_not_bite_proves_nothing(cluster, monkeypatch):
    monkeypatch.setattr(type(cluster._access.provider), "freeze", lambda *_: None)
    with (
        pytest.raises(Inconclusive, match="did not take effect"),
        cluster.node_down(cluster.workers()[0], how="freeze"),
    ):
        pytest.fail("the block must not run")


def test_a_fault_needs_the_marker(cluster):
    with pytest.raises(UsageError, match=r"pytest\.mark\.disruptive"), cluster.api_outage():
        pass


class TestWorkload:
    profile = Sample(replicas=1)

    @pytest.mark.disruptive
    def test_the_ledger_outlives_the_writers_node(self, database, cluster, monkeypatch):
        db = database()
        db.wait(has_field("spec.replicas", 1), timeout=5)
        clients = db._workload.clients
        clients.close()
        with pytest.raises(UsageError, match=r"use db\.wait"):
            cluster.wait("Pod", "db-0", ready)
        node = next(name for name in cluster.workers() if name != db.primary().node)
        pinned = [
            {
                "weight": 100,
                "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]},
            }
        ]
        monkeypatch.setattr("seatrial.workload.client_pod._preferences", lambda _: pinned)
        with db.writing() as writes:
            assert clients.pod.node == node
            with cluster.node_down(node, brief=True):
                time.sleep(10)
            db.wait(ready)
        writes.assert_none_lost()
        assert len(clients.history.streams) == 8, "four writers before the cut, and four after it"
        assert writes.longest_gap() < 5

    def test_the_sample_frees_a_bootstrap_lock_that_no_member_holds(self, database, cluster):
        labels = self.profile.member_labels("db")
        metadata = {"name": "db-config", "labels": dict(labels), "annotations": {"initialize": ""}}
        cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        database()
        assert cluster.get("ConfigMap", "db-config")["metadata"]["annotations"]["initialize"].isdigit()
