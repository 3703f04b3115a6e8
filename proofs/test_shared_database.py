"""A shared database is used again for as long as it is whole, and its damage fails the test that did it."""

import itertools
from xml.etree import ElementTree

from proofs.runs import PytestRun


def test_who_shares_and_who_is_blamed(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/shared.py").finished()
    assert {name: status for name, status in run.statuses().items() if status not in ("passed", "skipped")} == {
        "test_damages": "failed"
    }
    assert "does not serve a new client" in run.message("test_damages")
    places = [
        (entry.get("value"), case.get("name").removeprefix("test_"))
        for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
        for entry in case.iterfind(".//property[@name='namespace']")
    ]
    assert [[name for _, name in group] for _, group in itertools.groupby(places, lambda place: place[0])] == [
        ["first", "second", "damages"],
        ["after_the_damage", "leaves_it_in_doubt"],
        ["after_the_doubt", "beside_another"],
        ["after_the_other"],
        ["without_it"],
    ]
