"""Decides which changes are tried together, and how a batch that fails is split."""

import random
from collections.abc import Callable, Sequence

from seatrial.search.changes.values import Change
from seatrial.search.kernel.failures import Failure

Batch = Sequence[Change]
MOST_TOGETHER = 8
_ALONE = ("login", "switched off")
"""There are few of them, and their failures cost most: a lock-out, or a database that does not start."""


def in_order(changes: Sequence[Change], times_tried: Callable[[Change], int], seed: str) -> list[Change]:
    """The least tried first. Among those, the sorts that are tried alone lead. Then one value of every field."""
    chance, seen, keys = random.Random(seed), dict[str, int](), {}
    for change in sorted(changes, key=times_tried):
        seen[change.field.name] = seen.get(change.field.name, 0) + 1
        keys[change] = times_tried(change), change.sort not in _ALONE, seen[change.field.name], chance.random()
    return sorted(changes, key=keys.__getitem__)


def next_batch(waiting: Sequence[Change], is_accepted: Callable[[Batch], bool]) -> list[Change]:
    """The first one, with the next that are of its sort, are of other fields, and are accepted beside it.

    A restart makes a member forget what it had got wrong. So what restarts pods is kept from the other settings.
    """
    batch = [waiting[0]]
    for change in waiting[1:]:
        if len(batch) == MOST_TOGETHER or batch[0].sort in _ALONE:
            break
        is_new = all(change.field is not other.field for other in batch)
        if change.sort == batch[0].sort and is_new and is_accepted([*batch, change]):
            batch.append(change)
    return batch


def halves(batch: Batch, failure: Failure) -> tuple[Batch, Batch]:
    """Those that the failure points to go first, apart from the rest."""
    likeness = {change: change.likeness_to("\n".join(failure.lines)) for change in batch}
    first = [change for change in batch if likeness[change] == max(likeness.values())]
    if len(first) == len(batch):
        first = list(batch[: len(batch) // 2])
    return first, [change for change in batch if change not in first]
