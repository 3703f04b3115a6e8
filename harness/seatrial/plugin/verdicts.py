"""How the checks of a test show in its outcome and in the terminal."""

import itertools
from collections.abc import Generator, Iterator, Sequence

import pytest

from seatrial.model.checks import split_status
from seatrial.model.errors import LostWrites

_COLOURS = {"passed": "green", "failed": "red", "allowed": "yellow", "not checked": "yellow"}
_MOST_WORKLOADS = 3


class LossOutranksXfail:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        options = item.config.option
        asked = options.runxfail
        options.runxfail = asked or bool(call.excinfo and call.excinfo.errisinstance(LostWrites))
        try:
            return (yield)
        finally:
            options.runxfail = asked


def condensed(lines: Sequence[str]) -> list[str]:
    """A search repeats its workload dozens of times. Of all but the last, only what did not pass is kept, once."""
    workloads = [place for place, line in enumerate(lines) if " writes acknowledged, " in line]
    if len(workloads) <= _MOST_WORKLOADS:
        return [line for line, _ in itertools.groupby(lines)]
    routine = {place for place, line in enumerate(lines) if split_status(line)[0] == "passed"} | set(workloads)
    return list(dict.fromkeys(line for at, line in enumerate(lines) if at >= workloads[-1] or at not in routine))


def summary_lines(test: str, lines: Sequence[str]) -> Iterator[tuple[str, dict[str, bool]]]:
    """Each with its colour, as pytest's terminal takes it."""
    yield test, {"bold": True}
    for line in lines:
        status, text = split_status(line)
        yield f"  {status:12} {text}", {_COLOURS[status]: True} if status else {}
