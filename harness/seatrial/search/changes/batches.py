"""Decides which changes are tried together, and splits a batch that fails."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from seatrial.search.changes.values import Change
from seatrial.search.failures import Failure
from seatrial.search.shrinking import shrink

Batch = Sequence[Change]
Status = Literal["passed", "failed", "unusable"]
"""Unusable: no database can be created with it, or it cannot be taken back. That is no bug."""

MOST_TOGETHER = 8


@dataclass(frozen=True, eq=False)
class Result:
    batch: Batch
    status: Status
    failure: Failure | None = None
    """Unless it passed."""
    inert: Batch = ()
    """Those that altered nothing."""
    came_again: bool | None = None
    """None if it was not tried again."""


def in_order(changes: Sequence[Change], times_tried: Callable[[Change], int], seed: str) -> list[Change]:
    """The least tried first. Among those, logins lead, for a lock-out costs most. Then one value of every field."""
    chance, seen, keys = random.Random(seed), dict[str, int](), {}
    for change in sorted(changes, key=times_tried):
        seen[change.field.name] = seen.get(change.field.name, 0) + 1
        keys[change] = times_tried(change), change.sort != "login", seen[change.field.name], chance.random()
    return sorted(changes, key=keys.__getitem__)


def next_batch(waiting: Sequence[Change], is_accepted: Callable[[Batch], bool]) -> list[Change]:
    """The first one, with the next that are of its sort, are of other fields, and are accepted beside it.

    A restart makes a member forget what it had got wrong. So what restarts pods is kept from the other settings, and a
    login is tried alone.
    """
    batch = [waiting[0]]
    for change in waiting[1:]:
        if len(batch) == MOST_TOGETHER or batch[0].sort == "login":
            break
        is_new = all(change.field is not other.field for other in batch)
        if change.sort == batch[0].sort and is_new and is_accepted([*batch, change]):
            batch.append(change)
    return batch


class Splitter:
    def __init__(self, attempt: Callable[[Batch], Result], has_time: Callable[[], bool]) -> None:
        self.results: list[Result] = []
        """A failure stays here until a smaller one explains it, so an error in a later try loses nothing."""
        self._attempt, self._has_time = attempt, has_time

    def sort_out(self, batch: Batch, *, has_failed: bool = False) -> None:
        result = self._attempt(batch)
        if has_failed and result.status == "failed":
            result = replace(result, came_again=True)
        place = len(self.results)
        self.results.append(result)
        if not result.failure:
            return
        parts = _halves(batch, result.failure) if len(batch) > 1 else ()
        for part in parts:
            if self._has_time():
                self.sort_out(part, has_failed=result.status == "failed")
        below = self.results[place + 1 :]
        failures = [part.failure for part in below if part.failure and part.status == "failed"]
        is_explained = any(failure.rank >= result.failure.rank for failure in failures)
        if is_explained or (below and result.status == "unusable"):
            del self.results[place]
        elif result.status == "failed" and (parts or not result.came_again) and self._has_time():
            self._try_again(place)

    def _try_again(self, place: int) -> None:
        """No part fails by itself. So it takes several of them together, or luck."""
        first = self.results[place]

        def fails(batch: Batch) -> bool:
            again = self._attempt(batch)
            if again.status != "failed":
                return False
            graver = max(filter(None, [again.failure, first.failure]), key=lambda failure: failure.rank)
            self.results[place] = replace(again, came_again=True, failure=graver)
            return True

        if fails(first.batch):
            for _ in shrink(first.batch, fails, self._has_time):
                pass
        else:
            self.results[place] = replace(first, came_again=False)


def _halves(batch: Batch, failure: Failure) -> tuple[Batch, Batch]:
    """Those that the failure points to go first, apart from the rest."""
    likeness = {change: change.likeness_to("\n".join(failure.lines)) for change in batch}
    first = [change for change in batch if likeness[change] == max(likeness.values())]
    if len(first) == len(batch):
        first = list(batch[: len(batch) // 2])
    return first, [change for change in batch if change not in first]
