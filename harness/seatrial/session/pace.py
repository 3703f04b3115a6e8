"""How many tests a machine can carry. With more, a database's own timeouts fire, and a test measures the machine."""

import contextlib
import threading
import time
from pathlib import Path

from seatrial.host.locks import is_locked, locked, try_lock

_WORKERS_PER_CORE, _GIB_PER_WORKER, _MOST_WORKERS = 4, 2, 24
_PLACES_PER_CORE, _FEWEST_PLACES = 2, 4


def fitting_workers(cores: int, memory: int) -> int:
    """More than there are places, since some wait for a lane or a deletion."""
    return max(min(_WORKERS_PER_CORE * cores, memory // (_GIB_PER_WORKER << 30), _MOST_WORKERS), 2)


def fitting_places(cores: int) -> int:
    return max(_PLACES_PER_CORE * cores, _FEWEST_PLACES)


class Places:
    """A test takes one of the cluster's places. So does each thread of it that opens a namespace, but one.

    A free one goes to the waiting test of the lowest `rank`. So the first tests end soon, and not all of them late.
    """

    def __init__(self, folder: Path, cores: int, rank: int) -> None:
        self._ticket = folder / "waiting" / str(rank)
        self._files = [folder / f"{number}.lock" for number in range(fitting_places(cores))]
        self._own = threading.Lock()
        """The test's place. It is lent, so that tests cannot all wait for a second one."""
        self._thread: int | None = None
        self._has_own = False

    def take(self) -> contextlib.ExitStack:
        """Closing the result gives it back. A test that has given its own back has none to lend."""
        held = contextlib.ExitStack()
        is_first, self._thread = self._thread is None, self._thread or threading.get_ident()
        if self._has_own and self._thread == threading.get_ident():
            return held
        with locked(self._ticket, shared=True):
            while True:
                if self._has_own and self._own.acquire(blocking=False):
                    held.callback(self._own.release)
                    return held
                if self._is_next() and (file := next(filter(None, map(try_lock, self._files)), None)):
                    held.enter_context(file)
                    if is_first:
                        self._has_own = True
                        held.callback(setattr, self, "_has_own", False)
                    return held
                time.sleep(0.3)

    def _is_next(self) -> bool:
        earlier = (each for each in self._ticket.parent.iterdir() if int(each.name) < int(self._ticket.name))
        return not any(map(is_locked, earlier))
