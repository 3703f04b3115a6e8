"""Which run a pytest process belongs to, and which of its workers it is."""

import pytest

from seatrial.session.cluster_count import ONLY_WORKER, Worker
from seatrial.session.runs import Run

_RUN = pytest.StashKey[Run]()


def run_of(config: pytest.Config) -> Run:
    """A worker of pytest-xdist belongs to its controller's run."""
    if _RUN not in config.stash:
        given = getattr(config, "workerinput", {}).get("seatrial_run")
        config.stash[_RUN] = Run.from_text(given) if given else Run.new()
    return config.stash[_RUN]


def worker_of(config: pytest.Config) -> Worker:
    given = getattr(config, "workerinput", None)
    return Worker(int(given["workerid"].removeprefix("gw")), given["workercount"]) if given else ONLY_WORKER
