"""Checks a database in the middle of a search, and keeps the gist of a failure so that the search can go on."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from seatrial.api.database import Database
from seatrial.model.errors import LostWrites, OperatorFailure, loss_behind
from seatrial.model.steps import Steps

_WRITERS = 2
"""Fewer than a scenario's, since the whole table is read again at every check."""
_MOST_LINES = 8


class SearchFailure(OperatorFailure):
    cause = "search"


@contextlib.contextmanager
def under_the_workload(db: Database) -> Iterator[None]:
    """Write and read during the block, and then run every check that the end of a test runs."""
    checks = db._scope.checks
    of_operator = checks.of_operator
    with checks.afterwards(), db.writing(writers=_WRITERS):
        yield
    checks.of_operator = of_operator  # a test's end runs it only once


@dataclass(frozen=True)
class Failure:
    lines: tuple[str, ...]
    lost_writes: bool = False
    recording: str = ""

    @classmethod
    def of(cls, error: Exception, recording: str, steps: Steps) -> "Failure":
        """Raises the error again unless it is the operator's. A verdict may be an hour away, so it is said at once."""
        loss = loss_behind(error)
        if not loss and not isinstance(error, OperatorFailure):
            raise error
        lines = gist_of(loss or error)
        steps.note(f"It has failed: {' '.join(map(str.strip, lines[:2]))}")
        if len(lines) > _MOST_LINES:
            lines = (*lines[: _MOST_LINES - 1], f"  ... and {len(lines) - _MOST_LINES + 1} more lines in failure.txt")
        return cls(lines, loss is not None, recording)

    def described(self) -> list[str]:
        return [*(f"  {line}" for line in self.lines), f"  recording: {self.recording}"]


def gist_of(error: BaseException) -> tuple[str, ...]:
    """Its headline and its likely cause."""
    return tuple("\n".join(str(error).split("\n\n")[:2]).splitlines()) or (type(error).__name__,)


def search_failure(lines: list[str], *, role: str, lost_writes: bool) -> OperatorFailure:
    """A loss has its own category in the report, and no quarantine excuses it."""
    error = (LostWrites if lost_writes else SearchFailure)("\n".join(lines))
    error.role = role
    return error
