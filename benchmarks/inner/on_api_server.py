"""Many short tests, for an API server with a stand-in node. Each follows a log, and every tenth sees a wait fail."""

import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest

from benchmarks.rig.kubelet import NODE, running, set_status
from seatrial import Cluster, WaitTimeout, has_condition
from tests.support.needs import eventually
from tests.support.objects import pod


@pytest.fixture(autouse=True)
def count_what_is_left() -> Iterator[None]:
    """Set up before the cluster and so torn down after it."""
    before = _held()
    yield
    after = _held()
    with Path(os.environ["PROOF_FOLDER"], "held.jsonl").open("a") as file:
        print(json.dumps({"before": before, "after": after}), file=file)


@pytest.fixture(scope="session", autouse=True)
def count_at_the_end(request: pytest.FixtureRequest) -> None:
    request.config.add_cleanup(lambda: Path(os.environ["PROOF_FOLDER"], "end.json").write_text(json.dumps(_held())))


@pytest.mark.parametrize("number", range(int(os.environ["TESTS"])))
def test_pod(cluster: Cluster, number: int) -> None:
    cluster.apply(pod("db-0", nodeName=NODE))
    if number % 10 == 0:
        with pytest.raises(WaitTimeout):
            cluster.wait("Pod", "db-0", has_condition("Ready"), timeout=0.05)
    set_status(cluster._access.kube, cluster.namespace, "db-0", running(), ready=True)
    cluster.wait("Pod", "db-0", has_condition("Ready"))
    eventually(lambda: cluster._access.recorder.snapshot().logs)


def _held() -> dict[str, float]:
    process = psutil.Process()
    return {
        "threads": threading.active_count(),
        "sockets": len(process.net_connections("all")),
        "files": len(process.open_files()),
        "megabytes": process.memory_info().rss / 1e6,
        "cpu": sum(process.cpu_times()[:2]),
    }
