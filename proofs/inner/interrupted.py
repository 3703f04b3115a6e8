"""Tests that stop in the middle of a fault. proofs/test_interrupts.py runs these."""

import json
import os
import time
from pathlib import Path

import pytest

from proofs.inner.disks import holder
from proofs.inner.objects import SLEEP, python_pod
from seatrial import VolumeFull, has_condition

pytestmark = pytest.mark.disruptive
FOLDER = Path(os.environ.get("PROOF_FOLDER", ""))


def stay(cluster):
    facts = {"pid": os.getpid(), "namespace": cluster.namespace, "cluster": cluster._access.provider.record.name}
    (FOLDER / "next").write_text(json.dumps(facts))
    (FOLDER / "next").rename(FOLDER / "in-fault")
    while not (FOLDER / "go-on").exists():
        time.sleep(0.2)


def test_in_a_power_cut(cluster):
    with cluster.node_down(*cluster.workers(), brief=True):
        stay(cluster)


def test_in_an_outage(cluster):
    with cluster.api_outage(seconds=0):
        stay(cluster)


def test_with_a_full_volume(cluster):
    with cluster.inject(VolumeFull(holder(cluster, "it"))):
        stay(cluster)


def test_halfway_through_a_cut(cluster, monkeypatch):
    """The node's processes are stopped and its volumes shut down, and Docker still calls it running."""
    member = holder(cluster, "it")
    monkeypatch.setattr(cluster._access.provider, "power_off", lambda *_, **__: stay(cluster))
    with cluster.node_down(member.node, brief=True):
        pass


def test_loses_a_node_for_good(cluster):
    with cluster.node_down(*cluster.workers(), brief=True) as fault:
        cluster._access.provider.engine.cli("rm", "--force", "--volumes", *fault.nodes)


def test_fails(cluster):
    cluster.apply(python_pod(cluster, "evidence", SLEEP))
    pytest.fail("on purpose")


@pytest.mark.parametrize("number", range(3))
def test_needs_a_healthy_cluster(cluster, number):
    cluster.apply(python_pod(cluster, "it", SLEEP))
    cluster.wait("Pod", "it", has_condition("Ready"), timeout=30)
