"""Keeps the run's order under pytest-xdist, whose workers each hold their next test before it can begin.

Otherwise those tests would come between the ones that have the cluster alone, and each would run by itself too.
"""

import contextlib
from collections.abc import Generator
from pathlib import Path

import pytest

from seatrial.host.locks import locked
from seatrial.plugin.order import claim_of


class RightOfWay:
    """A worker has it while a test of its own that shares the cluster has yet to come in."""

    def __init__(self, file: Path) -> None:
        self._file, self._held = file, contextlib.ExitStack()
        self._next: pytest.Item | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        self._next = nextitem
        self._hold_for(item)
        try:
            return (yield)
        finally:
            self.pass_on()

    def pytest_sessionfinish(self) -> None:
        """A worker that stops early lives on until the others have ended."""
        self._held.close()

    def give_way(self) -> None:
        """Before a test claims the whole cluster."""
        self._held.close()
        with locked(self._file):
            pass

    def pass_on(self) -> None:
        """The worker's test has come in, or has ended."""
        self._hold_for(self._next)

    def _hold_for(self, item: pytest.Item | None) -> None:
        with self._held.pop_all():  # until the new lock is taken, so that there is no gap
            if item and not claim_of(item).is_exclusive:
                self._held.enter_context(locked(self._file, shared=True))
