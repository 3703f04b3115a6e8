"""The plugin, through whole pytest runs. None of them has an engine, so none can make a cluster."""

import json

import pytest

from seatrial import Lifecycle, WaitTimeout
from tests.support import whole_runs
from tests.support.needs import ROOT

USES_CLUSTER = "def test_it(cluster): pass"
PROFILE = f"""{whole_runs.PROFILE}
    size = 1

from pathlib import Path

profile = Mine()

def test_it(database): pass
"""


@pytest.fixture
def run(pytester):
    return lambda *arguments: pytester.runpytest_subprocess(
        "-p", "no:hypothesispytest", "-p", "no:cacheprovider", *arguments
    )


@pytest.fixture
def run_here(pytester):
    return lambda *arguments: pytester.runpytest_inprocess("-p", "no:cacheprovider", *arguments)


def test_it_is_inert_in_an_unrelated_run(pytester, run, home):
    pytester.makepyfile(
        """
        import signal, sys, threading, pytest

        @pytest.fixture
        def database():
            return "my own"

        def test_it(database):
            assert database == "my own"
            assert not {"kubernetes", "pykube", "docker", "pydantic", "seatrial.plugin.session"} & set(sys.modules)
            assert threading.active_count() == 1
            assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        """
    )
    run("-p", "no:rerunfailures").assert_outcomes(passed=1)  # that plugin has a thread of its own
    assert not (home / "state").exists()
    assert not (pytester.path / "reports").exists()


def test_it_is_inert_in_an_unrelated_parallel_run(pytester, run, home):
    pytester.makeconftest("import sys\ndef pytest_unconfigure():\n    print('LOADED', 'kubernetes' in sys.modules)")
    pytester.makepyfile("def test_it(): pass")
    result = run("-n", "1")
    result.assert_outcomes(passed=1)
    assert "LOADED False" in result.outlines
    assert not (home / "state").exists()


def test_collecting_provisions_nothing_and_puts_disruptive_tests_last(pytester, run, home):
    pytester.makepyfile("from seatrial import *\nclass TestIt(Lifecycle):\n    profile = Sample()")
    every, disruptive = (
        [line for line in run("--collect-only", "-q", "--strict-markers", *options).outlines if "::" in line]
        for options in ([], ["-m", "disruptive"])
    )
    assert every[0].endswith("test_create")
    assert every[-len(disruptive) :] == disruptive
    assert not (home / "state").exists()


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_cluster_that_cannot_come_up_is_one_error(pytester, run, home, workers):
    pytester.makepyfile("import pytest\n@pytest.mark.parametrize('n', range(30))\ndef test_it(cluster, n): pass")
    result = run("-n", workers, "--alluredir=results")
    assert (result.ret, result.parseoutcomes()["errors"]) in ((1, 1), (2, 1))
    result.stdout.fnmatch_lines(["*Docker could not be reached at unix://*Start that engine*"])
    result.stdout.no_fnmatch_line("*Traceback*")
    result.stdout.no_fnmatch_line("*harness/seatrial*")
    statuses = [json.loads(file.read_text()) for file in pytester.path.glob("results/*-result.json")]
    [broken] = [status for status in statuses if status["status"] != "skipped"]
    assert (broken["status"], broken["statusDetails"]["message"].splitlines()[-1]) == (
        "broken",
        "Cause: infrastructure",
    )
    assert not list(home.glob("state/*/*/*.json"))


def test_a_rerun_does_not_turn_that_error_green(pytester, run):
    pytester.makepyfile(USES_CLUSTER)
    assert run("--reruns=1").ret != 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--seatrial-timeout-scale=fast"], "--seatrial-timeout-scale takes a number above 0, not 'fast'"),
        (["--seatrial-cluster=knid"], "takes kind, gke, existing or a definition's path"),
        (["--seatrial-cluster=existing"], "An existing cluster must be named"),
        (["--seatrial-kubeconfig=absent"], "Cannot read *absent: No such file"),
        (["--seatrial-cluster=gke"], "set SEATRIAL_GKE_PROJECT"),
        (["--seatrial-kubernetes=1.2"], "can be 1.32, *but not '1.2'"),
        (["--seatrial-set=sise=2"], "write NAME=VALUE. Mine has: *size"),
        (["--seatrial-set=size=big"], "size is a number"),
        (["--seatrial-set=promises.durable=maybe"], "is true or false"),
        (["--seatrial-source=absent"], "there is no *absent"),
        (["--seatrial-source=crds=."], "installs no part 'crds'. Its parts: operator"),
        (["--seatrial-versions=1,1"], "one or two different strings"),
        (["--seatrial-image=a b"], "'a b' is not an image name"),
    ],
)
def test_a_wrong_option_ends_the_run_before_any_cluster(pytester, run_here, home, options, said):
    pytester.makepyfile(PROFILE)
    result = run_here(*options)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"ERROR: *{said}*"])
    assert not list(home.glob("state/clusters/*"))


@pytest.mark.parametrize(
    ("wrong", "right", "said"),
    [
        ('versions = "12"', 'versions = ("1",)', ":4: Mine.versions must be one or two different strings"),
        ("def labels(", "def member_labels(", ":4: Mine needs a method member_labels()"),
        ('"name": "fixed"', '"name": spec.name', ":12: Mine.resource() must set metadata.name to spec.name"),
        ('"kind": "Gadget"', '"kind": "Widget"', "must return exactly one Widget of example.com/v1"),
        ("spec.nmae", "spec.name", ":13: Mine.resource() raised AttributeError"),
        ("spec.image", "spec.name", "the profile needs image = "),
        ('"mongo"', '"mysql"', 'protocol must be "postgres", "mysql", "redis", "etcd", "mongodb", or a Path'),
        ("return Installed()", "return [Installed()]", "must be a list, each item Helm"),
        ("return [Manifests(Path('absent.yaml'))]", "return [Installed()]", "names absent.yaml, which does not exist"),
        ("profil = Mine()", "profile = Mine()", "has no profile. Set `profile = MyOperator()`"),
    ],
)
def test_a_mistake_in_a_profile_is_named_with_its_place(pytester, run_here, wrong, right, said):
    pytester.makepyfile(PROFILE.replace(right, wrong))
    result = run_here()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert said in result.stderr.str()


def test_a_wrong_option_under_xdist_is_one_error(pytester, run):
    pytester.makepyfile(PROFILE + "\ndef test_more(database): pass")
    result = run("-n", "2", "--seatrial-set=sise=2")
    assert result.parseoutcomes()["errors"] == 1
    result.stdout.fnmatch_lines(["*write NAME=VALUE*"])


def test_options_work_from_the_ini_file_with_paths_relative_to_it(pytester, run_here, monkeypatch):
    pytester.makeini("[pytest]\nseatrial_cluster = clusters/mine.yaml\nseatrial_keep = true")
    pytester.mkdir("clusters").joinpath("mine.yaml").write_text(
        "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: [{rol: worker}]"
    )
    pytester.mkdir("deeper").joinpath("test_it.py").write_text(USES_CLUSTER)
    monkeypatch.chdir(pytester.path / "deeper")
    run_here().stderr.fnmatch_lines(["*clusters/mine.yaml: nodes[[]0[]].rol: no such key*"])
    run_here("--seatrial-cluster=other").stderr.fnmatch_lines(["*There is no file *deeper/other*"])


def test_disrupting_an_existing_cluster_needs_a_flag(pytester, run, api):
    pytester.makepyfile("import pytest\n@pytest.mark.disruptive\n" + USES_CLUSTER)
    before = api.kubeconfig.read_bytes()
    result = run(f"--seatrial-kubeconfig={api.kubeconfig}", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*needs --seatrial-allow-disruption*"])
    assert api.kubeconfig.read_bytes() == before


QUARANTINED = """
import pytest
from seatrial.model.errors import LostWrites

@pytest.mark.parametrize("n", [1])
def test_known(n): assert False
def test_expired(): assert False
def test_loses(): raise LostWrites("gone")
def test_expected_skip(): pytest.skip("no such thing")
def test_other_skip(): pytest.skip("surprise")
"""


def test_quarantine_and_strict_skips(pytester, run):
    pytester.makepyfile(QUARANTINED)
    entries = [{"test": name, "reason": "a race", "expires": "2999-01-01"} for name in ("test_known", "test_lo*")]
    entries.append({"test": "test_expired", "reason": "a race", "expires": "2001-01-01"})
    pytester.makefile(
        ".yaml", quarantine=json.dumps({"flaky": entries, "skips": [{"test": "test_expected_skip", "reason": "r"}]})
    )
    result = run("--seatrial-quarantine=quarantine.yaml", "--seatrial-strict-skips", "-rfx", "--alluredir=results")
    result.assert_outcomes(xfailed=1, skipped=1, failed=3)
    result.stdout.fnmatch_lines_random(
        [
            "XFAIL*test_known*quarantined until 2999-01-01: a race",
            "*quarantine of test_expired ended*",
            "*Nobody expected this skip*surprise",
        ]
    )
    results = [json.loads(file.read_text()) for file in pytester.path.glob("results/*-result.json")]
    assert {found["name"]: found["status"] for found in results}["test_known[1]"] == "failed"


def test_a_quarantine_entry_needs_a_reason_and_a_date(pytester, run_here):
    pytester.makefile(".yaml", quarantine="flaky:\n- {test: test_a, expires: 01/02/2027}")
    result = run_here("--seatrial-quarantine=quarantine.yaml")
    result.stderr.fnmatch_lines(["*flaky[[]0[]].reason: Field required*", "*expires: write the date as YYYY-MM-DD*"])


@pytest.mark.parametrize("variant", ["", "kind 1.33"])
def test_a_name_from_flakes_quarantines_just_that_test(pytester, run, seatrial, capfd, monkeypatch, variant):
    monkeypatch.setenv("SEATRIAL_VARIANT", variant)
    pytester.mkdir("e2e").joinpath("test_it.py").write_text(
        "import pytest\n@pytest.fixture\ndef _seatrial_sandbox(): pass\nclass TestIt:\n"
        "  @pytest.mark.parametrize('how, n', [('cut', 1), ('hang', 2)])\n"
        "  def test_a(self, _seatrial_sandbox, how, n): 1 / 0"
    )
    run("--alluredir=results").assert_outcomes(failed=2)
    capfd.readouterr()
    name = json.loads(seatrial("flakes", "results", "--json")[1])["tests"][0]["name"]
    pytester.makefile(".yaml", quarantine=f"flaky:\n- test: {name}\n  reason: r\n  expires: 2999-01-01")
    run("--seatrial-quarantine=quarantine.yaml").assert_outcomes(failed=1, xfailed=1)


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_quarantine_entry_that_matches_no_test_is_reported(pytester, run, workers):
    pytester.makepyfile("def test_a(): pass\ndef test_left_out(): pass")
    entries = [{"test": name, "reason": "r", "expires": "2999-01-01"} for name in ("test_left_out", "test_renamed")]
    pytester.makefile(".yaml", quarantine=json.dumps({"flaky": entries}))
    result = run("--seatrial-quarantine=quarantine.yaml", "-k", "not left_out", "-n", workers)
    assert [line for line in result.outlines if "quarantine list" in line] == [
        "The quarantine list names test_renamed, which matches no collected test."
    ]


@pytest.mark.parametrize(
    ("setup", "cause", "outcome"),
    [
        ("pass", "kubeblocks.stuck-on-old-version", "xfailed"),
        ("pass", "timeout", "failed"),
        ("pass", "", "failed"),
        ("raise WaitTimeout('the operator to be ready')", "", "errors"),
    ],
)
def test_the_kubeblocks_suite_expects_only_its_known_timeout(pytester, run_here, monkeypatch, setup, cause, outcome):
    def scenario(self, database):
        if cause:
            raise type("Timeout", (WaitTimeout,), {"cause": cause})

    monkeypatch.setattr(Lifecycle, "test_force_upgrade", scenario)
    fixture = (
        f"\n@pytest.fixture\ndef seatrial_database(): {setup}\n@pytest.fixture\ndef database(seatrial_database): pass"
    )
    pytester.makepyfile(test_it=(ROOT / "suites/test_kubeblocks.py").read_text() + fixture)
    run_here("test_it.py::TestKubeBlocks::test_force_upgrade").assert_outcomes(**{outcome: 1})
