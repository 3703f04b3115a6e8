"""Runs several trials at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def side_by_side(calls: Sequence[Callable[[], T]], interrupt: Callable[[], None]) -> list[T]:
    """All of them end before an error of one is raised. Ctrl-C reaches this thread alone, so it calls `interrupt`."""
    if len(calls) == 1:
        return [calls[0]()]
    pool = ThreadPoolExecutor(len(calls), "seatrial trial")
    ends = [pool.submit(call) for call in calls]
    try:
        pool.shutdown()
    except BaseException:
        interrupt()
        raise
    return [end.result() for end in ends]
