"""The diagnosis that is printed under a failure."""

from types import SimpleNamespace

import pytest

from seatrial import BrokenPromise, Depth, Finding, LostWrites, OperatorFailure, Ref
from seatrial.diagnose.screen import first_screen
from seatrial.model.errors import DamagedData
from seatrial.observe.wait.evidence import Evidence
from seatrial.plugin.outcomes import _screen_under, _suspects
from seatrial.plugin.verdicts import Line, condensed, tally
from tests.support.operated import Operated

BLAME = "The operator or its database is to blame: "


def screen_under(error, status, folder):
    world = Operated(status)
    snapshot, findings = world.snapshot(), world.findings()
    evidence = Evidence(snapshot, findings, first_screen(snapshot, findings, "shop"), folder, "shop")
    return _screen_under(error("it failed"), evidence)


@pytest.mark.parametrize(("error", "lead"), [(LostWrites, "At the end of the test:"), (BrokenPromise, "Likely cause:")])
def test_a_late_trouble_is_not_called_the_cause_of_a_loss(error, lead, tmp_path):
    blame, rest = screen_under(error, {"phase": "Failed", "message": "archiving fails"}, tmp_path).split("\n", 1)
    assert blame.startswith(BLAME)
    assert f"\n{lead} the operator reports trouble" in f"\n{rest}"


@pytest.mark.parametrize(
    ("error", "deed"),
    [
        (LostWrites, "acknowledged writes were not kept."),
        (DamagedData, "the data is not what was written."),
        (BrokenPromise, "a promise was not kept."),
    ],
)
def test_a_failed_check_on_a_healthy_cluster_has_no_unknown_cause(error, deed, tmp_path):
    screen = screen_under(error, {"phase": "Running"}, tmp_path)
    assert (screen.splitlines()[0], "Cause unknown" in screen) == (BLAME + deed, False)


def test_a_search_counts_its_listed_checks_and_says_how_many_more_there_were():
    exams = [[Line("passed", f"kept {n}"), Line("not checked", "TLS"), Line("", f"counts {n}", True)] for n in range(9)]
    lines = [line for exam in exams for line in exam]
    assert tally(lines, condensed(lines)).text == (
        "2 check(s): 1 passed, 0 failed, 0 allowed, 1 not checked; "
        "16 more are not listed, which repeat these or passed earlier"
    )


def test_one_repeated_check_is_counted_in_the_singular():
    lines = [Line("passed", "it held")] * 2
    assert "; 1 more is not listed, which repeats one of these" in tally(lines, condensed(lines)).text


def test_a_searchs_verdict_gets_no_other_cause_from_the_diagnosis():
    noise = Finding(cause="member.alarm", object=Ref("Pod", "", "db-0"), summary="it logs", depth=Depth.ROOT)
    error, evidence = OperatorFailure("it differs"), SimpleNamespace(findings=[noise])
    assert "it logs" in _suspects(error, evidence)[0]
    error.recordings = ("changed-1",)
    assert _suspects(error, evidence) == []
