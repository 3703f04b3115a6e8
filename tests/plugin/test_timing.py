"""Where the time went, and shards by duration, in whole pytest runs."""

import json
import re
from collections import Counter

import pytest

from seatrial.model import kinds
from tests.support.api_server import WITHOUT_NODES

SLOW_CLUSTER = """
import contextlib, json, threading, time
from seatrial.host.locks import locked
from seatrial.provision.providers.records import ClusterRecord

shared_cluster.check_healthy = lambda access: time.sleep(1)

def pytest_runtest_setup(item):
    if item.name == "test_second":  # another test has the cluster, and leaves a second after this one begins to wait
        held = contextlib.ExitStack()
        held.enter_context(locked(ClusterRecord.all()[0].folder / "room.lock"))
        shared_cluster.SharedCluster._say_who_has_it = lambda _: threading.Timer(1, held.close).start()

class Reports:
    def pytest_runtest_logreport(self, report):
        with open(f"{report.head_line}.{report.when}.json", "w") as file:
            json.dump(report._to_json() | {"node": None}, file)  # pytest-xdist adds its worker

def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):  # a worker would write the same files at the same time
        session.config.pluginmanager.register(Reports())
"""
SUITE = """
import time

def test_first(cluster):
    cluster.wait_for("the operator to act", lambda: time.sleep(1) or True)

def test_second(cluster):
    with cluster.step("Think"):
        time.sleep(1)

def test_unrelated(): pass
"""


def seconds_in(text):
    """By title, over all the tables."""
    totals = Counter()
    for seconds, title in re.findall(r"^ *([\d.]+) s [ \d%]{4} +(.+)$", text, re.M):
        totals[title] += float(seconds)
    return totals


@pytest.fixture
def run(pytester, api, kube):
    pytester.makeconftest(WITHOUT_NODES + SLOW_CLUSTER)
    pytester.makepyfile(test_it=SUITE)
    options = "-p", "no:hypothesispytest", f"--seatrial-kubeconfig={api.kubeconfig}"
    status = {"nodeInfo": {"kubeletVersion": "v1.34.0"}, "conditions": [{"type": "Ready", "status": "True"}]}
    kube.request("POST", "/api/v1/nodes", {"metadata": {"name": "timed"}, "status": status})
    yield lambda *arguments: pytester.runpytest_subprocess(*options, *arguments, timeout=240)
    kube.delete(kinds.NODE, "", "timed")


@pytest.mark.parametrize("workers", ["0", "1"], ids=["plain", "xdist"])
def test_a_run_says_where_its_time_went_and_stores_each_tests_own(pytester, run, workers):
    result = run("-v", "-n", workers, "--alluredir=results", "--store-durations")
    result.assert_outcomes(passed=3)
    shown = seconds_in(result.stdout.str().partition("where the time went")[2])
    for title in ("provisioning", "waiting for a lease", "the operator", "Wait for the operator to act", "Think"):
        assert shown[title] >= 1

    attached = {
        found["name"]: seconds_in((pytester.path / "results" / entry["source"]).read_text())
        for found in (json.loads(file.read_text()) for file in pytester.path.glob("results/*-result.json"))
        for entry in found.get("attachments", ())
        if entry["name"] == "Where the time went"
    }
    assert attached.keys() == {"test_first", "test_second"}
    assert attached["test_first"]["the operator"] == shown["the operator"]
    assert (attached["test_second"]["the operator"], attached["test_second"]["provisioning"]) == (0, 0)

    stored = json.loads((pytester.path / ".test_durations").read_text())
    for test, times in attached.items():
        reports = [json.loads(file.read_text()) for file in pytester.path.glob(f"{test}.*.json")]
        whole = sum(report["stop"] - report["start"] for report in reports)
        own = whole - times["provisioning"] - times["waiting for a lease"]
        assert stored[f"test_it.py::{test}"] == pytest.approx(own, abs=0.3)


def test_without_v_the_times_are_only_in_the_reports_in_a_form_that_a_worker_can_send(pytester, run):
    pytester.makepyfile(
        sender="import execnet\ndef pytest_runtest_logreport(report): execnet.dumps(report._to_json())",
    )
    result = run("-k", "first", "-p", "sender")
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*where the time went*")
    call = json.loads((pytester.path / "test_first.call.json").read_text())
    assert call["seatrial_time"][0][:2] == ["the operator", "Wait for the operator to act"]


def test_shards_are_balanced_hold_each_test_once_and_put_disruptive_tests_last(pytester):
    seconds = {"test_fault": 50, "test_long": 40, "test_other_fault": 30, "test_short": 20}
    marks = {name: "@pytest.mark.disruptive\n" * name.endswith("fault") for name in seconds}
    pytester.makepyfile(test_it="import pytest\n" + "".join(f"{marks[n]}def {n}(cluster): pass\n" for n in seconds))
    (pytester.path / ".test_durations").write_text(json.dumps({f"test_it.py::{n}": s for n, s in seconds.items()}))

    def shard(number):
        options = "--collect-only", "-q", "--splits=2", f"--group={number}", "--splitting-algorithm=least_duration"
        return re.findall(r"::(\w+)", pytester.runpytest_inprocess(*options).stdout.str())

    assert [shard(1), shard(2)] == [["test_short", "test_fault"], ["test_long", "test_other_fault"]]
