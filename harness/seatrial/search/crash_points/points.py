"""A point is one of the operator's writes, with a way to disturb it there. As text it is `WRITE` or `WRITE@WAY`."""

import contextlib
import glob
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model import kinds
from seatrial.model.objects import name_of, uid_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.relay.pod.rules import Action

QUIET_SECONDS = 5
"""An operation is over once the operator has made no new kind of write for this long."""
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


@dataclass
class Watched:
    writes: list[str] = field(default_factory=list)
    watches: set[str] = field(default_factory=set)
    """The resources that the operator watches."""
    reached: bool = False


@contextlib.contextmanager
def disturbed_at(cluster: Cluster, point: str, seen: Watched, overtake: Callable[[], bool]) -> Iterator[None]:
    """While the block runs the operation, a thread waits for the point. Without one, the writes are only noted."""
    scope, over, (write, way) = scope_of(cluster), threading.Event(), split(point)
    access, relay = scope.access, scope.operator.relay(scope.access)
    action = WAYS[way].action if point else "note"
    rule = relay.add(action, cluster.namespace, write=glob.escape(write), seconds=STALE_SECONDS * access.waiter.scale)
    quiet_for = 0.0

    def follow() -> None:
        nonlocal quiet_for
        has_acted = False
        while not over.wait(0.5):
            effect = relay.effect(rule)
            if effect.hits and not has_acted:
                has_acted, quiet_for = True, 0
                access.steps.note(in_words(point))
                seen.reached = way != OVERTAKEN or overtake()
                if way == CRASH:
                    _kill(cluster, effect.victim)
                effect = relay.effect(rule, release=way != STALE)
            seen.writes, quiet_for = effect.writes, effect.quiet_for

    def quiet(_: View) -> Verdict:
        if follower.done():
            follower.result()
        return Verdict(quiet_for > QUIET_SECONDS * access.waiter.scale)

    with ThreadPoolExecutor(1, "seatrial point") as pool:
        follower = pool.submit(follow)
        try:
            yield
            access.waiter.until(Wait(what="the operator to make no new write", check=quiet, every=0.5))
        finally:
            over.set()
            follower.result()
            if (victim := relay.remove(rule)) and way == CRASH and not seen.reached:  # since the last look
                _kill(cluster, victim)
                seen.reached = True
    access.steps.attach("writes.txt", "".join(f"{write}\n" for write in seen.writes))
    asked = (request.split() for request in relay.requests(cluster.namespace))
    seen.watches = {resource.partition(".")[0] for verb, resource in asked if verb == "watch"}
    scope.operator.check_working(access)


def _kill(cluster: Cluster, uid: str) -> None:
    kube, namespace = scope_of(cluster).access.kube, scope_of(cluster).operator.profile.operator_namespace
    for pod in kube.list(kinds.POD, namespace):
        if uid_of(pod) == uid:
            kube.delete(kinds.POD, namespace, name_of(pod), grace=0, uid=uid)
