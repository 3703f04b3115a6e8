"""The order of the tests: those that need the cluster alone go last, and workers begin with the long ones."""

from collections.abc import Callable
from typing import TypeVar

import pytest

from seatrial.plugin.identity import worker_of

Test = TypeVar("Test")

_LONG = ("crash_points", "upgrade", "member_fault")


def is_exclusive(item: pytest.Item) -> bool:
    return any(mark.kwargs.get("alone", True) for mark in item.iter_markers("disruptive"))


def put_in_order(session: pytest.Session, is_ours: Callable[[pytest.Item], bool]) -> None:
    config, items = session.config, session.items
    workers = worker_of(config).of
    is_chosen = config.getoption("failedfirst", False) or config.getoption("newfirst", False)
    may_deal = workers > 1 and not is_chosen and all(map(is_ours, items))
    if may_deal:
        items.sort(key=lambda item: not any(map(item.get_closest_marker, _LONG)))
    items.sort(key=lambda item: is_ours(item) and is_exclusive(item))
    if may_deal:
        items[:] = dealt(items, workers)


def dealt(tests: list[Test], workers: int) -> list[Test]:
    """pytest-xdist hands each worker two neighbours first. This way, the first tests begin side by side."""
    if len(tests) < 2 * workers:  # then it deals them one by one itself
        return tests
    pairs = zip(tests[:workers], reversed(tests[workers : 2 * workers]), strict=True)
    return [test for pair in pairs for test in pair] + tests[2 * workers :]
