"""seatrial in somebody's project: beside its fixtures, its order of tests and its folders."""

import json
import re

import pytest

from seatrial.model import kinds
from tests.support.api_server import WITHOUT_NODES

THEIRS = """
import pytest

@pytest.fixture
def cluster(): return {"theirs": True}

@pytest.fixture(name="database")
def _their_database(): return {"theirs": True}
"""
NO_CLUSTER = """
import pytest, types

@pytest.fixture
def _seatrial_sandbox():
    def database():
        pytest.skip("got ours")
    return types.SimpleNamespace(database=database, cluster="ours", make_alone=lambda: None)
"""
SUITE = """
from seatrial import *

class TestInherited(Essentials):
    profile = Sample()

    def test_force_upgrade(self, database):
        super().test_force_upgrade(database)

class TestAssigned:
    profile = Sample()
    test_force_upgrade = Lifecycle.test_force_upgrade
    test_second_database = Lifecycle.test_second_database
"""


@pytest.fixture
def run(pytester):
    return lambda *arguments: pytester.runpytest_subprocess("-p", "no:hypothesispytest", *arguments)


def test_the_fixtures_of_another_plugin_win(pytester, run, home):
    pytester.makepyfile(theirs=THEIRS, test_it="def test_it(cluster, database): assert cluster == database")
    run("-p", "theirs").assert_outcomes(passed=1)
    assert not (home / "state").exists()


@pytest.mark.parametrize("place", ["conftest", "plugin"])
def test_the_shipped_scenarios_run_beside_a_projects_own_fixtures(pytester, run, place):
    own = """
    def test_own(self, database, cluster, seatrial_cluster):
        assert (database, cluster, seatrial_cluster) == ({"theirs": True}, {"theirs": True}, "ours")

@pytest.fixture(autouse=True)
def uses_theirs(database):
    assert database["theirs"]
"""
    pytester.makepyfile(theirs=THEIRS, test_it=NO_CLUSTER + SUITE + own)
    if place == "conftest":
        pytester.makeconftest(THEIRS)
    result = run("-rs", "--no-fold-skipped", *(["-p", "theirs"] if place == "plugin" else []))
    result.assert_outcomes(skipped=6, passed=1)
    assert result.stdout.str().count("got ours") == 6


@pytest.mark.parametrize("ours", ["database", "seatrial_database"])
def test_a_fixture_that_wraps_ours_is_still_used(pytester, run, ours):
    pytester.makeconftest(f"import pytest\n@pytest.fixture\ndef database({ours}): pytest.skip('wrapped')")
    pytester.makepyfile(NO_CLUSTER + SUITE)
    assert run("-rs", "--no-fold-skipped").stdout.str().count("wrapped\n") == 6


def test_a_disruptive_test_that_failed_last_time_still_runs_last(pytester, run):
    pytester.makepyfile(
        NO_CLUSTER + "@pytest.mark.disruptive\ndef test_a(cluster): assert 0\ndef test_b(cluster): pass"
    )
    run().assert_outcomes(passed=1, failed=1)
    run("--ff", "-v").stdout.fnmatch_lines(["*test_b PASSED*", "*test_a FAILED*"])


@pytest.mark.parametrize(("base", "warnings"), [("Essentials", 1), ("Lifecycle", 0)])
def test_operations_that_nothing_runs_are_reported(pytester, run, base, warnings):
    pytester.makepyfile(
        f"from seatrial import *\nclass TestIt({base}):\n profile = Sample()\n operations = {{'a': id}}"
    )
    assert run("--collect-only").stdout.str().count("TestIt.operations is not used") == warnings


def test_reports_that_cannot_be_written_are_one_line_before_any_cluster(pytester, run, home):
    pytester.makepyfile("def test_it(cluster): pass")
    result = run("--seatrial-reports=/proc/reports")  # not even root may write there
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert re.fullmatch(r"ERROR: Cannot write recordings to /proc/reports/runs: .*", result.stderr.str().strip())
    assert not list(home.glob("state/clusters/*"))


def test_what_went_wrong_around_a_test_is_said(pytester, run, api, kube, request):
    kube.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "lone"}})
    request.addfinalizer(lambda: kube.delete(kinds.NODE, "", "lone"))
    pytester.makeconftest(WITHOUT_NODES)
    pytester.makepyfile(
        """
        def test_full_disk(cluster):
            (cluster._access.recorder.folder / "ledger.txt").symlink_to("/dev/full")
            cluster._access.steps.attach("ledger.txt", "1")

        def test_refused(cluster):
            cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "Not_A_Name"}})
        """
    )
    result = run(f"--seatrial-kubeconfig={api.kubeconfig}", "--seatrial-reports=my reports", "--alluredir=results")
    result.assert_outcomes(passed=1, failed=1)
    results = [json.loads(file.read_text()) for file in pytester.path.glob("results/*-result.json")]
    said = result.stdout.str() + "".join(each.get("statusDetails", {}).get("message", "") for each in results)
    expected = [
        r"The recording in .*test_full_disk is incomplete: .*No space left",
        r"Everything: my reports/runs/.*test_refused/",
        r"Again: pytest .*::test_refused .*'--seatrial-reports=my reports'",
        "Cause: usage",
    ]
    assert [pattern for pattern in expected if not re.search(pattern, said)] == []
