"""The kernel's inotify limits, which all of kind's nodes share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = Path("/proc/sys/fs/inotify")
# What one node needs, and what kind's list of known issues advises.
_LIMITS = {"max_user_instances": (64, 512), "max_user_watches": (16384, 524288)}


class Limit(NamedTuple):
    is_low: bool
    text: str


def limits(nodes: int) -> Iterator[Limit]:
    """Nothing on a system without them. What a node needs depends on its pods, so a low one is only a warning."""
    for name, (each, advised) in _LIMITS.items():
        with contextlib.suppress(OSError):
            value, needed = int((FOLDER / name).read_text()), each * nodes
            fix = f"; nodes may fail with 'too many open files': sudo sysctl fs.inotify.{name}={max(advised, needed)}"
            yield Limit(value < needed, f"{name} is {value}{fix if value < needed else ''}")
