"""Checks a database in the middle of a search, and keeps the gist of a failure so that the search can go on."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seatrial.handles.database import Database
from seatrial.model.errors import DamagedData, LostWrites, OperatorFailure
from seatrial.model.outcome import Outcome, Rank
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
    """An `Outcome` without its error, and so without the frames that this would keep for the rest of a search."""

    lines: tuple[str, ...]
    rank: Rank = Rank.FAILED
    recording: str = ""

    @classmethod
    def of(cls, error: Exception, recording: str, steps: Steps) -> "Failure":
        """Raises the error again unless it is the operator's. A verdict may be an hour away, so it is said at once."""
        if not (outcome := Outcome.of(error)).is_the_operators:
            raise error
        lines = outcome.lines
        steps.note(f"It has failed: {' '.join(map(str.strip, lines[:2]))}")
        if len(lines) > _MOST_LINES:
            lines = (*lines[: _MOST_LINES - 1], f"  ... and {len(lines) - _MOST_LINES + 1} more lines in failure.txt")
        return cls(lines, outcome.rank, recording)

    def described(self) -> list[str]:
        return [*(f"  {line}" for line in self.lines), f"  recording: {self.recording}"]


def search_failure(
    lines: list[str], failures: Sequence[Failure], *, role: str, kind: type[OperatorFailure] = SearchFailure
) -> OperatorFailure:
    """As grave as the gravest of them."""
    rank = max(failure.rank for failure in failures)
    error = {Rank.LOST: LostWrites, Rank.DAMAGED: DamagedData}.get(rank, kind)("\n".join(lines))
    error.role, error.recordings = role, tuple(failure.recording for failure in failures)
    return error
