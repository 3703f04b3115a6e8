"""How the checks of a test show in its outcome and in the terminal."""

import itertools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import pytest

from seatrial.model.outcome import Outcome

_COLOURS = {"passed": "green", "failed": "red", "allowed": "yellow", "not checked": "yellow"}
_MOST_WORKLOADS = 3
_DAMAGE = pytest.StashKey[pytest.TestReport]()


def outcome_of(call: pytest.CallInfo[None]) -> Outcome:
    return Outcome.of(call.excinfo.value if call.excinfo else None)


class DamageStands:
    """No xfail and no rerun hides a failed check of the data."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        options, is_damage = item.config.option, outcome_of(call).is_damage
        asked, options.runxfail = options.runxfail, options.runxfail or is_damage
        try:
            report = yield
        finally:
            options.runxfail = asked
        if is_damage:
            report.outcome, item.stash[_DAMAGE] = "failed", report
            getattr(item, "_terminal_errors", {})["seatrial"] = True  # where pytest-rerunfailures looks
        elif call.when == "call" and not report.failed and (earlier := item.stash.get(_DAMAGE, None)):
            report.outcome, report.longrepr = "failed", earlier.longrepr  # another plugin has run it again
            vars(report).pop("wasxfail", None)
        return report


class Line(NamedTuple):
    """One of a test's summary."""

    status: str
    """A check's, the test's own, or empty."""
    text: str
    ends_an_exam: bool = False

    def __str__(self) -> str:
        return f"{self.status}: {self.text}" if self.status else self.text


def condensed(lines: Sequence[Line]) -> list[Line]:
    """A search repeats its workload dozens of times. Of all but the last, only what did not pass is kept, once."""
    ends = [place for place, line in enumerate(lines) if line.ends_an_exam]
    if len(ends) <= _MOST_WORKLOADS:
        return [line for line, _ in itertools.groupby(lines)]
    earlier, last = lines[: ends[-2] + 1], lines[ends[-2] + 1 :]
    return list(
        dict.fromkeys([*(line for line in earlier if line.status != "passed" and not line.ends_an_exam), *last])
    )


def tally(lines: Sequence[Line], listed: Sequence[Line]) -> Line:
    """Says that the list is whole, or how much a search has repeated."""
    counts = Counter(line.status for line in listed if line.status)
    text = f"{counts.total()} check(s): " + ", ".join(f"{counts[status]} {status}" for status in _COLOURS)
    repeats = sum(bool(line.status) for line in lines) - counts.total()
    more = "is not listed, which repeats one of" if repeats == 1 else "are not listed, which repeat"
    return Line("", f"{text}; {repeats} more {more} these or passed earlier" if repeats else text)


def ending_of(report: pytest.TestReport) -> Line | None:
    """Unless this phase has passed. Passed checks alone would read as a passed test."""
    if report.passed:
        return None
    if not report.failed and not report.skipped:  # as pytest-rerunfailures marks it
        return Line("rerun", "this attempt has failed")
    if hasattr(report, "wasxfail"):
        return Line("xfailed", f"the test has failed as expected: {report.wasxfail}".removesuffix(": "))
    if report.skipped:
        reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""
        return Line("skipped", f"the test: {reason}. These checks are only of what it did before that")
    headline = getattr(report, "seatrial_gist", report.longreprtext.splitlines())[:1]
    return Line("failed", ": ".join(["the test" if report.when == "call" else f"its {report.when}", *headline]))


def summary_lines(test: str, lines: Sequence[Line]) -> Iterator[tuple[str, dict[str, bool]]]:
    """Each with its colour, as pytest's terminal takes it."""
    yield test, {"bold": True}
    for status, text, _ in lines:
        yield f"  {status:12} {text}", {_COLOURS.get(status, "yellow"): True} if status else {}
