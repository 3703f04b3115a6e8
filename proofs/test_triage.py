"""Ten real runs, and what the person who opens the last one learns."""

import json

from proofs.runs import PytestRun, seatrial
from tests.support.browser import chromium, tabs, text_once


def test_a_flake_a_regression_and_an_infrastructure_failure_are_told_apart(kept, tmp_path):
    history, page = tmp_path / "flakes.sqlite", tmp_path / "report.html"
    for night in range(1, 11):
        run = PytestRun(
            tmp_path / str(night),
            "proofs/inner/nightly.py",
            "-n",
            "2",
            NIGHT=str(night),
            SEATRIAL_BUILD=f"night {night}",
        )
        results = run.finished().folder / "allure-results"
        seatrial("flakes", results, "--history", history)
        seatrial("report", results, "--output", page, "--history", tmp_path / "allure.jsonl")
    print(seatrial("flakes", "--history", history))
    summary = json.loads(seatrial("flakes", "--history", history, "--json"))
    tests = {test["name"].partition("#")[2]: test for test in summary["tests"]}
    verdicts = {name: test["verdict"] for name, test in tests.items()}
    assert verdicts == {
        "test_flake": "flaky",
        "test_regression": "broken",
        "test_registry": "passing",
        "test_steady": "passing",
    }
    assert tests["test_regression"]["since"]["run"] == "night 7"
    assert [(found["run"], found["signature"]) for found in summary["infrastructure"]] == [
        ("night 10", "image.unreachable (Pod)")
    ]

    with chromium() as browser, tabs(browser) as visit:
        shown = text_once(visit(f"{page.as_uri()}#categories"), "test_registry")
    order = [
        "Flaky: passed on a rerun",
        "test_flake",
        "members do not start",
        "test_regression",
        "Infrastructure",
        "test_registry",
    ]
    assert sorted(order, key=shown.index) == order
