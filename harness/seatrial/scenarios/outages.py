"""Takes the API server away just after a change, and checks the pause in writes."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

from seatrial import ApiOutage, Database, Writes, ready, supports

from .base import OUTAGE_SECONDS
from .sizes import make_room_to_grow

Window = tuple[float, float]


def survive_api_fault(db: Database, how: Any) -> None:
    """Scale out if possible, so that the new pod is still pending when the outage begins. Otherwise upgrade."""
    promises, scales = db.profile.promises, supports(db.profile, "scaling")
    with db.writing() as writes:
        larger = make_room_to_grow(db) if scales else 0
        replicas = db.spec.replicas
        if not scales and promises.api_outage_pause is not None:  # an upgrade's own pause would hide the outage's
            quiet = _outage(db, how, None)
            db.wait(ready)
            writes.wait_flowing()
            _check_pause(db, writes, how, quiet)
        outage = _outage(db, how, lambda: db.scale(larger) if scales else db.upgrade())
        db.wait(ready)
        if scales:  # an operator whose watch died in the outage may still finish what it had already seen
            db.scale(replicas)
            db.wait(ready)
    if promises.api_outage_pause is None:
        db.cluster.report("not checked", "the pause in writes during the API outage: the profile lets them stop")
    elif scales:
        _check_pause(db, writes, how, outage)
    else:
        allowed = max(promises.api_outage_pause, promises.upgrade_pause)
        writes.assert_paused_at_most(allowed, "the upgrade in the API outage", *outage)


def outage_terms(promised: float, scale: float, how: str | None) -> tuple[float, float]:
    """How long the outage lasts, and the pause to allow. Writes that stop for all of it must break the promise."""
    allowed = min(promised * scale, max(promised, OUTAGE_SECONDS / 2))
    longest = ApiOutage.LONGEST_HANG if how == "hang" else math.inf
    return min(max(OUTAGE_SECONDS, allowed + OUTAGE_SECONDS / 2), longest), allowed


def _outage(db: Database, how: Any, change: Callable[[], None] | None) -> Window:
    seconds, _ = outage_terms(db.profile.promises.api_outage_pause or 0, db.cluster.timeout_scale, how)
    with contextlib.ExitStack() as after_the_outage:

        def begin() -> None:
            if change:
                change()
                after_the_outage.enter_context(db.waiting(ready, timeout=600))

        with db.cluster.inject(ApiOutage(how=how), seconds=seconds, just_before=begin) as outage:
            pass
        return outage.began, time.time()


def _check_pause(db: Database, writes: Writes, how: str | None, outage: Window) -> None:
    scale = db.cluster.timeout_scale
    seconds, allowed = outage_terms(db.profile.promises.api_outage_pause or 0, scale, how)
    writes.assert_paused_at_most(allowed / scale, "the API outage", *outage)
    if allowed >= seconds:
        db.cluster.report("not checked", f"whether writes stop for a whole outage: a hang cannot outlast {allowed:g} s")
