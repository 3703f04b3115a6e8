"""Who may disturb the cluster. Ordinary tests share it. Disruptive tests, installs and repairs have it alone."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from seatrial.host.locks import lock, locked
from seatrial.session.turns import Turn


class Lease(contextlib.ExitStack):
    """An exclusive lease begins as a claim: nobody else comes in, but those who are inside may finish.

    So a disruptive test creates its database while the test before it is torn down.
    """

    def __init__(self, folder: Path, on_wait: Callable[[], None] = lambda: None, turn: Turn | None = None) -> None:
        """`turn` extends it to other machines."""
        super().__init__()
        self.is_alone = False
        self._folder, self._on_wait, self._turn = folder, functools.cache(on_wait), turn
        self._gate = self.enter_context(contextlib.ExitStack())

    def take(self, *, exclusive: bool, needs_repair: Callable[[], bool], repair: Callable[[], None]) -> None:
        """Repairs the cluster if needed: a holder that was killed may have left a fault behind."""
        # Hold the gate while waiting for the room. Otherwise new shared holders could keep an exclusive one out.
        self._gate.enter_context(locked(self._folder / "gate.lock", on_wait=self._on_wait))
        self._room = self.enter_context(locked(self._folder / "room.lock", shared=True, on_wait=self._on_wait))
        if self._turn:
            self.enter_context(self._turn).join(exclusive=exclusive)
        if needs_repair():
            self.make_alone()
            repair()
        if not exclusive:
            self.share()
        self._on_wait.cache_clear()  # a later wait, to be alone, is said again

    def make_alone(self) -> None:
        if not self.is_alone:
            lock(self._room, shared=False, on_wait=self._on_wait)
            if self._turn:
                self._turn.make_alone()
            self.is_alone = True

    def share(self) -> None:
        """Let others in, for good."""
        self.is_alone = False
        lock(self._room, shared=True, on_wait=self._on_wait)
        if self._turn:
            self._turn.share()
        self._gate.close()
