"""`seatrial flakes` tells which results are one run, and which run came first."""

import json
import os
import subprocess
import sys

import pytest

from tests.report.test_flakes import write_result, write_runs
from tests.report.test_junit import write


@pytest.fixture
def judged(seatrial):
    def run(*arguments):
        tests = json.loads(seatrial("flakes", *arguments, "--json")[1])["tests"]
        return {test["name"].partition("#")[2]: (test["verdict"], test["failures"], test["runs"]) for test in tests}

    return run


def undated(file, failed, took=1, name="it"):
    case = f'<testcase name="{name}" time="{took}">{"<failure/>" * failed}</testcase>'
    return write(file, f'<testsuite name="e2e">{case}</testsuite>')


@pytest.mark.parametrize("place", ["night-{}.xml", "{}/junit.xml"])
@pytest.mark.parametrize("differ", [True, False], ids=["durations", "same-bytes"])
def test_nights_without_times_go_by_their_numbers(place, differ, judged, tmp_path):
    folder = tmp_path / "nights"
    folder.mkdir()
    files = [undated(folder / place.format(night), night >= 10, night * differ) for night in range(12, 0, -1)]
    assert judged(folder) == judged(*sorted(files)) == {"it": ("broken", 3, 12)}
    for _ in range(2):
        assert judged(folder, "--history", tmp_path / "history") == {"it": ("broken", 3, 12)}


def test_other_names_go_as_they_were_named_or_written(judged, seatrial, tmp_path):
    files = [undated(tmp_path / f"{day}.xml", n > 1, n) for n, day in enumerate(["tue", "wed", "thu", "fri"])]
    assert judged(*files) == {"it": ("broken", 2, 4)}
    for number, file in enumerate(files):
        os.utime(file, (0, 1e9 + number * 86400))
    assert judged(tmp_path) == {"it": ("broken", 2, 4)}
    assert "these runs have no times" in seatrial("flakes", tmp_path)[2]


def test_a_run_without_times_follows_those_in_the_history(judged, tmp_path):
    write(tmp_path / "a.xml", '<testsuite name="e2e" timestamp="2026-01-01T00:00:00"><testcase name="it"/></testsuite>')
    judged(tmp_path / "a.xml", "--history", tmp_path / "history")
    assert judged(undated(tmp_path / "b.xml", True), "--history", tmp_path / "history") == {"it": ("new", 1, 2)}


@pytest.mark.parametrize("is_named", [True, False])
def test_a_folder_that_is_never_emptied(is_named, judged, tmp_path):
    folder = tmp_path / "results"
    for night in range(5):
        write_result(folder, night, "it", "passed" if night else "failed")
        if not night:
            write_result(folder, night, "removed", "failed")
        if is_named:
            (folder / "executor.json").write_text(json.dumps({"buildOrder": night}))
        nightly = judged(folder, "--history", tmp_path / "history")
    assert nightly == judged(folder) == {"it": ("flaky", 1, 5), "removed": ("new", 1, 1)}


def test_a_stale_report_beside_one_that_is_overwritten(judged, tmp_path):
    undated(tmp_path / "results/a.xml", True, name="stale")
    for night in range(3):
        undated(tmp_path / "results/b.xml", night > 0, night)
        nightly = judged(tmp_path / "results", "--history", tmp_path / "history")
    assert nightly == {"stale": ("new", 1, 1), "it": ("broken", 2, 3)}


def test_what_pytest_writes_of_reruns_and_of_runs_into_one_folder(judged, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import os, pytest\ntries = []\n"
        "def test_once(): assert os.environ['NIGHT'] != '1'\n"
        "@pytest.mark.flaky(reruns=1)\ndef test_rerun():\n    tries.append(1)\n    assert tries[1:]\n"
    )
    options = ["--alluredir=results", "--junitxml=junit.xml", "-o", "junit_suite_name=own", "-p", "no:hypothesispytest"]
    for night in "12":
        subprocess.run(
            [sys.executable, "-m", "pytest", *options],
            cwd=tmp_path,
            env=os.environ | {"NIGHT": night},
            check=False,
            capture_output=True,
        )
    assert judged(tmp_path / "results") == {"test_once": ("flaky", 1, 2), "test_rerun": ("flaky", 2, 2)}
    assert judged(tmp_path / "junit.xml") == {"test_once": ("passing", 0, 1), "test_rerun": ("flaky", 1, 1)}


@pytest.mark.parametrize("zeroed", [1, 10, 40, 200, 3000, 4096, 9000, 20_000])
def test_a_history_with_a_zeroed_tail_is_refused_and_left_alone(zeroed, seatrial, tmp_path):
    history = tmp_path / "history"
    *earlier, last = write_runs(tmp_path, **{f"test-{number}": "PFPP" for number in range(40)})
    seatrial("flakes", *earlier, "--history", history)
    whole = history.read_bytes()
    history.write_bytes(damaged := whole[:-zeroed] + bytes(zeroed))
    code, output, errors = seatrial("flakes", last, "--history", history)
    assert (code, output, "is damaged" in errors) == (2, "", True)
    assert history.read_bytes() == damaged
