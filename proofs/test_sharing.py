"""One run on two clusters, two runs on one, and the order in which the tests of a run get it."""

import itertools
import json
import os
import signal

import pytest

from proofs.runs import PytestRun
from seatrial.model.steps import Steps
from seatrial.provision.providers.engines import open_engine
from seatrial.provision.providers.records import ClusterRecord
from tests.support.needs import eventually

INNER = "proofs/inner/sharing.py"


def test_two_clusters_hold_faults_at_once_and_an_interrupt_leaves_neither(tmp_path):
    options = ["--seatrial-cluster=proofs/inner/small-cluster.yaml", "--seatrial-cluster-count=2", "-n2"]
    run = PytestRun(tmp_path, f"{INNER}::test_stays_in_an_outage", *options)
    try:
        eventually(lambda: len(list(tmp_path.glob("in-fault-*"))) == 2 or run.process.poll() is not None, 600)
    finally:
        os.killpg(run.process.pid, signal.SIGINT)
    assert run.finished().process.returncode == pytest.ExitCode.INTERRUPTED
    names = [file.name.removeprefix("in-fault-") for file in tmp_path.glob("in-fault-*")]
    engine = open_engine(None, Steps())
    listed = engine.cli("ps", "--all") + engine.cli("network", "ls")
    assert [name in listed or ClusterRecord.named(name) is not None for name in names] == [False, False]


def test_runs_with_separate_state_take_turns_on_an_existing_cluster(kept, tmp_path):
    options = [
        f"{INNER}::test_takes_a_while",
        f"--seatrial-kubeconfig={kept.kubeconfig}",
        "--seatrial-allow-disruption",
    ]
    runs = [PytestRun(tmp_path / name, *options, XDG_STATE_HOME=str(tmp_path / name / "state")) for name in "ab"]
    assert [run.finished().process.returncode for run in runs] == [0, 0]
    assert all((run.folder / "state/seatrial").is_dir() for run in runs)
    spans = sorted((json.loads(file.read_text()), file.parent.name) for file in tmp_path.glob("*/*.span"))
    assert all(ended <= began for ((_, ended), _), ((began, _), _) in itertools.pairwise(spans))
    assert "".join(name for _, name in spans) in ("ababab", "bababa")


def test_those_that_share_the_cluster_come_in_before_one_takes_it_alone(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/right_of_way.py", "-n2", "--maxschedchunk=1").finished()
    assert list(run.statuses().values()) == ["passed"] * 4
