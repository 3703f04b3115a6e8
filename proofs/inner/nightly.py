"""A nightly suite with one flake, one regression and one infrastructure failure, for proofs/test_triage.py."""

import os

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import Sample, has_condition

NIGHT = int(os.environ.get("NIGHT", "1"))
profile = Sample(replicas=1)


def comes_up(cluster, script, image=None):
    cluster.apply(python_pod(cluster, "db-0", script, image, restartPolicy="Never"))
    cluster.wait("Pod", "db-0", has_condition("Ready"), stable_for=4)


def test_steady(database):
    with database().writing() as writes:
        pass
    writes.assert_none_lost()


@pytest.mark.flaky(reruns=1)
def test_flake(cluster, request):
    unlucky = NIGHT in (2, 5) or (NIGHT == 10 and request.node.execution_count == 1)
    comes_up(cluster, "raise SystemExit('FATAL: could not take the lock')" if unlucky else SLEEP)


def test_regression(cluster):
    comes_up(cluster, "raise SystemExit('FATAL: unknown option max-replicaz')" if NIGHT >= 7 else SLEEP)


def test_registry(cluster):
    comes_up(cluster, SLEEP, "registry.example/db:1" if NIGHT == 10 else None)
