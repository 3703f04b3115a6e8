"""Holds faults for the length of a `with` block."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from seatrial.faults.action import Action, Journal, injected
from seatrial.faults.control_plane import ApiFault, ApiHang
from seatrial.faults.fault import Fault, JustBefore
from seatrial.faults.log import Disruption, Episode
from seatrial.faults.nodes import Cordon
from seatrial.faults.shipped import ApiOutage, Kill, spare_the_operator
from seatrial.handles.scope import Scope
from seatrial.model.errors import UsageError

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster


@contextlib.contextmanager
def inject(
    cluster: "Cluster", faults: Sequence[Fault], seconds: float = 0, just_before: JustBefore = None
) -> Iterator[Disruption]:
    if not faults or not all(isinstance(fault, Fault) for fault in faults):
        raise UsageError(f"inject() takes one or more faults, such as Kill(db.primary), not {tuple(faults)!r}.")
    cluster._scope.faults.admit(confined=True)
    spare_the_operator(faults, cluster)
    # Only a kill and an outage have a last moment. A kill comes first, and needs the API server.
    timed = next((fault for kind in (Kill, ApiOutage) for fault in faults if isinstance(fault, kind)), None)
    if just_before and not timed:
        just_before()
    actions = [fault._action(cluster, just_before if fault is timed else None) for fault in faults]
    with holding(cluster._scope, actions, seconds) as disruption:
        yield disruption


@contextlib.contextmanager
def holding(scope: Scope, actions: Sequence[Action], seconds: float = 0) -> Iterator[Disruption]:
    journal = scope.faults.admit(confined=all(action.stays_in(scope.namespace) for action in actions))
    for action in actions:
        if isinstance(action, ApiHang) and seconds > action.LONGEST:
            raise UsageError(
                f"api_outage: the kubelet ends a longer hang, so ask for at most {action.LONGEST} seconds."
            )
        if action.needs:
            scope.access.provider.require(action.needs)
    for prepare in scope.faults.before_each:
        prepare(actions)
    with contextlib.ExitStack() as held:
        # A kill must fall into the faults that last, and all of them need the API server.
        in_order = sorted(actions, key=lambda action: (isinstance(action, ApiFault), not action.lasts))
        episodes = [held.enter_context(_episode(scope, action, journal)) for action in in_order]
        until = time.monotonic() + seconds
        yield Disruption(episodes)
        time.sleep(max(until - time.monotonic(), 0))
    if not journal.active:
        for episode in episodes:  # only the check after the outermost one shows that the cluster works
            episode.healed = time.time()
        if scope.installation:
            scope.installation.recover(scope.access)


@contextlib.contextmanager
def _episode(scope: Scope, action: Action, journal: Journal) -> Iterator[Episode]:
    episode = Episode(action, [] if isinstance(action, Cordon) else action.touched_nodes())
    scope.faults.episodes.append(episode)
    with injected(action, scope.access, journal):
        try:
            if not action.lasts:
                episode.ended = time.time()
            yield episode
            if action.lasts:
                action.check_held(scope.access)
        finally:
            episode.ended = min(episode.ended, time.time())
            scope.access.steps.note("The fault has ended", fault_ended=episode.ended)
    episode.healed = time.time()
