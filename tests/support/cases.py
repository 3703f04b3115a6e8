"""The diagnosis cases; tests/cases/README.md gives their format."""

from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).parents[1] / "cases"
CASES = {path.stem: path for path in sorted(FOLDER.rglob("*.yaml"))}
SHARED = Path(__file__).parents[3] / "shared" / "cases"
needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="other people's files lie in ../shared, which this checkout lacks"
)


def load(name):
    return yaml.safe_load(CASES[name].read_text())


def dump_of(name):
    return CASES[name].parent / "dumps" / f"{name}.tar.gz"


def assert_right(case, findings):
    """`findings` as `seatrial explain --json` prints them."""
    if not case["culprit"]:
        assert findings == []
        return
    assert findings, "no finding"
    first = findings[0]
    named = f"{first['object']['kind']}/{first['object']['name']}"
    assert any(named == it or (it.endswith("-") and named.startswith(it)) for it in case["culprit"]), first
    text = " ".join([first["summary"], *first["evidence"]]).lower()
    assert [word for word in case["mentions"] if str(word).lower() not in text] == [], first
