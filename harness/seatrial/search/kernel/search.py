"""What a search tells the kernel. A trial is a sequence of steps: changes, faults, or disturbed writes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from seatrial.model.checks import Check
from seatrial.model.errors import OperatorFailure, Wrong
from seatrial.model.outcome import Rank
from seatrial.search.kernel.failures import Failure, SearchFailure

Step = TypeVar("Step")
Status = Literal["passed", "failed", "unusable", "missed"]
"""An unusable trial is no fair test of the operator. A missed one did not take effect this time."""


@dataclass(frozen=True, eq=False)
class Result(Generic[Step]):
    trial: Sequence[Step]
    status: Status
    failure: Failure | None = None
    """Why it failed, or is unusable."""
    came_again: bool | None = None
    """None if it was not tried again."""
    shrunk_from: int = 0
    """How many steps it had, if shrinking has ended."""


class Search(ABC, Generic[Step]):
    nothing_checked: str
    """Why it is inconclusive if no trial has passed or failed."""
    error: ClassVar[type[OperatorFailure]] = SearchFailure
    at_once = 1
    """How many trials are played side by side, each in a thread."""
    always_shrinks: ClassVar[bool] = False
    """Even without --seatrial-shrink."""
    is_endless: ClassVar[bool] = False
    """It draws from no list of steps, and so ends with its first finding that is no known bug."""

    @abstractmethod
    def prepared(self) -> AbstractContextManager[Sequence[Step]]:
        """Set up for the whole search. Gives the steps to try, in the order that it prefers."""

    @abstractmethod
    def replayed(self) -> list[Sequence[Step]]:
        """The trials that an option asks for, if any."""

    @abstractmethod
    def draw(self, waiting: Sequence[Step]) -> Sequence[Step]:
        """The next trial."""

    @abstractmethod
    def play(self, trial: Sequence[Step]) -> Result[Step]:
        """Trouble that is not the operator's is raised. Steps that the result leaves out wait for another trial."""

    def interrupt(self) -> None:
        """End the trials that other threads are playing."""
        return

    def confirms(self, trial: Sequence[Step]) -> bool:
        """Whether a failure of it is played again, and narrowed down."""
        return True

    def suspects(self, trial: Sequence[Step], failure: Failure) -> Sequence[Sequence[Step]]:
        """Parts of a failed trial that may fail by themselves, the likeliest first."""
        return ()

    def keeping(self, trial: Sequence[Step], places: Iterable[int]) -> Sequence[Step]:
        return [trial[place] for place in places]

    @abstractmethod
    def checks(self, results: Sequence[Result[Step]], *, was_stopped: bool) -> Iterable[Check]:
        """What was tried, and what was not."""

    @abstractmethod
    def headline(self, findings: Sequence[Result[Step]]) -> tuple[str, str]:
        """The failure's first line, and its role, by which reports group it."""

    @abstractmethod
    def describe(self, trial: Sequence[Step]) -> list[str]: ...

    def blamed(self, trial: Sequence[Step]) -> list[str]:
        """The lines of its description that say what was being tried when it failed."""
        return self.describe(trial)

    def wrongs_of(self, result: Result[Step]) -> list[Wrong]:
        if result.status != "failed" or not (failure := result.failure):
            return []
        own = Wrong(self.error.cause, "\n".join(failure.lines), failure.rank >= Rank.DAMAGED)
        return [wrong.during("\n".join(self.blamed(result.trial))) for wrong in failure.wrongs or [own]]

    @abstractmethod
    def replay_option(self, trial: Sequence[Step]) -> str: ...

    def advice(self, finding: Result[Step]) -> list[str]:
        """Lines to end a finding with."""
        return []
