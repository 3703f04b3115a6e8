"""What the scenarios share."""

import contextlib
import math
import time
from collections.abc import Callable

from seatrial.api.database import Database
from seatrial.api.disruptions import ApiFailure, Disruption, NodeFailure
from seatrial.api.profile import Profile
from seatrial.api.readiness import has_new_primary, ready
from seatrial.faults.control_plane import ApiHang
from seatrial.model.checks import Check, Status, Window
from seatrial.model.errors import Inconclusive, Unsupported
from seatrial.observe.wait.waiter import Wait
from seatrial.scenarios.sizes import make_room_to_grow, other_size
from seatrial.workload.clients import for_at_most
from seatrial.workload.writes import Writes

MakeDatabase = Callable[..., Database]

OUTAGE_SECONDS = 30
BRIEF_SECONDS = 10
PARTITION_SECONDS = 120


class Scenarios:
    profile: Profile


def require_two_versions(profile: Profile) -> None:
    if len(profile.versions) < 2:
        raise Unsupported(f"the profile {type(profile).__name__} names only one version")


def can_scale(db: Database) -> bool:
    return db._can_change(replicas=other_size(db))


def require_scaling(db: Database) -> None:
    if not can_scale(db):
        raise Unsupported(f"the profile {type(db.profile).__name__} cannot change the replicas of a database")


def note(db: Database, status: Status, text: str) -> None:
    Check(status, text).announce(db._access.steps)


def node_of_primary(db: Database) -> str:
    """With the operator moved off it, which takes long enough for the primary to change."""
    for _ in range(3):
        node = db.primary().node
        db.cluster._move_operator_off([node])
        if db.primary().node == node:
            return node
    raise Inconclusive(f"The primary of {db._subject} keeps changing, so no fault can be aimed at it.")


def await_new_primary(db: Database, fault: Disruption) -> None:
    db.wait(has_new_primary)
    note(
        db, "passed", f"failover from {db._former_primary} to {db.primary().name} in {time.time() - fault.began:.0f} s"
    )


def survive_node_fault(db: Database, how: NodeFailure, *, brief: bool) -> None:
    with db.writing() as writes:
        node = node_of_primary(db)
        on_node = {member.name: member.node == node for member in db.members()}
        with db.cluster.node_down(node, how=how, brief=brief) as fault:
            if len(on_node) > 1 and not on_node.get(db._former_primary or ""):
                raise Inconclusive(f"The primary left {node} just before the fault, which therefore missed it.")
            no_failover_because = {
                "the profile does not promise one": not db.profile.promises.failover,
                "every member is on one node": all(on_node.values()),
                "this cluster cannot keep a node down": not fault.lasts,
                "the fault is too brief to call for one": brief,
            }
            if reason := next((reason for reason, holds in no_failover_because.items() if holds), ""):
                note(db, "not checked", f"failover: {reason}")
                time.sleep(BRIEF_SECONDS if fault.lasts and brief else 0)
            else:
                await_new_primary(db, fault)
                writes.wait_flowing()
        db.wait(ready)


def survive_api_fault(db: Database, how: ApiFailure | None) -> None:
    """Scale out if possible, so that the new pod is still pending when the outage begins. Otherwise upgrade."""
    promises, scales = db.profile.promises, can_scale(db)
    if not scales:
        require_two_versions(db.profile)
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
        note(db, "not checked", "the pause in writes during the API outage: the profile lets them stop")
    elif scales:
        _check_pause(db, writes, how, outage)
    else:
        allowed = max(promises.api_outage_pause, promises.upgrade_pause)
        writes.assert_paused_at_most(allowed, "the upgrade in the API outage", *outage)


def outage_terms(promised: float, scale: float, how: ApiFailure | None) -> tuple[float, float]:
    """How long the outage lasts, and the pause to allow. Writes that stop for all of it must break the promise."""
    allowed = min(promised * scale, max(promised, OUTAGE_SECONDS / 2))
    return min(
        max(OUTAGE_SECONDS, allowed + OUTAGE_SECONDS / 2), ApiHang.LONGEST if how == "hang" else math.inf
    ), allowed


def _outage(db: Database, how: ApiFailure | None, change: Callable[[], None] | None) -> Window:
    seconds, _ = outage_terms(db.profile.promises.api_outage_pause or 0, db._access.waiter.scale, how)
    with contextlib.ExitStack() as after_the_outage:

        def begin() -> None:
            if change:
                change()
                after_the_outage.enter_context(db.waiting(ready, timeout=600))

        with db.cluster.api_outage(how=how, seconds=seconds, just_before=begin) as outage:
            pass
        return outage.began, time.time()


def _check_pause(db: Database, writes: Writes, how: ApiFailure | None, outage: Window) -> None:
    scale = db._access.waiter.scale
    seconds, allowed = outage_terms(db.profile.promises.api_outage_pause or 0, scale, how)
    writes.assert_paused_at_most(allowed / scale, "the API outage", *outage)
    if allowed >= seconds:
        note(db, "not checked", f"whether writes stop for a whole outage: a hang cannot outlast {allowed:g} s")


def hold_until_failover(db: Database, fault: Disruption, *, is_promised: bool) -> None:
    """For a primary that has lost its peers. Electing another and waiting for it to return are both safe."""
    if is_promised:
        await_new_primary(db, fault)
    else:
        check = for_at_most(PARTITION_SECONDS * db._access.waiter.scale, lambda view: has_new_primary(db._state(view)))
        what = f"{db._subject} to have a new primary, if it elects one"
        db._access.waiter.until(Wait(what=what, check=check, every=1, early_stop=False))
        if not db._look(has_new_primary):
            note(db, "not checked", "failover: there was none, and none is promised (partition_failover)")
            return
        await_new_primary(db, fault)
    time.sleep(BRIEF_SECONDS)  # now the old primary and the new one have the chance to take writes side by side
