"""Ordinary tests, for a kind cluster."""

import os
import time
from pathlib import Path

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import Cluster, Database, Sample, has_condition


def test_first(cluster: Cluster) -> None:
    Path(os.environ["PROOF_FOLDER"], "began").write_text(str(time.time()))


@pytest.mark.parametrize("number", range(8))
def test_pod(cluster: Cluster, number: int) -> None:
    cluster.apply(python_pod(cluster, "worker", SLEEP))
    cluster.wait("Pod", "worker", has_condition("Ready"))
    assert cluster.exec("worker", ["python3", "-Sc", f"print({number})"]).output == f"{number}\n"


class TestSmall:
    profile = Sample()

    @pytest.mark.parametrize("number", range(10))
    def test_role(self, shared_database: Database, number: int) -> None:
        shared_database.query(f"create role user{number} login password 'only-for-tests'")
        assert shared_database.query("select 1", user=f"user{number}", password="only-for-tests") == [(1,)]
