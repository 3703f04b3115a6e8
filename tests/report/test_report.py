"""Allure's results and page, and the timeline: from whole pytest runs on a real API server, seen in a real browser."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.report.page import build_page
from tests.support.api_server import WITHOUT_NODES
from tests.support.browser import attachment, text_once
from tests.support.needs import lacking

HOSTILE = "</title></script><img src=x onerror=document.write('RAN'+'SCRIPT')>"
SUITE = """
import os, time, pytest
from seatrial import has_condition

BAD = os.environ["BAD"]
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-0"},
       "spec": {"nodeName": "worker", "containers": [{"name": "db", "image": "example.com/db:1"}]}}

def cannot_pull(cluster, message):
    cluster.apply(POD)
    state = {"waiting": {"reason": "ErrImagePull", "message": message}}
    status = {"name": "db", "image": "example.com/db:1", "imageID": "", "ready": False, "restartCount": 0}
    pod = cluster.get("Pod", "db-0") | {"status": {"containerStatuses": [status | {"state": state}]}}
    cluster._access.kube.request("PUT", f"/api/v1/namespaces/{cluster.namespace}/pods/db-0/status", body=pod)
    about = {"kind": "Pod", "name": "db-0", "namespace": cluster.namespace}
    cluster.apply({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": about,
                   "type": "Warning", "reason": "Failed", "message": message})
    cluster.wait("Pod", "db-0", has_condition("Ready"), timeout=0.3)

def test_regression(cluster):
    if BAD:
        with cluster._access.steps.step("Cut the power", "fault"):
            cluster._access.steps.note("7 writes acknowledged", summary=True, per_second={int(time.time()): 7})
        cannot_pull(cluster, f"not found {BAD}")

def test_registry(cluster):
    cannot_pull(cluster, "429 Too Many Requests")

@pytest.mark.flaky(reruns=1)
def test_flake(cluster, request):
    if request.node.execution_count == 1:
        cannot_pull(cluster, "no match for platform")
"""


def node(version):
    status = {"nodeInfo": {"kubeletVersion": f"v{version}.0"}, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}, "status": status}


@pytest.fixture(scope="module")
def nights(api, tmp_path_factory):
    """Night 1 is green. Night 2 has two shards, and one of them is red."""
    folder = tmp_path_factory.mktemp("nights")
    (folder / "conftest.py").write_text(WITHOUT_NODES)
    (folder / "test_suite.py").write_text(SUITE)
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        try:
            for night, variant, bad in (("1", "1.33", ""), ("2", "1.33", HOSTILE), ("2", "1.34", "")):
                kube.delete(kinds.NODE, "", "worker")
                kube.request("POST", "/api/v1/nodes", node(variant))
                env = {"SEATRIAL_HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/no-engine.sock", "BAD": bad}
                env |= {
                    "GITHUB_RUN_NUMBER": night,
                    "GITHUB_WORKFLOW": "night",
                    "GITHUB_SHA": f"c0ffee{night}",
                    "SEATRIAL_BUILD": "",
                }
                options = [f"--seatrial-kubeconfig={api.kubeconfig}", f"--alluredir={night}/{variant}"]
                options += ["-p", "no:hypothesispytest", "-k", "" if bad else "regression"]
                done = subprocess.run(
                    [sys.executable, "-m", "pytest", *options],
                    cwd=folder,
                    env=os.environ | env | {"SEATRIAL_VARIANT": f"kind {variant}"},
                    capture_output=True,
                    text=True,
                    check=False,
                    timeout=300,
                )
                assert (" 2 failed, 1 passed, 1 rerun " if bad else " 1 passed, ") in done.stdout, done.stdout
        finally:
            kube.delete(kinds.NODE, "", "worker")
    return folder


@pytest.fixture(scope="module")
def page(nights):
    if not shutil.which("npm"):
        lacking("Allure's generator needs Node.js")
    for night in "12":
        build_page([nights / night], nights / "report.html", nights / "history.jsonl")
    return nights / "report.html"


def attempts(nights, test, shard="2/1.33"):
    found = (json.loads(file.read_text()) for file in (nights / shard).glob("*-result.json"))
    return sorted((result for result in found if result["fullName"].endswith(test)), key=lambda result: result["start"])


def attachments(nights, result):
    return {entry["name"]: nights / "2/1.33" / entry["source"] for entry in result["attachments"]}


def on_page(page):
    """The page's own data on each test's last attempt, by name."""
    embedded = re.findall(r'd\("data/test-results/[^"]+","([^"]+)"\)', page.read_text())
    results = sorted((json.loads(base64.b64decode(text)) for text in embedded), key=lambda result: result["start"])
    return {result["name"]: result for result in results}


def test_a_failure_has_its_diagnosis_first_and_then_the_evidence(nights):
    [result] = attempts(nights, "test_regression")
    message, attached = result["statusDetails"]["message"], attachments(nights, result)
    assert (result["status"], message.splitlines()[-1]) == ("failed", "Cause: image.not-found (Pod)")
    assert list(attached) == ["Diagnosis", "Events", "Objects", "Checks", "Logs", "Timeline", "Where the time went"]
    assert attached["Diagnosis"].read_text().startswith("Likely cause: the image example.com/db:1")
    fault, wait = result["steps"]
    assert (fault["name"], wait["name"], wait["status"]) == ("Cut the power", "Wait for Pod/db-0 to be Ready", "failed")
    assert wait["statusDetails"]["message"].endswith(message.splitlines()[0])


def test_every_teardown_has_a_status(nights):
    containers = [json.loads(file.read_text()) for file in nights.glob("2/1.33/*-container.json")]
    assert {after.get("status") for container in containers for after in container.get("afters", ())} == {"passed"}


def test_a_pass_on_rerun_is_flaky_and_keeps_the_failed_attempts_evidence(nights):
    failed, passed = attempts(nights, "test_flake")
    assert (failed["status"], passed["status"], passed["statusDetails"]["flaky"]) == ("failed", "passed", True)
    assert failed["historyId"] == passed["historyId"]
    assert "no match for platform" in attachments(nights, passed)["Failed attempt: Events"].read_text()
    assert len(list(nights.glob("reports/runs/*/test_flake*/recording.json"))) == 2


def test_an_identity_is_stable_between_nights_and_differs_between_variants(nights):
    before, now, other = (attempts(nights, "test_regression", shard)[0] for shard in ("1/1.33", "2/1.33", "2/1.34"))
    assert before["historyId"] == now["historyId"] != other["historyId"]
    assert before["parameters"] == now["parameters"] == [{"name": "variant", "value": "kind 1.33"}]


@pytest.mark.parametrize(
    ("test", "status", "category"),
    [
        ("test_regression", "failed", "Operator: members do not start or stay up"),
        ("test_registry", "broken", "Infrastructure"),
    ],
)
def test_allure_2_finds_one_category_for_each_failure(nights, test, status, category):
    [result] = attempts(nights, test)
    matching = [
        (result["status"], rule["name"])
        for rule in json.loads((nights / "2/1.33/categories.json").read_text())
        if result["status"] in rule["matchedStatuses"]
        and re.fullmatch(rule["messageRegex"], result["statusDetails"]["message"], re.S)
    ]
    assert matching == [(status, category)]


def test_flakes_reads_the_shards_as_one_night_and_the_variants_as_two_tests(nights, seatrial):
    summary = json.loads(seatrial("flakes", nights / "1", nights / "2", "--json")[1])
    assert summary["runs"] == [{"run": f"night {night}", "commit": f"c0ffee{night}"} for night in "12"]
    assert {test["name"].partition("#")[2]: test["verdict"] for test in summary["tests"]} == {
        "test_regression[variant=kind 1.33]": "new",
        "test_regression[variant=kind 1.34]": "passing",
        "test_flake[variant=kind 1.33]": "flaky",
    }
    assert [name.partition("#")[2] for name in summary["not_judged"]] == ["test_registry[variant=kind 1.33]"]
    assert [found["signature"] for found in summary["infrastructure"]] == ["image.rate-limited (Pod)"]


def test_the_page_loads_nothing_and_has_no_analytics(page):
    text = page.read_text()
    assert set(re.findall(r'\b(?:src|href)="(\w*)', text)) == {"data"}
    assert not re.search("googletagmanager|gtag\\(", text)


def test_the_page_carries_history_and_keeps_variants_apart(page):
    tests = on_page(page)
    red, green = (tests[f"test_regression (kind {version})"] for version in ("1.33", "1.34"))
    assert (red["status"], [earlier["status"] for earlier in red["history"]]) == ("failed", ["passed"])
    assert (green["status"], green["history"], green["retries"], red["retries"]) == ("passed", [], [], [])


def test_building_a_run_again_counts_it_once_and_names_a_truncated_result(nights, page, seatrial, tmp_path):
    history = shutil.copy(nights / "history.jsonl", tmp_path)
    shutil.copytree(nights / "2", tmp_path / "2")
    next(tmp_path.glob("2/1.34/*-result.json")).write_text('{"name": "x", "sta')
    code, _, errors = seatrial("report", tmp_path / "2", "--output", tmp_path / "again.html", "--history", history)
    assert (code, "-result.json: it is truncated" in errors) == (0, True)
    assert len((tmp_path / "history.jsonl").read_text().splitlines()) == 2
    assert len(on_page(tmp_path / "again.html")["test_regression (kind 1.33)"]["history"]) == 1


def test_a_browser_shows_the_flake_the_regression_and_the_infrastructure_apart(page, visit):
    shown = text_once(visit(f"{page.as_uri()}#categories"), "test_registry")
    order = ["Flaky: passed on a rerun", "test_flake", "members do not start", "test_regression (kind 1.33)"]
    order += ["Infrastructure", "test_registry"]
    assert sorted(order, key=shown.index) == order


def test_a_browser_shows_what_every_shard_ran_on(page, visit):
    shown = text_once(visit(page.as_uri()), "c0ffee2")
    assert [text for text in ("night 2", "v1.33.0, v1.34.0", "c0ffee2") if text not in shown] == []


def test_a_browser_shows_text_from_the_cluster_as_text(page, visit):
    tab = visit(f"{page.as_uri()}#{on_page(page)['test_regression (kind 1.33)']['id']}")
    timeline = attachment(tab, "Timeline").frame_locator("iframe[srcdoc]")
    assert HOSTILE in timeline.locator(".live .journal").text_content()
    assert timeline.locator("img").count() == 0
    assert HOSTILE in text_once(tab, "Cause: image.not-found")
    assert "RANSCRIPT" not in text_once(tab, "Cause:") + timeline.locator("body").inner_text()


@pytest.mark.parametrize("version", [None, "v18.20.0"])
def test_without_a_recent_node_it_says_what_to_install(nights, seatrial, tmp_path, monkeypatch, version):
    for program in ("node", "npm") if version else ():
        (tmp_path / program).write_text(f"#!/bin/sh\necho {version}")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    code, _, errors = seatrial("report", nights / "1")
    assert (code, "needs Node.js 20 or newer" in errors, "Allure 2" in errors) == (2, True, True)
    assert not (tmp_path / "reports").exists()


def test_without_results_it_says_how_to_get_them(seatrial, tmp_path):
    code, _, errors = seatrial("report", tmp_path / "absent")
    assert (code, errors.endswith("Run pytest with --alluredir first.\n")) == (2, True)


@pytest.mark.parametrize("content", [b"SQLite format 3\0\xff", b'{"my": "notes"}\n', b'{"testResults": {'])
def test_a_file_that_is_no_history_is_not_replaced(nights, seatrial, tmp_path, content):
    (history := tmp_path / "history").write_bytes(content)
    code, _, errors = seatrial("report", nights / "1", "--output", tmp_path / "page.html", "--history", history)
    assert (code, "is not a history of Allure 3" in errors, history.read_bytes()) == (2, True, content)
