"""A search that is timed must begin as on a new machine. An older release cannot read a newer one's memory either."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from seatrial.host.places import cache_folder


@contextlib.contextmanager
def without_memory() -> Iterator[None]:
    """Sets aside what this machine knows of crash points."""
    (memory := cache_folder() / "crash-points").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        aside = memory.rename(Path(folder, "aside"))
        try:
            yield
        finally:
            shutil.rmtree(memory, ignore_errors=True)
            aside.rename(memory)
