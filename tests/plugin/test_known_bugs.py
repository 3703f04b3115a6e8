"""A profile's known bugs, in whole pytest runs on a real API server."""

import json
import re

import pytest

from seatrial import KnownBug, LostWrites, Sample, UsageError, WaitTimeout
from seatrial.model.errors import DamagedData, InfrastructureError, Wrong
from seatrial.model.known_bugs import KnownBugs
from seatrial.model.outcome import Outcome, Rank, wrongs_in
from seatrial.model.settings import Settings
from seatrial.report.summary import as_markdown
from seatrial.session.profiles import configured
from tests.support.whole_runs import PROFILE

SUITE = """
from seatrial.handles.cluster import scope_of
from seatrial.model.checks import Check
from types import SimpleNamespace

LOSS = dict(cause="lost-writes", says="Kill", damages_data=True, reason="a late fence")
profile = Mine(known_bugs=[
    KnownBug(**LOSS, test="test_loss", expires="2999-01-01"),
    KnownBug(**LOSS, test="test_expired", expires="2020-01-01"),
    KnownBug(cause="broken-promise", says="slow", reason="two elections", expires="2999-01-01"),
])

def examined(cluster, *checks):
    waiting = list(checks)
    conclude = lambda patient: [waiting.pop(0) for _ in list(waiting)]
    scope_of(cluster).checks.workloads.append(SimpleNamespace(conclude=conclude))

def loss(fault):
    return Check("failed", "db lost 9 writes", (f"fault began: {fault}",), error=LostWrites)

@pytest.mark.parametrize("case", ["alone", "with_known", "with_new", "with_assert", "elsewhere"])
def test_loss(cluster, case):
    beside = {"with_known": [Check("failed", "slow")], "with_new": [Check("failed", "two primaries")]}
    examined(cluster, loss("Drain" if case == "elsewhere" else "Kill"), *beside.get(case, []))
    assert case != "with_assert"

def test_expired(cluster): examined(cluster, loss("Kill"))
def test_unlisted(cluster): examined(cluster, loss("Kill"))
def test_slow(cluster): cluster.report("failed", "slow")
def test_healthy(cluster): pass
"""
ACCEPTED = "Known bug that DAMAGES DATA, accepted until 2999-01-01 (a late fence): db lost 9 writes"
FUTURE = {"reason": "why", "expires": "2999-01-01"}


def test_only_what_is_listed_is_accepted_and_all_is_said(pytester, on_api_server):
    pytester.makepyfile(test_it=PROFILE + SUITE)
    result = on_api_server("-v", "--junitxml=junit.xml", "--alluredir=results")
    result.assert_outcomes(passed=1, xfailed=3, failed=5)
    junit = (pytester.path / "junit.xml").read_text()
    excused = re.findall(r'name="([^"]+)" time="[^"]+">(?:<properties>.*?</properties>)?<skipped', junit)
    assert excused == ["test_loss[alone]", "test_loss[with_known]", "test_slow"]
    assert f'type="pytest.xfail" message="{ACCEPTED}"' in junit
    assert "expired on 2020-01-01, so it fails again" in junit
    said = result.stdout.str().partition("= known bugs =")[2]
    for line in (
        f"test_loss[alone]\n  {ACCEPTED}\n",
        f'test_loss[with_new]\n  {ACCEPTED}\n  Not a known bug (cause="broken-promise"): two primaries\n',
        "Not a known bug: AssertionError",
        "test_expired\n  Known bug that DAMAGES DATA, expired on 2020-01-01, so it fails again",
        'test_unlisted\n  Not a known bug (cause="lost-writes", damages_data=True): db lost 9 writes',
    ):
        assert line in said
    results = [json.loads(file.read_text()) for file in pytester.path.glob("results/*-result.json")]
    tagged = {each["name"]: each for each in results if {"name": "tag", "value": "known bug"} in each["labels"]}
    assert {name: each["status"] for name, each in tagged.items()} == dict.fromkeys(excused, "failed")
    assert ACCEPTED in tagged["test_loss[alone]"]["statusDetails"]["message"]
    assert "Known bug that DAMAGES DATA" in as_markdown([pytester.path / "results"])


def test_a_run_with_only_known_bugs_succeeds_without_a_rerun(pytester, on_api_server):
    pytester.makepyfile(test_it=PROFILE + SUITE)
    result = on_api_server("-k", "alone or test_slow", "--reruns=1")
    assert (result.ret, result.parseoutcomes()) == (0, {"xfailed": 2, "deselected": 7})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"cause": "lost-writes"}, "accepts lost writes. If you mean that, add damages_data=True"),
        ({"cause": "lost-writes", "damages_data": True, "says": "Kill"}, "so it must be narrow"),
        ({"cause": "lost-writes", "damages_data": True, "says": "Kill", "test": "test_*"}, "so it must be narrow"),
        ({"cause": "lost-writes", "damages_data": True, "test": "test_it"}, "so it must be narrow"),
        ({"cause": "timeout"}, "many different bugs share"),
        ({"cause": "infrastructure"}, "no bug of the operator"),
        ({"cause": "service.*"}, "cause must be one cause id"),
        ({"cause": "a", "expires": "2030-02-30"}, "expires must be a date"),
        ({"cause": "a", "reason": " "}, "reason must be some words"),
    ],
)
def test_a_vague_entry_is_refused(fields, said):
    with pytest.raises(UsageError, match=rf"known_bugs\[0\].*{re.escape(said)}"):
        configured(Sample(known_bugs=[KnownBug(**FUTURE | fields)]), Settings())


def test_an_entry_for_a_promise_does_not_cover_damage():
    known = KnownBugs([KnownBug(cause="broken-promise", says="db", **FUTURE)], "test_it")
    assert known.accept([Wrong("broken-promise", "db is slow")])
    assert not known.accept(wrongs_in(DamagedData("db holds a row twice")))


def test_a_loss_counts_behind_an_error_that_was_reworded():
    plain, reworded = KeyError("refused"), WaitTimeout("refused")
    plain.__context__, reworded.__context__, reworded.__suppress_context__ = LostWrites("lost"), plain, True
    assert [wrong.cause for wrong in wrongs_in(reworded)] == ["timeout", "lost-writes"]


def test_a_loss_counts_among_the_errors_of_several_teardowns():
    group = ExceptionGroup("errors during test teardown", [KeyError("a"), LostWrites("lost")])
    assert (Outcome.of(group).rank, [wrong.cause for wrong in wrongs_in(group)]) == (Rank.LOST, ["", "lost-writes"])


@pytest.mark.parametrize(("first", "cause"), [(WaitTimeout("late"), "timeout"), (InfrastructureError("down"), "")])
def test_a_failure_whose_place_another_took_still_counts(first, cause):
    last = LostWrites("lost")
    last.__context__ = first
    assert [wrong.cause for wrong in wrongs_in(last)] == ["lost-writes", cause]
