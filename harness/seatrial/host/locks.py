"""Locks between processes. The kernel frees them when their holder dies, even by SIGKILL.

They use flock directly, because the lease needs a shared lock that can become exclusive. filelock has no such lock.
"""

import fcntl
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def locked(path: Path, *, shared: bool = False, on_wait: Callable[[], None] = lambda: None) -> Iterator[IO[str]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        lock(file, shared=shared, on_wait=on_wait)
        yield file


def lock(file: IO[str], *, shared: bool, on_wait: Callable[[], None]) -> None:
    """Lock an open file, or change the mode of its lock. `on_wait` is called only if another holder is in the way."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(file, mode)


def try_lock(path: Path) -> IO[str] | None:
    """The lock lasts until the file is closed. None if another holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    if file := try_lock(path):
        file.close()
    return not file


def filled_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Fill a cache folder unless that was done before. An interrupted attempt is started afresh."""
    done = folder / ".complete"
    if not done.exists():
        with locked(folder.with_name(f"{folder.name}.lock")):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                done.touch()
    return folder
