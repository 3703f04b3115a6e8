"""Holds faults for the length of a `with` block."""

import contextlib
import copy
import time
from collections.abc import Iterator, Sequence

from seatrial.faults.by_relay import ByRelay
from seatrial.faults.draws import Area
from seatrial.faults.fault import Fault, JustBefore
from seatrial.faults.journal import Journal, injected, require_held
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.log import Disruption, Episode, FaultLog
from seatrial.faults.own import OwnFault
from seatrial.faults.site import Site
from seatrial.faults.sparing import spare_the_operator
from seatrial.model.errors import UsageError
from seatrial.profile.handles import Cluster
from seatrial.provision.access import Access


@contextlib.contextmanager
def inject(
    cluster: Cluster, site: Site, log: FaultLog, faults: Sequence[Fault], seconds: float, just_before: JustBefore
) -> Iterator[Disruption]:
    if not faults or not all(isinstance(fault, Fault) for fault in faults):
        raise UsageError(f"inject() takes one or more faults, such as Kill(db.primary), not {tuple(faults)!r}.")
    log.admit(confined=True)
    if any(isinstance(fault, ByRelay) for fault in faults):  # first, since it may restart the operator
        log.admit(confined=site.lane.has_copy)
        site.operator.relay(site.access)
    spare_the_operator(faults, site, log)
    if just_before and not any(isinstance(fault, JournalledFault) and fault.has_last_moment for fault in faults):
        just_before()
    aimed = [(copy.copy(f) if isinstance(f, JournalledFault) else OwnFault(f, cluster)).aim(site) for f in faults]
    # A kill must fall into the faults that last, and all of them need the API server.
    in_order = sorted(aimed, key=lambda fault: (Area.API in fault.disturbs, not fault.lasts))
    if timed := min((fault for fault in aimed if fault.has_last_moment), key=lambda fault: fault.lasts, default=None):
        timed.just_before = just_before
    journal = log.admit(confined=all(fault.stays_in(site.namespace, site.lane) for fault in aimed))
    for fault in aimed:
        if seconds > fault.longest:
            raise UsageError(
                f"{fault.title}: it cannot be held for longer, so ask for at most {fault.longest} seconds."
            )
        if fault.needs:
            site.access.provider.require(fault.needs)
    for prepare in log.before_each:
        prepare(aimed)
    with contextlib.ExitStack() as held:
        episodes = [held.enter_context(_episode(site.access, log, fault, journal)) for fault in in_order]
        until = time.monotonic() + seconds
        yield Disruption(episodes)
        time.sleep(max(until - time.monotonic(), 0))
    if not journal.active:
        for episode in episodes:  # only the check after the outermost one shows that the cluster works
            episode.healed = time.time()
        if site.installation:
            site.installation.recover(site.access)


@contextlib.contextmanager
def _episode(access: Access, log: FaultLog, fault: JournalledFault, journal: Journal) -> Iterator[Episode]:
    log.episodes.append(episode := Episode(fault))
    with injected(fault, access, journal):
        try:
            if not fault.lasts:
                episode.ended = time.time()
            yield episode
            if fault.lasts:
                require_held(fault, access)
        finally:
            episode.ended = min(episode.ended, time.time())
            access.steps.note("The fault has ended", fault_ended=episode.ended)
    episode.healed = time.time()
