"""Disturbs the operator at the points of one trial, while an operation runs."""

import contextlib
import glob
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model import kinds
from seatrial.model.objects import name_of, uid_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.relay.control import Effect
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, STALE_SECONDS, WAYS, in_words, split

QUIET_SECONDS = 5
"""An operation is over once the operator has made no new kind of write for this long."""


@dataclass
class Watched:
    writes: list[str] = field(default_factory=list)
    watches: set[str] = field(default_factory=set)
    """The resources that the operator watches."""
    reached: list[str] = field(default_factory=list)
    """The points that took effect, in that order."""
    reached_at: float = 0


@contextlib.contextmanager
def disturbed_at(
    cluster: Cluster, points: Sequence[str], seen: Watched, overtake: Callable[[], bool]
) -> Iterator[Callable[[], None]]:
    """While the block runs the operation, a thread waits for the points. Without any, the writes are only noted.

    Yields a function that waits until the operator is quiet.
    """
    scope, over = scope_of(cluster), threading.Event()
    access, relay = scope.access, scope.operator.relay(scope.access)
    noting, stale_for = relay.add("note", cluster.namespace), STALE_SECONDS * access.waiter.scale
    ahead = {
        relay.add(WAYS[way].action, cluster.namespace, write=glob.escape(write), seconds=stale_for): point
        for point, (write, way) in zip(points, map(split, points), strict=True)
    }
    rules, quiet_for = [noting, *ahead], 0.0

    def act(effects: dict[str, Effect], *, is_over: bool = False) -> None:
        nonlocal quiet_for
        for rule in [rule for rule in ahead if rule in effects and effects[rule].hits]:
            way, quiet_for = split(point := ahead.pop(rule))[1], 0
            access.steps.note(in_words(point), progress=True)
            if way != OVERTAKEN or (not is_over and overtake()):
                seen.reached.append(point)
                seen.reached_at = time.monotonic()
            if way == CRASH:
                _kill(cluster, effects[rule].victim)
            if way in (CRASH, OVERTAKEN) and not is_over:
                relay.effect(rule, release=True)

    def follow() -> None:
        nonlocal quiet_for
        while not over.wait(0.5):
            effects = relay.effects(rules)
            seen.writes, quiet_for = effects[noting].writes, min(effect.quiet_for for effect in effects.values())
            act(effects)

    def quiet(_: View) -> Verdict:
        if follower.done():
            follower.result()
        return Verdict(quiet_for > QUIET_SECONDS * access.waiter.scale)

    with ThreadPoolExecutor(1, "seatrial point") as pool:
        follower = pool.submit(follow)
        try:
            yield lambda: access.waiter.until(Wait(what="the operator to make no new write", check=quiet, every=0.5))
        finally:
            over.set()
            follower.result()
            act(relay.remove(*rules), is_over=True)  # on what has come since the last look
    access.steps.attach("writes.txt", "".join(f"{write}\n" for write in seen.writes))
    asked = (request.split() for request in relay.requests(cluster.namespace))
    seen.watches = {resource.partition(".")[0] for verb, resource in asked if verb == "watch"}
    scope.operator.check_working(access)


def _kill(cluster: Cluster, uid: str) -> None:
    kube, namespace = scope_of(cluster).access.kube, scope_of(cluster).operator.profile.operator_namespace
    for pod in kube.list(kinds.POD, namespace):
        if uid_of(pod) == uid:
            kube.delete(kinds.POD, namespace, name_of(pod), grace=0, uid=uid)
