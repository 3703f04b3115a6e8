"""Plays a failed schedule again, to learn whether it fails again and which of its steps it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from seatrial.search.failures import Failure
from seatrial.search.faults.schedule import Schedule, keeping, rounds_of
from seatrial.search.shrinking import shrink


@dataclass
class Reproduction:
    """It is up to date after every try, so an error in a later one loses nothing."""

    schedule: Schedule
    """The shortest that has failed."""
    failure: Failure
    replay: Callable[[Schedule], Failure | None]
    came_again: bool = False
    tries: int = 0

    def confirm(self) -> None:
        """Its last round alone is the quickest to try, and is often enough."""
        whole, last = self.schedule, rounds_of(self.schedule)[-1]
        if not self._fails(last) and len(last) < len(whole):
            self._fails(whole)

    def shrink(self, has_time: Callable[[], bool]) -> None:
        whole = self.schedule
        for _ in shrink(range(len(whole)), lambda places: self._fails(keeping(whole, places)), has_time):
            pass

    def _fails(self, schedule: Schedule) -> bool:
        """A loss of writes is not shrunk into some lesser failure."""
        found = self.replay(schedule)
        self.tries += 1
        if not found or found.rank < self.failure.rank:
            return False
        self.schedule, self.came_again = schedule, True
        if found.rank > self.failure.rank:
            self.failure = found
        return True
