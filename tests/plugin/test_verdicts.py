"""Nothing hides a failed check of the data: no rerun, no xfail, no quarantine and no later error."""

import pytest

from seatrial.model.errors import BrokenPromise, DamagedData, Inconclusive, LostWrites, Unsupported, WaitTimeout
from seatrial.model.outcome import Outcome, Rank, gravest
from seatrial.plugin.verdicts import Line, condensed

IN_ORDER = [None, Unsupported("a"), Inconclusive("b"), WaitTimeout("c"), DamagedData("d"), LostWrites("e")]
SUITE = """
import pytest
from seatrial.model import errors

attempts = []

def damage():
    attempts.append(1)
    if len(attempts) == 1:
        raise errors.{error}("it is damaged")

@pytest.fixture
def clean_up():
    yield
    {in_teardown}

{mark}
def test_it(clean_up):
    {body}
"""
CONFTEST = """
from seatrial.plugin.verdicts import DamageStands

def pytest_configure(config):
    config.pluginmanager.register(DamageStands())
"""
ANOTHER_RERUN_PLUGIN = """
from _pytest.runner import runtestprotocol

def pytest_runtest_protocol(item, nextitem):
    runtestprotocol(item, nextitem=nextitem, log=False)
    runtestprotocol(item, nextitem=nextitem)
    return True
"""
ENDINGS = {
    "raised": {"body": "damage()"},
    "in teardown": {"in_teardown": "damage()"},
    "behind an error": {"body": "try: damage()\n    finally: assert len(attempts) > 1"},
    "behind a skip": {"body": "try: damage()\n    finally: pytest.skip('never mind')"},
}


def test_the_order_of_precedence():
    assert [Outcome.of(error).rank for error in IN_ORDER] == list(Rank)
    endings = pytest.skip.Exception("a"), pytest.xfail.Exception("b"), pytest.fail.Exception("c"), KeyError("d")
    assert [Outcome.of(error).rank for error in endings] == [Rank.SKIPPED, Rank.SKIPPED, Rank.FAILED, Rank.BROKEN]
    assert gravest(*map(Outcome.of, [WaitTimeout("first"), BrokenPromise("second"), None])).headline == "first"


def run(pytester, hider, error, ending):
    parts = {"body": "pass", "in_teardown": "pass", "mark": "@pytest.mark.xfail" * (hider == "xfail")}
    pytester.makepyfile(SUITE.format(error=error, **parts | ENDINGS[ending]))
    pytester.makeconftest(CONFTEST + ANOTHER_RERUN_PLUGIN * (hider == "another plugin"))
    pytester.makefile(".yaml", known="flaky: [{test: test_it, reason: known, expires: 2999-01-01}]")
    options = {"rerun": ["--reruns=1"], "quarantine": ["--seatrial-quarantine=known.yaml"]}.get(hider, [])
    return pytester.runpytest_inprocess("-p", "no:hypothesispytest", *options)


HIDERS = ["rerun", "xfail", "quarantine", "another plugin"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("error", ["LostWrites", "DamagedData"])
@pytest.mark.parametrize("hider", HIDERS)
def test_damage_stays_red(pytester, hider, error, ending):
    result = run(pytester, hider, error, ending)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert "rerun" not in result.parseoutcomes()


@pytest.mark.parametrize("hider", HIDERS)
def test_a_lesser_failure_may_be_excused(pytester, hider):
    assert run(pytester, hider, "WaitTimeout", "raised").ret == pytest.ExitCode.OK


def test_a_search_that_writes_nothing_says_each_result_once():
    crash, tally = Line("passed", "the operator did not crash"), Line("passed", "survived 7 of 7 crash points")
    assert condensed([crash] * 9 + [tally]) == [crash, tally]


def test_a_search_keeps_its_last_exam_and_what_did_not_pass():
    exams = [[Line("passed", f"kept {n}"), Line("not checked", "TLS"), Line("", f"counts {n}", True)] for n in range(9)]
    lines = condensed([line for exam in exams for line in exam])
    assert list(map(str, lines)) == ["not checked: TLS", "passed: kept 8", "counts 8"]
