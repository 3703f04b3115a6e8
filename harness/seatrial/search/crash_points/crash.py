"""One kill of the operator, which runs side by side can share: each is held at its own write until it comes."""

import contextlib
import math
import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from seatrial.faults.shipped.tripwire import Tripwire
from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model import kinds
from seatrial.model.objects import name_of, uid_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait

QUIET_SECONDS = 5
"""An operation is over once the operator has made no new kind of write for this long."""
_GATHER_SECONDS = 15
"""The webhook holds a write for 20 s, and the operator must die before it hears of the refusal."""


@dataclass
class Watched:
    writes: list[str] = field(default_factory=list)
    reached: bool = False


class Crash:
    def __init__(self, tripwire: Tripwire, runs: int = 1) -> None:
        self._tripwire, self._id = tripwire, secrets.token_hex(3)
        self._starting, self._held = threading.Barrier(runs), threading.Barrier(runs)

    def go_on_without(self) -> None:
        """A run will not come to its write, so the others need not wait for it."""
        self._starting.abort()
        self._held.abort()

    @contextlib.contextmanager
    def armed(self, cluster: Cluster, stop_at: str, watched: Watched) -> Iterator[None]:
        """While the block runs the operation, a thread waits to kill the operator at the point."""
        access, over = scope_of(cluster).access, threading.Event()
        changed_at = time.monotonic()

        def watch() -> None:
            nonlocal changed_at
            while not over.wait(0.5):
                seen = self._tripwire.writes(access, cluster.namespace)
                distinct = list(dict.fromkeys(entry.write for entry in seen))
                tripped = next((entry.pod for entry in seen if entry.tripped), "")
                if tripped and not watched.reached:
                    changed_at = math.inf
                    access.steps.note(f"Stopped the operator before {stop_at}, and killing it")
                    with contextlib.suppress(threading.BrokenBarrierError):
                        self._held.wait(_GATHER_SECONDS)
                    _kill(cluster, tripped)
                    watched.reached, changed_at = True, time.monotonic()
                if distinct != watched.writes:
                    watched.writes, changed_at = distinct, time.monotonic()

        def quiet(_: View) -> Verdict:
            if watcher.done():
                watcher.result()
            return Verdict(time.monotonic() - changed_at > QUIET_SECONDS * access.waiter.scale)

        self._tripwire.arm(access, cluster.namespace, stop_at, self._id)
        with contextlib.suppress(threading.BrokenBarrierError):
            self._starting.wait()
        with ThreadPoolExecutor(1, "seatrial tripwire") as pool:
            watcher = pool.submit(watch)
            try:
                yield
                access.waiter.until(Wait(what="the operator to make no new write", check=quiet, every=0.5))
            finally:
                over.set()
                self.go_on_without()
                watcher.result()
                self._tripwire.disarm(access, cluster.namespace)
        scope_of(cluster).operator.installer.check_working(access)


def _kill(cluster: Cluster, uid: str) -> None:
    kube, namespace = scope_of(cluster).access.kube, scope_of(cluster).operator.profile.operator_namespace
    for pod in kube.list(kinds.POD, namespace):
        if uid_of(pod) == uid:
            kube.delete(kinds.POD, namespace, name_of(pod), grace=0, uid=uid)
