"""Real damage turns each check red with the right first line, and the same steps without it stay green."""

import re
from xml.etree import ElementTree

import pytest

from proofs.runs import IN_PARALLEL, PytestRun

LOST = r"^Postgres/db lost 5 of \d+ acknowledged writes\n  ids: 11-15\n  acknowledged (by db-0 )?(from|at) \d\d:"
RED = {
    "test_deleted[damaged]": LOST,
    "test_hidden[damaged]": r"^Postgres/db hid 10 acknowledged writes from \d+ reads of the primary db-0\n  ids: 1-10",
    "test_altered": r"^Postgres/db holds 1 row with a payload that was never written, on db-0\n  ids: 7\n",
    "test_rejected[damaged]": r"^Postgres/db holds \d+ writes that it rejected\n",
    "test_shown_and_dropped": r"^Postgres/db dropped 1 write that a reader had seen.*\n  ids: 999999999\n",
    "test_timeout": LOST + r".*\n  the test also ended with WaitTimeout",
    "test_skip": LOST + r".*\n  the test also ended with Skipped",
    "test_xfail": LOST,
    "test_rerun": LOST,
    "test_looked_at": LOST,
    "test_after_a_second_block": LOST,
    "test_before_a_deletion": LOST,
    "test_lost_with_no_fault": LOST + r".*\n  without `durable`, only a primary that is hit may lose writes",
    "test_plain_client[damaged]": LOST,
    "test_replica_paused[damaged]": r"^Postgres/db has members with other rows than its primary after 15 s: db-\d\n",
    "test_two_primaries": r"^Postgres/db lost [\s\S]*also: .* took writes on two members at once: db-\d and db-\d",
    "test_operator_ends[damaged]": r"^The operator crashed, and no fault explains it\n  Pod/.*exit code 137",
}
GREEN = [
    *(name.replace("[damaged]", "[sound]") for name in RED if "[damaged]" in name),
    *("test_dealt_with", "test_password_rotated", "test_not_ready_with_two_primaries"),
]


@pytest.fixture(scope="module")
def run(kept, tmp_path_factory):
    return PytestRun(tmp_path_factory.mktemp("checks"), "proofs/inner/damage.py", *IN_PARALLEL).finished()


def lines_in_junit(run, test):
    case = next(
        case for case in ElementTree.parse(run.folder / "junit.xml").iter("testcase") if case.get("name") == test
    )
    return [entry.get("value") for entry in case.iter("property")]


@pytest.mark.parametrize("test", RED)
def test_damage_is_red(run, test):
    assert run.statuses()[test] == "failed"
    assert re.search(RED[test], run.message(test))
    assert re.search(rf"^FAILED \S+::{re.escape(test)}", run.output, re.M)
    assert any(line.startswith("failed: ") for line in lines_in_junit(run, test))


def test_all_the_rest_is_green(run):
    assert {name: status for name, status in run.statuses().items() if name not in RED} == dict.fromkeys(
        GREEN, "passed"
    )


def test_green_says_what_was_checked_everywhere(run):
    test, line = "test_replica_paused[sound]", "3 of 3 members hold the same rows"
    [attached] = [entry for entry in run.results()[test]["attachments"] if entry["name"] == "Checks"]
    assert f"passed: {line}" in (run.folder / "allure-results" / attached["source"]).read_text()
    assert f"passed: {line}" in lines_in_junit(run, test)
    assert f"  passed       {line}" in run.output


def test_what_a_plain_client_file_cannot_support_is_listed(run):
    unchecked = [line for line in lines_in_junit(run, "test_plain_client[sound]") if line.startswith("not checked")]
    assert unchecked == [
        "not checked: altered rows: the client file has no read_payloads()",
        "not checked: two members taking writes at once: the client file has no identify()",
        "not checked: stale reads: the client file has no identify()",
        "not checked: whether the members hold the same rows: the client file has no identify()",
        "not checked: whether the operator names the right primary: the client file has no identify()",
        "not checked: updates, deletes, keys, indexes, roles and other databases: the client has no create_schema()",
    ]


def test_a_finding_is_marked_on_the_timeline(run):
    [page] = run.folder.glob("runs/*/TestRows.test_hidden-damaged/timeline.html")
    assert re.search(r"Findings of checks[\s\S]*hid 10 acknowledged writes", page.read_text())
