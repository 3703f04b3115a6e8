"""Who may disturb the cluster. Ordinary tests share it. Disruptive tests, installs and repairs have it alone."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from seatrial.host.locks import lock, locked


@contextlib.contextmanager
def lease(
    folder: Path,
    *,
    exclusive: bool,
    needs_repair: Callable[[], bool],
    repair: Callable[[], None],
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Take the lease, and repair the cluster if needed: a holder that was killed may have left a fault behind."""
    with contextlib.ExitStack() as held:
        # Hold the gate while waiting for the room. Otherwise new shared holders could keep an exclusive one out.
        with locked(folder / "gate.lock", on_wait=on_wait):
            room = held.enter_context(locked(folder / "room.lock", shared=not exclusive, on_wait=on_wait))
            if needs_repair():
                lock(room, shared=False, on_wait=on_wait)
                repair()
                lock(room, shared=not exclusive, on_wait=on_wait)
        yield
