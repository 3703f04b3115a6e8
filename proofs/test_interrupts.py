"""Ctrl-C, SIGTERM and SIGKILL, on real clusters. Nothing may be left behind, and nobody else's work touched."""

import contextlib
import json
import os
import shlex
import signal
import subprocess

import psutil
import pytest

from proofs.loop_devices import attached, mounted_in
from proofs.runs import PytestRun, kept_cluster, seatrial
from seatrial.host import tools
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.objects import is_terminating, is_true
from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.records import ClusterRecord
from tests.support.needs import eventually

SMALL = "proofs/inner/small-cluster.yaml"


def start(folder, tests, *options):
    return PytestRun(folder, "proofs/inner/interrupted.py", "-k", tests, f"--seatrial-cluster={SMALL}", *options)


def in_fault(run):
    eventually(lambda: (run.folder / "in-fault").exists() or run.process.poll() is not None, 600)
    return json.loads((run.folder / "in-fault").read_text())


def kill_everything(run):
    for process in [parent := psutil.Process(run.process.pid), *parent.children(recursive=True)]:
        process.kill()
    run.process.wait()


@pytest.fixture
def exists(kept):
    """Whether anything of a cluster is left. The kept one is the bystander that must survive every test."""

    def check(name):
        listed = kept.engine.cli("ps", "--all") + kept.engine.cli("network", "ls")
        return name in listed or ClusterRecord.named(name) is not None

    volumes, devices = kept.engine.cli("volume", "ls", "--quiet"), attached()
    yield check
    assert kept.is_alive()
    eventually(lambda: attached() <= devices, 10)
    assert mounted_in(kept) <= devices
    assert kept.engine.cli("volume", "ls", "--quiet") == volumes


def assert_healed(provider, namespace):
    with contextlib.closing(Kube(provider.kubeconfig)) as kube:
        assert all(is_true(node, "Ready") for node in kube.once().list(kinds.NODE))
        left = kube.get(kinds.NAMESPACE, "", namespace)
    assert left is None or is_terminating(left)
    assert not list(provider.record.folder.glob("journal/*.json"))
    assert all(provider.running_since(node) for node in provider.record.details["addresses"])


@pytest.mark.parametrize("workers", ["0", "2"])
def test_ctrl_c_writes_the_reports_and_deletes_the_cluster(exists, tmp_path, workers):
    run = start(tmp_path, "power_cut", "-n", workers)
    name = in_fault(run)["cluster"]
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.finished().process.returncode == pytest.ExitCode.INTERRUPTED
    assert not exists(name)
    assert (tmp_path / "junit.xml").exists()
    assert list(run.results()) == ["test_in_a_power_cut"]
    assert "Traceback" not in run.output


def test_ctrl_c_while_the_cluster_is_being_made(exists, tmp_path):
    before = {record.name for record in ClusterRecord.all()}
    run = start(tmp_path, "power_cut")
    eventually(lambda: "Writing configuration" in run.output, 600)
    [name] = {record.name for record in ClusterRecord.all()} - before
    os.killpg(run.process.pid, signal.SIGINT)
    run.finished()
    assert not exists(name)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_sigterm_heals_a_kept_cluster(tmp_path, workers):
    with kept_cluster("--cluster", SMALL) as provider:
        run = start(tmp_path, "outage", "-n", workers)
        namespace = in_fault(run)["namespace"]
        run.process.terminate()
        run.finished()
        assert_healed(provider, namespace)


def test_after_a_worker_is_killed_in_a_fault_the_next_test_gets_a_healed_cluster(exists, tmp_path):
    run = start(tmp_path, "outage or healthy", "-n", "1")
    facts = in_fault(run)
    os.kill(facts["pid"], signal.SIGKILL)
    assert "1 failed, 3 passed" in run.finished().output
    assert "Undo a fault that was left behind: Stop the API server" in run.output
    assert not exists(facts["cluster"])


def test_gc_removes_a_killed_run_and_spares_a_live_one(exists, tmp_path):
    doomed, live = start(tmp_path / "doomed", "power_cut"), start(tmp_path / "live", "power_cut")
    dead, alive = in_fault(doomed)["cluster"], in_fault(live)["cluster"]
    kill_everything(doomed)
    assert seatrial("gc", "--dry-run") == f"Would remove the cluster {dead}, whose run is gone\n"
    assert exists(dead)
    seatrial("gc")
    assert (exists(dead), exists(alive)) == (False, True)
    (live.folder / "go-on").touch()
    assert live.finished().process.returncode == 0
    assert not exists(alive)


def test_gc_heals_a_kept_cluster(tmp_path):
    with kept_cluster("--cluster", SMALL) as provider:
        run = start(tmp_path, "power_cut")
        namespace = in_fault(run)["namespace"]
        kill_everything(run)
        assert namespace in seatrial("gc")
        assert_healed(provider, namespace)


@pytest.mark.parametrize("end", ["by itself", "ctrl-c", "sigkill"])
def test_no_loop_device_outlives_the_run(exists, tmp_path, end):
    run = start(tmp_path, "full_volume")
    name = in_fault(run)["cluster"]
    devices = mounted_in(provider_for(ClusterRecord.named(name), Steps()))
    assert len(devices) == 3, "the pools of two nodes, and the volume"
    if end == "sigkill":
        kill_everything(run)
        seatrial("gc")
    else:
        os.killpg(run.process.pid, signal.SIGINT) if end == "ctrl-c" else (tmp_path / "go-on").touch()
        run.finished()
    assert not exists(name)
    eventually(lambda: not devices & attached(), 10)  # and a device that is mounted anywhere stays attached


def test_gc_frees_the_volumes_of_a_kept_cluster(tmp_path):
    with kept_cluster("--cluster", SMALL) as provider:
        for test in ("full_volume", "halfway"):
            run = start(tmp_path / test, test)
            namespace = in_fault(run)["namespace"]
            assert len(mounted_in(provider)) == 3
            kill_everything(run)
            assert namespace in seatrial("gc")
            assert_healed(provider, namespace)
            eventually(lambda: len(mounted_in(provider)) == 2, 120)
        pools = mounted_in(provider)
    eventually(lambda: not pools & attached(), 10)


def test_a_cluster_that_cannot_be_healed_stops_the_run_with_one_error(exists, tmp_path):
    run = start(tmp_path, "for_good or healthy").finished()
    assert run.statuses() == {"test_loses_a_node_for_good": "broken"}
    assert run.output.splitlines()[-1].count("error") == 0
    assert "1 failed" in run.output


def test_a_teardown_that_fails_leaves_no_namespace(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/teardowns.py", "--seatrial-timeout-scale=0.25").finished()
    assert "example.com/backup" in run.message("test_finalizer_in_another_namespace")
    assert "the operator stays away" in run.output
    assert run.statuses()["test_both_namespaces_go"] == "passed"


def test_a_failed_tests_namespace_can_be_kept_and_looked_into(exists, tmp_path):
    run = start(tmp_path, "test_fails", "--seatrial-keep-failed").finished()
    command = shlex.split(run.output.partition("its namespace is kept: ")[2].partition("\n")[0])
    name = run.output.partition("seatrial down ")[2].split()[0]
    try:
        assert seatrial("gc") == "Nothing to remove.\n"
        assert "pod/evidence" in subprocess.check_output([tools.locate(tools.KUBECTL), *command[1:]], text=True)
    finally:
        seatrial("down", name)
    assert not exists(name)
