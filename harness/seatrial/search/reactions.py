"""What an operator makes of a change for which no status says that it is done."""

import json
import re
import time
from collections.abc import Callable, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.objects import Obj, name_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.search.kernel.failures import SearchFailure

_QUIET_SECONDS, _LONGEST_SECONDS = 3, 20
_PANIC = re.compile(r"Observed a panic|^panic: ")
"""controller-runtime recovers from most, so the operator does not exit."""


def await_rest(cluster: Cluster, objects: Callable[[View], Sequence[Obj | None]]) -> None:
    """Until they have a status and stay as they are, or for a short while at most."""
    last, since = "", 0.0

    def rests(view: View) -> Verdict:
        nonlocal last, since
        live = list(filter(None, objects(view)))
        if (now := json.dumps(live)) != last:
            last, since = now, time.monotonic()
        is_quiet = time.monotonic() > since + _QUIET_SECONDS * cluster.timeout_scale
        is_new = time.monotonic() < since + 2 * _QUIET_SECONDS and not all(obj.get("status") for obj in live)
        return Verdict(is_quiet and not is_new)

    wait = Wait(what="the operator to act", check=rests, timeout=_LONGEST_SECONDS, every=0.5)
    scope_of(cluster).access.waiter.happens(wait)


def check_for_panics(cluster: Cluster, since: float) -> None:
    scope = scope_of(cluster)
    pods = {name_of(pod) for pod in scope.operator.pods(scope.access)}
    for source, lines in scope.access.recorder.snapshot().logs.items():
        for line in lines if source.pod in pods else ():
            if (line.time or 0) >= since and _PANIC.search(line.text):
                raise SearchFailure(f"The operator panicked:\n  {line.text[:600]}")
