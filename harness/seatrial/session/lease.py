"""Who may disturb the cluster. Ordinary tests share it; a disruptive test, an install or a healing has it alone."""

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path

from seatrial.host.locks import locked


@contextlib.contextmanager
def lease(
    folder: Path,
    *,
    exclusive: bool,
    needs_repair: Callable[[], bool],
    repair: Callable[[], None],
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Whoever takes the lease repairs first: a dead holder frees its lock, but leaves its fault."""
    with contextlib.ExitStack() as held:
        # One at a time passes the gate, so that a stream of sharers cannot starve one who needs the room alone.
        with locked(folder / "gate.lock", on_wait=on_wait):
            room = held.enter_context(locked(folder / "room.lock", shared=not exclusive, on_wait=on_wait))
            if needs_repair():
                if not exclusive:
                    on_wait()
                fcntl.flock(room, fcntl.LOCK_EX)
                repair()
                if not exclusive:
                    fcntl.flock(room, fcntl.LOCK_SH)
        yield
