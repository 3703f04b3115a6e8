"""Teardowns that fail, and must still leave no namespace. proofs/test_interrupts.py runs these, in order."""

import pytest

from seatrial import Sample, WaitTimeout, deleted
from seatrial.profile.installation import Installation

profile = Sample()
namespaces = []


def test_finalizer_in_another_namespace(cluster):
    with cluster.another_namespace() as other:
        namespaces.append(other.namespace)
        metadata = {"name": "held", "finalizers": ["example.com/backup"]}
        other.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})


@pytest.fixture
def operator_stays_away(monkeypatch):
    def recover(*_):
        raise WaitTimeout("the operator stays away")

    monkeypatch.setattr(Installation, "recover", recover)


@pytest.mark.disruptive
def test_no_recovery_after_a_fault(operator_stays_away, cluster):
    namespaces.append(cluster.namespace)
    with cluster.api_outage(how="refuse"):
        pytest.fail("in the middle of a fault")


@pytest.mark.disruptive  # or it would run before the fault
def test_both_namespaces_go(cluster):
    assert len(namespaces) == 2
    for name in namespaces:
        cluster.wait("Namespace", name, deleted, early_stop=False)
