import json
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.flakes.history import open_history
from seatrial.flakes.results import read_runs
from seatrial.flakes.signatures import signature_of
from seatrial.flakes.verdicts import wilson_interval

# P passed, F failed, R passed on a rerun, I the infrastructure failed, S skipped, - absent
ATTEMPTS = {"P": ["passed"], "F": ["failed"], "R": ["failed", "passed"], "I": ["broken"], "S": ["skipped"], "-": []}


def write_result(folder, number, name, status, attempt=0, **more):
    folder.mkdir(parents=True, exist_ok=True)
    message = (
        "no engine\n\nCause: infrastructure" if status == "broken" else f"Pod/db-{number} at 10.0.0.{number} is down"
    )
    result = {"uuid": str(uuid.uuid4()), "name": name, "fullName": f"suite#{name}", "status": status}
    result |= {"start": 1_700_000_000_000 + number * 86_400_000 + attempt, "statusDetails": {"message": message}} | more
    (folder / f"{result['uuid']}-result.json").write_text(json.dumps(result))


def write_runs(root, **tests):
    folders = [root / f"run-{number + 1}" for number in range(len(next(iter(tests.values()))))]
    for number, folder in enumerate(folders):
        for name, outcomes in tests.items():
            for attempt, status in enumerate(ATTEMPTS[outcomes[number]]):
                write_result(folder, number, name, status, attempt)
        folder.mkdir(exist_ok=True)
        (folder / "environment.properties").write_text(f"commit=c0ffee{number + 1}\n")
    return folders


@pytest.fixture
def flakes(seatrial):
    def run(*arguments):
        code, output, _ = seatrial("flakes", *arguments, "--json")
        assert code == 0
        return json.loads(output)

    return run


@pytest.mark.parametrize(
    ("outcomes", "verdict", "since"),
    [
        ("PPPP", "passing", None),
        ("PPIP", "passing", None),
        ("PPPI", "passing", None),
        ("PPPF", "new", 4),
        ("---F", "new", 4),
        ("PPFF", "broken", 3),
        ("FFFF", "broken", 1),
        ("PFSIF", "broken", 2),
        ("PFPPPPPPFFF", "broken", 9),
        ("PFFP", "fixed", 4),
        ("PF" + "P" * 20, "fixed", 3),
        ("PFPP", "flaky", 2),
        ("PFPF", "flaky", 2),
        ("FPFPFF", "flaky", 1),
        ("PFFPPFP", "flaky", 2),
        ("PPPR", "flaky", 4),
        ("PRRR", "flaky", 2),
    ],
)
def test_verdicts(outcomes, verdict, since, flakes, tmp_path):
    folders = write_runs(tmp_path, it=outcomes, other="P" * len(outcomes))
    [test] = [test for test in flakes(*reversed(folders))["tests"] if test["name"] == "suite#it"]
    assert (test["verdict"], test["since"]) == (verdict, since and {"run": f"run-{since}", "commit": f"c0ffee{since}"})


def test_failures_that_differ_in_names_and_addresses_are_one_signature(flakes, tmp_path):
    summary = flakes(*write_runs(tmp_path, it="FPFPI"))
    assert [(s["signature"], s["failures"]) for s in summary["tests"][0]["signatures"]] == [
        ("Pod/<name> at <address> is down", 2)
    ]
    assert summary["infrastructure"] == [{"run": "run-5", "signature": "infrastructure", "tests": ["suite#it"]}]


def test_an_exception_in_another_suite_is_a_failure_and_not_the_infrastructure():
    assert signature_of("broken", "KeyError: 'x'", "") == ("KeyError: 'x'", False)


def test_reading_a_run_twice_changes_nothing_even_after_it_has_moved(flakes, tmp_path):
    history = tmp_path / "history.sqlite"
    folders = write_runs(tmp_path, it="PFP")
    first = flakes(*folders, "--history", history)
    stored = history.read_bytes()
    assert flakes(folders[1].rename(tmp_path / "moved"), folders[0], "--history", history) == first
    assert flakes("--history", history) == first
    assert history.read_bytes() == stored


def test_a_test_that_never_ran_to_its_end_is_not_called_passing(flakes, tmp_path):
    summary = flakes(*write_runs(tmp_path, it="IS", other="PP"))
    assert ([test["name"] for test in summary["tests"]], summary["not_judged"]) == (["suite#other"], ["suite#it"])


def test_shards_may_add_to_one_new_history_at_once(flakes, tmp_path):
    runs = [read_runs(folder, print)[0] for folder in write_runs(tmp_path, it="PFPFPP", other="PPPPPP")]
    together = threading.Barrier(len(runs), timeout=30)

    def add(run):
        together.wait()
        with open_history(tmp_path / "history") as history:
            together.wait()  # each has seen the history empty
            history.add(run)

    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(add, runs))
    summary = flakes("--history", tmp_path / "history")
    assert [(test["failures"], test["runs"]) for test in summary["tests"]] == [(2, 6), (0, 6)]


@pytest.mark.parametrize("escape", ["\x1b", "\ufffd", "#x1B"])
def test_a_signature_has_no_colour_codes_and_no_password(escape):
    message = f"{escape}[1m{escape}[38;5;9mrefused{escape}[0m password=hunter"
    assert signature_of("failed", message, "") == ("refused password=[redacted]", False)


def test_shards_of_a_build_are_one_run(flakes, tmp_path):
    for build in (9, 10):
        for shard in "ab":
            write_result(tmp_path / f"{build}{shard}", -build, shard, "passed")
            (tmp_path / f"{build}{shard}/executor.json").write_text(
                json.dumps({"buildOrder": build, "buildName": f"{build}{shard}"})
            )
    assert [run["run"] for run in flakes(*sorted(tmp_path.iterdir()))["runs"]] == ["9a", "10a"]


def test_one_folder_may_hold_shards_or_whole_runs(flakes, tmp_path):
    for shard in "ab":
        write_result(tmp_path / "shards" / shard, 1, shard, "passed")
    (tmp_path / "runs").mkdir()
    write_runs(tmp_path / "runs", it="PPF")
    assert len(flakes(tmp_path / "shards")["runs"]) == 1
    assert flakes(tmp_path / "runs")["tests"][0]["verdict"] == "new"


def test_parameters_tell_tests_apart_unless_excluded(flakes, tmp_path):
    for number in range(2):
        for size, status in (("1", "passed"), ("2", "failed")):
            parameters = [
                {"name": "size", "value": size},
                {"name": "namespace", "value": str(number), "excluded": True},
            ]
            write_result(
                tmp_path / str(number), number, f"it[{size}]", status, fullName="suite#it", parameters=parameters
            )
    assert [(t["name"], t["verdict"]) for t in flakes(*tmp_path.iterdir())["tests"]] == [
        ("suite#it[2]", "broken"),
        ("suite#it[1]", "passing"),
    ]


def test_a_truncated_file_is_named_and_skipped(seatrial, tmp_path):
    [folder] = write_runs(tmp_path, it="P")
    (folder / "cut-result.json").write_text('{"name": "x", "sta')
    code, output, errors = seatrial("flakes", folder)
    assert (code, output, "cut-result.json" in errors) == (0, "1 run(s), 1 test(s): 1 passing\n", True)


def test_a_wait_that_creeps_toward_its_timeout(flakes, tmp_path):
    for number, seconds in enumerate([20, 22, 30, 55, 62, 70]):
        steps = [
            {
                "name": name,
                "status": "passed",
                "start": 1,
                "stop": 1 + took * 1000,
                "parameters": [{"name": "timeout", "value": "100.0"}],
            }
            for name, took in (("creeps", seconds), ("steady", 55))
        ]
        write_result(tmp_path / str(number), number, "it", "passed", steps=[{"name": "outer", "steps": steps}])
    assert flakes(*tmp_path.iterdir())["creeping_waits"] == [
        {"test": "suite#it", "title": "creeps", "before": 22, "now": 62, "timeout": 100}
    ]


def test_a_message_stays_text_in_markdown(seatrial, tmp_path):
    write_result(tmp_path, 1, "it", "failed", statusDetails={"message": "a | b <img src=x> [c](http://d)"})
    assert r"a \| b \<img src=x\> \[c\](http:\/\/d)" in seatrial("flakes", tmp_path, "--markdown")[1]


def test_a_history_that_is_not_ours_or_is_newer_is_left_alone(seatrial, tmp_path):
    [folder] = write_runs(tmp_path, it="P")
    (tmp_path / "notes").write_text("not a database, and longer than its header would be" * 9)
    assert seatrial("flakes", folder, "--history", tmp_path / "notes")[0] == 2
    seatrial("flakes", folder, "--history", tmp_path / "newer")
    database = sqlite3.connect(tmp_path / "newer")
    database.execute("pragma user_version = 99")
    database.close()
    assert "Upgrade seatrial" in seatrial("flakes", folder, "--history", tmp_path / "newer")[2]


@given(runs=st.integers(1, 500), share=st.floats(0, 1))
def test_the_interval_holds_the_rate(runs, share):
    low, high = wilson_interval(failures := int(runs * share), runs)
    assert 0 <= low <= failures / runs + 1e-9 <= high + 2e-9 <= 1 + 2e-9


def test_the_interval_is_wilsons():
    assert wilson_interval(2, 10) == pytest.approx((0.0567, 0.5098), abs=1e-4)


def test_repeat_measures_a_rate(seatrial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_it.py").write_text(
        "import os\ndef test_it():\n    assert os.environ['SEATRIAL_BUILD'] != 'repeat 2'"
    )
    code, output, _ = seatrial("repeat", 3, "test_it.py", "-p", "no:hypothesispytest")
    assert code == 1
    assert "failed in 1 of 3 runs: 33% (95% interval 6% to 79%)" in output


@pytest.mark.parametrize(("options", "folder"), [([], "from-ini"), (["--seatrial-reports", "given"], "given")])
def test_repeat_writes_where_the_reports_go(seatrial, tmp_path, monkeypatch, options, folder):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nseatrial_reports = from-ini")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    assert seatrial("repeat", 1, "test_it.py", *options)[0] == 0
    assert [path.parent.name for path in tmp_path.glob("*/repeats")] == [folder]


def test_a_failure_is_not_taken_for_a_skip_because_of_its_spelling(seatrial, tmp_path):
    write_result(tmp_path, 1, "loud", "FAILED")
    write_result(tmp_path, 1, "odd", "error")
    (tmp_path / "environment.properties").write_text('commit="c0ffee"\n')
    _, output, errors = seatrial("flakes", tmp_path)
    assert "1 test(s): 1 new" in output
    assert "(commit c0ffee)" in output
    assert errors.count("not an Allure result") == 1


def test_a_shard_or_a_committer_is_not_the_commit(flakes, tmp_path):
    write_result(tmp_path, 1, "it", "passed")
    (tmp_path / "environment.properties").write_text("shard=2\ngit.committer=ann\nGIT_SHA=c0ffee\n")
    assert [run["commit"] for run in flakes(tmp_path)["runs"]] == ["c0ffee"]


@pytest.mark.parametrize(("first", "ending"), [(20, "takes 50 s of 60 s, up from 20 s"), (58, "takes 50 s of 60 s")])
def test_only_a_wait_that_has_grown_is_said_to_be_up(first, ending, seatrial, tmp_path):
    for number, seconds in enumerate([first, 50, 50]):
        wait = {"name": "Wait", "status": "passed", "start": 1, "stop": 1 + 1000 * seconds}
        wait["parameters"] = [{"name": "timeout", "value": "60"}]
        write_result(tmp_path / f"run-{number}", number, "it", "passed", steps=[wait])
    assert seatrial("flakes", tmp_path)[1].rstrip().endswith(ending)
