"""Finds a short sequence that still fails."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def shrink(
    items: Sequence[Item], fails: Callable[[list[Item]], bool], has_time: Callable[[], bool]
) -> Iterator[list[Item]]:
    """Yields ever shorter sequences that failed. Unless time ran out, no single item of the last can be left out.

    Each try takes minutes, so large parts are left out first, and nothing is tried twice.
    """
    kept, size = list(range(len(items))), len(items) // 2
    tried: set[tuple[int, ...]] = {()}
    while size:
        for start in range(0, len(kept), size):
            rest = kept[:start] + kept[start + size :]
            if tuple(rest) in tried:
                continue
            if not has_time():
                return
            tried.add(tuple(rest))
            if fails(shorter := [items[place] for place in rest]):
                kept, size = rest, min(size, len(rest) // 2)
                yield shorter
                break
        else:
            size //= 2
