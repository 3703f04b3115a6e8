"""Keeps one sandbox open for neighbouring tests of a class or module that use `shared_database`."""

import contextlib
from collections.abc import Callable, Iterator

import pytest

from seatrial.session.sandbox import Sandbox


def shares(item: pytest.Item) -> bool:
    return "seatrial_shared_database" in getattr(item, "fixturenames", ())


class Sharing:
    def __init__(self) -> None:
        self._kept: tuple[Sandbox, object] | None = None
        """With the class or module that it is for."""
        self._open = contextlib.ExitStack()
        self._next: pytest.Item | None = None

    @property
    def is_keeping(self) -> bool:
        return bool(self._kept)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> None:
        self._next = nextitem

    def sandbox_for(self, item: pytest.Item, new: Callable[[], Sandbox]) -> Sandbox:
        if self._kept and shares(item) and self._kept[1] is item.parent and self._kept[0].can_serve_another_test():
            return self._kept[0]
        self._close()  # first, since two leases of one process would wait for each other
        return new()

    @contextlib.contextmanager
    def running(self, item: pytest.Item, sandbox: Sandbox) -> Iterator[None]:
        if not self._kept:
            self._open.enter_context(sandbox.running())
        self._kept = self._next = None
        with self._open.pop_all() as held:
            yield
            following, group = self._next, item.parent
            is_wanted = following and shares(following) and following.parent is group
            if group and is_wanted and sandbox.can_serve_another_test():
                self._kept, self._open = (sandbox, group), held.pop_all()
                group.addfinalizer(self._close)

    def _close(self) -> None:
        self._kept = None
        self._open.close()
