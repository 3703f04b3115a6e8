"""A point is one of the operator's writes, with a way to disturb it there. As text it is `WRITE` or `WRITE@WAY`."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from seatrial.provision.relay.pod.rules import Action

STALE_SECONDS = 10
CRASH, STALE, OVERTAKEN = "", "stale", "overtaken"
_KEPT_IN_PLACE = re.compile("service.*|secrets|configmaps|role.*|poddisruptionbudgets")


class Way(NamedTuple):
    action: Action
    words: str


WAYS = {
    "refused": Way("refuse", "The API server refused {}"),
    "unanswered": Way("lose", "No answer came to {}, though it landed"),
    STALE: Way("lag", f"For {STALE_SECONDS} s from {{}}, the operator's watch of that kind lagged"),
    OVERTAKEN: Way("pause", "A second operation began just before {}"),
    CRASH: Way("crash", "Killed just before {}"),
}


def split(point: str) -> tuple[str, str]:
    write, _, way = point.rpartition("@")
    return (write, way) if write and way in WAYS else (point, CRASH)


def in_words(point: str) -> str:
    write, way = split(point)
    return WAYS[way].words.format(write)


def is_repeat(write: str) -> bool:
    """A later write of a status, which is named by what it says."""
    return ":status." in write


def points_of(writes: Sequence[str], ways: Collection[str], watched: Collection[str]) -> list[str]:
    """Crashes alone keep the operator's order. With several ways, the likeliest writes come first."""
    if len(ways) == 1:
        groups = [[write for write in writes if not is_repeat(write)]]
    else:
        ranks = {write: _rank(write, writes[max(at - 1, 0) : at + 2]) for at, write in enumerate(writes)}
        groups = [[write for write in writes if ranks[write] == rank] for rank in sorted({*ranks.values()})]
    return [
        f"{write}@{way}" if way else write
        for group in groups
        for way in ways
        for write in group
        if way != STALE or _resource_of(write) in watched
    ]


def _rank(write: str, neighbours: Sequence[str]) -> int:
    """An operator checks its Services in every pass, but starts work once, and notes that just before or after."""
    starts = [w for w in neighbours if not w.startswith("update:") and not _KEPT_IN_PLACE.match(_resource_of(w))]
    if write.startswith("update:"):
        return 0 if starts else 2
    return 0 if write in starts else 1


def _resource_of(write: str) -> str:
    return write.partition(":")[2].partition("/")[0]
