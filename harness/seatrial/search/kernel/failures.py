"""Keeps the gist of a failure, so that the search can go on."""

from collections.abc import Sequence
from dataclasses import dataclass

from seatrial.model.errors import OperatorFailure, Wrong
from seatrial.model.outcome import Outcome, Rank, wrongs_in
from seatrial.model.steps import Steps

_MOST_LINES = 8
_NO_ROOM = ("scheduling.", "admission.quota", "storage.no-volume", "storage.provisioning-failed")


class SearchFailure(OperatorFailure):
    cause = "search"


def lacked_room(error: Exception) -> bool:
    return getattr(error, "cause", "").startswith(_NO_ROOM) and Outcome.of(error).rank is Rank.FAILED


def fail_on(problems: Sequence[str], headline: str) -> None:
    if problems:
        raise SearchFailure("\n  ".join([f"{headline}:", *problems]))


@dataclass(frozen=True)
class Failure:
    """An `Outcome` without its error, and so without the frames that this would keep for the rest of a search."""

    lines: tuple[str, ...]
    rank: Rank = Rank.FAILED
    recording: str = ""
    wrongs: tuple[Wrong, ...] = ()
    """Empty if the search found it by itself, and no error stands behind it."""

    @classmethod
    def of(cls, error: Exception, recording: str, steps: Steps) -> "Failure":
        """Raises the error again unless it is the operator's. A verdict may be an hour away, so it is said at once."""
        if not (outcome := Outcome.of(error)).is_the_operators:
            raise error
        lines = outcome.lines
        steps.note(f"It has failed: {' '.join(map(str.strip, lines[:2]))}", progress=True)
        if len(lines) > _MOST_LINES:
            lines = (*lines[: _MOST_LINES - 1], f"  ... and {len(lines) - _MOST_LINES + 1} more lines in failure.txt")
        return cls(lines, outcome.rank, recording, wrongs_in(error))

    def described(self) -> list[str]:
        return [*(f"  {line}" for line in self.lines), f"  recording: {self.recording}"]
