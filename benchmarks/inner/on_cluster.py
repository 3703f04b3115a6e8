"""Ordinary tests, for a kind cluster."""

import os
import time
from pathlib import Path

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import Cluster, has_condition


def test_first(cluster: Cluster) -> None:
    Path(os.environ["PROOF_FOLDER"], "began").write_text(str(time.time()))


@pytest.mark.parametrize("number", range(8))
def test_pod(cluster: Cluster, number: int) -> None:
    cluster.apply(python_pod(cluster, "worker", SLEEP))
    cluster.wait("Pod", "worker", has_condition("Ready"))
    assert cluster.exec("worker", ["python3", "-Sc", f"print({number})"]).output == f"{number}\n"
