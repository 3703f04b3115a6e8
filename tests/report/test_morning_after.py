"""Allure's page of one whole run on a real API server, read in a browser as a maintainer would read it."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.report.page import build_page
from tests.report.test_report import node, on_page
from tests.support.api_server import WITHOUT_NODES
from tests.support.browser import attachment, illegible, text_once
from tests.support.needs import lacking

CONFTEST = """
import time
from seatrial.faults import journal

journal.check_healthy = lambda *_: None
shared_cluster.check_healthy = lambda access: time.sleep(1)

def pytest_addoption(parser):
    parser.addoption("--flavour")
    parser.addoption("--db-password")
"""
SUITE = """
import time, pytest
from dataclasses import dataclass
from seatrial import Fault, InfrastructureError, LostWrites
from seatrial.model.checks import Check
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogSource

@dataclass
class SlowToUndo(Fault):
    def inject(self, cluster):
        cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "broken"}})
    def in_effect(self, cluster):
        return bool(cluster.get("ConfigMap", "broken"))
    def undo(self, cluster):
        time.sleep(0.2)
        cluster.delete("ConfigMap", "broken")

def test_loss(cluster):
    access, began = cluster._access, time.time()
    lines = [f"{format_time(began + n / 1000)} commit {n} {'.' * 600}" for n in range(900)]
    access.recorder.files.log(LogSource(cluster.namespace, "db-0", "db"), lines)
    loss = Check("failed", "Db/db lost 3 of 90 acknowledged writes", (), (began + 0.2, began + 0.21), LostWrites)

    def exam(patient):
        time.sleep(1)
        access.steps.note("Db/db: 90 writes acknowledged", summary=True, workload="db", per_second={int(began): 90})
        yield from (Check("passed", "the schema is kept"), loss)

    workload = type("Workload", (), {"conclude": lambda _, patient: next(exams, ())})()
    exams = iter([exam(True)])
    cluster._scope.checks.workloads.append(workload)

def test_unchecked(cluster):
    with cluster.step("Look around"):
        cluster.report("not checked", "stale reads: the client cannot tell")

def test_in_a_step(cluster):
    with cluster.step("Round 1"):
        Check("failed", "the round").announce(cluster._access.steps)
    assert False

@pytest.mark.search
def test_options(cluster, pytestconfig):
    settings = cluster._scope.settings
    assert (pytestconfig.getoption("flavour"), settings.timeout_scale, settings.seed) == "what it ran with"

def test_skipped(cluster):
    cluster.report("passed", "it is ready at the end")
    pytest.skip("it has no backups")

def test_infrastructure(cluster):
    raise InfrastructureError("The node's disk is full.")

@pytest.mark.flaky(reruns=1)
def test_flake(cluster, request):
    cluster.wait_for("luck", lambda: request.node.execution_count > 1, timeout=0.1)

@pytest.mark.disruptive
def test_green_search(cluster):
    with cluster.another_namespace("trial-1") as other:
        other.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-0"},
                     "spec": {"containers": [{"name": "db", "image": "example.com/db:1"}]}})
        other.wait("Pod", "db-0", bool)
        with other.inject(SlowToUndo()) as fault:
            pass
        open("ended", "w").write(format_time(fault.ended)[11:23])
"""


@pytest.fixture(scope="module")
def night(api, tmp_path_factory):
    if not shutil.which("npm"):
        lacking("Allure's generator needs Node.js")
    folder = tmp_path_factory.mktemp("night")
    (folder / "conftest.py").write_text(WITHOUT_NODES + CONFTEST)
    (folder / "test_suite.py").write_text(SUITE)
    env = os.environ | {"SEATRIAL_HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/no-engine.sock"}

    def run(*words):
        options = {"capture_output": True, "text": True, "timeout": 300}
        return subprocess.run([sys.executable, "-m", *words], cwd=folder, env=env, check=False, **options).stdout

    options = [f"--seatrial-kubeconfig={api.kubeconfig}", "--seatrial-allow-disruption", "--seatrial-timeout-scale=2"]
    options += [
        "--flavour",
        "a b",
        "--db-password",
        "hunter2xyz",
        "test_suite.py",
        "--alluredir",
        "results",
        "-p",
        "no:hypothesispytest",
    ]
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        kube.request("POST", "/api/v1/nodes", node("1.34"))
        try:
            output = run("pytest", *options)
            assert " 4 failed, 3 passed, 1 skipped, 1 rerun " in output, output
            build_page([folder / "results"], page := folder / "report.html", folder / "history.jsonl")
            addresses = {name: f"{page.as_uri()}#{result['id']}" for name, result in on_page(page).items()}
            yield SimpleNamespace(folder=folder, output=output, page=page, run=run, at=addresses)
        finally:
            kube.delete(kinds.NODE, "", "worker")


def status_of(tab, step):
    header = tab.get_by_test_id("test-result-step-header").filter(has_text=step)
    return header.locator("[data-testid^=tree-leaf-status-]").get_attribute("data-testid").rpartition("-")[2]


def test_a_red_test_has_the_command_that_runs_it_again_with_the_runs_options(night, visit):
    assert "Again: pytest test_suite.py::test_loss " in text_once(visit(night.at["test_loss"]), "Again:")
    command = re.search("Again: (.*)", text_once(visit(night.at["test_options"]), "Again:"))[1]
    assert [word for word in ("results", "hunter2xyz") if word in command] == []
    output = night.run(*shlex.split(command))
    assert re.search(r"assert \('a b', 2\.0, '\d{4}-\d\d-\d\d'\) == .* 1 failed in ", output, re.S), output


def test_lost_writes_are_the_operators(night, visit):
    tab = visit(night.at["test_loss"])
    blame = "The operator or its database is to blame: acknowledged writes were not kept."
    assert blame in text_once(tab, "Cause: lost-writes")
    assert attachment(tab, "Diagnosis").inner_text().startswith(blame)
    assert "Cause unknown" not in tab.inner_text("body")
    assert "Operator: lost writes" in text_once(visit(f"{night.page.as_uri()}#categories"), "test_loss")


@pytest.mark.parametrize(
    ("test", "statuses"),
    [
        ("test_loss", {"failed: Db/db lost": "failed", "passed: the schema": "passed"}),
        ("test_flake", {"The attempt before has failed: Gave up": "failed"}),
        ("test_in_a_step", {"Round 1": "failed"}),
        ("test_unchecked", {"not checked: stale reads": "skipped"}),
    ],
)
def test_a_step_has_the_colour_of_its_words(night, visit, test, statuses):
    tab = visit(night.at[test])
    if test == "test_unchecked":
        assert tab.get_by_text("not all checked").first.text_content() == "not all checked"
        tab.get_by_text("Look around").click()
    assert {step: status_of(tab, step) for step in statuses} == statuses


def test_the_checks_are_counted(night, visit):
    assert attachment(visit(night.at["test_loss"]), "Checks").inner_text().splitlines()[0] == (
        "2 check(s): 1 passed, 1 failed, 0 allowed, 0 not checked"
    )
    assert "1 check(s): 0 passed, 0 failed, 0 allowed, 1 not checked" in night.output


def test_the_logs_have_the_lines_from_the_loss_and_say_what_is_left_out(night, visit):
    logs = attachment(visit(night.at["test_loss"]), "Logs").inner_text()
    shown = set(map(int, re.findall(r"commit (\d+) ", logs)))
    assert shown >= {*range(150, 260), *range(850, 900)}
    assert re.search(r"commit (199|200) .*\n.* >>> from here, failed: Db/db lost 3", logs)
    assert sum(map(int, re.findall(r"\[(\d+) lines? left out", logs))) == 900 - len(shown) > 0
    assert f"The recording has {900 - len(shown)} more lines." in logs.splitlines()[0]


def test_the_timeline_is_legible_in_the_dark_theme_and_works_inside_the_report(night, visit):
    tab = visit(night.at["test_loss"], width=700, color_scheme="dark")
    timeline = attachment(tab, "Timeline").frame_locator("iframe[srcdoc]")
    timeline.locator(".live .caption", has_text="lost 3 of 90").click()
    assert re.search(r"commit (199|200|201) ", timeline.locator(".chosen").inner_text())
    before = timeline.locator(".axis .track").bounding_box()["width"]
    timeline.get_by_text("Zoom in", exact=True).click()
    assert timeline.locator(".axis .track").bounding_box()["width"] == pytest.approx(2 * before, abs=2)
    timeline.get_by_role("searchbox").fill("acknowledged")
    assert illegible(timeline.locator("main")) == []
    assert timeline.locator("html").evaluate("(page) => page.scrollHeight - page.clientHeight") <= 1
    reach = "() => { try { return parent.document.title } catch (error) { return error.name } }"
    assert timeline.locator("html").evaluate(reach) == "SecurityError"


def test_a_green_search_shows_its_database_and_a_fault_ends_when_its_messages_say(night, visit):
    timeline = attachment(visit(night.at["test_green_search"]), "Timeline").frame_locator("iframe[srcdoc]")
    pod = timeline.locator(".live .lane", has=timeline.get_by_text("Pod db-0", exact=True))
    assert "Pending, on no node in trial-1" in pod.locator(".bar").first.get_attribute("title")
    ended = (night.folder / "ended").read_text()
    assert f" to {ended} " in timeline.locator(".caption", has_text="Inject SlowToUndo").inner_text()
    assert f"{ended} test trial-1: fault ended: Inject SlowToUndo" in timeline.locator(".journal").text_content()


def test_the_time_adds_up_to_the_tests_duration(night, visit):
    """This test has waited a second for its cluster, and its closing exam has taken another."""
    tab = visit(night.at["test_loss"])
    own, before, _ = attachment(tab, "Where the time went").inner_text().split("\n\n")
    total, *shares = map(float, re.findall(r"([\d.]+) s +(?:THE TEST|\d+%)", own))
    assert total >= 1
    assert total == pytest.approx(on_page(night.page)["test_loss"]["duration"] / 1000, abs=0.06)
    assert total == pytest.approx(sum(shares), abs=0.3)
    assert float(re.search(r"([\d.]+) s +BEFORE IT", before)[1]) >= 1


def test_the_terminal_says_that_a_test_with_passed_checks_was_skipped_or_has_failed(night):
    assert "\ntest_skipped\n  skipped      the test: it has no backups. These checks are only of" in night.output
    assert "\ntest_loss\n  failed       the test: Db/db lost 3 of 90 acknowledged writes\n" in night.output
    assert "\ntest_unchecked\n  not checked  stale reads" in night.output


def test_the_summary_for_a_pull_request_has_the_gravest_first_and_what_was_not_checked(night, seatrial):
    code, text, _ = seatrial("summary", night.folder / "results")
    assert (code, re.findall("^#+ (.*)", text.replace("\\", ""), re.M)) == (
        0,
        [
            "seatrial: 3 failed, 1 broken, 1 flaky, 2 passed, 1 skipped",
            "test_loss (Operator: lost writes)",
            "test_infrastructure (Infrastructure)",
            "test_in_a_step (failed)",
            "test_options (failed)",
            *("Flaky", "Not checked", "Skipped"),
        ],
    )
    expected = [
        "\n    pytest test_suite.py::test_loss ",
        "- stale reads: the client cannot tell\n",
        "- it has no backups",
    ]
    assert [line for line in expected if line not in text] == []
