"""What the scenarios share."""

import contextlib
import time
from collections.abc import Callable

from seatrial.model.errors import Unsupported
from seatrial.profiles.base import Profile
from seatrial.profiles.readiness import has_new_primary, ready
from seatrial.testbed.database import Database
from seatrial.testbed.disruptions import ApiFailure, NodeFailure

MakeDatabase = Callable[..., Database]

OUTAGE_SECONDS = 30
BRIEF_SECONDS = 10


class Scenarios:
    profile: Profile


def require_two_versions(profile: Profile) -> None:
    if len(profile.versions) < 2:
        raise Unsupported(f"the profile {type(profile).__name__} names only one version")


def can_scale(db: Database) -> bool:
    return db._can_change(replicas=db.spec.replicas + 1)


def require_scaling(db: Database) -> None:
    if not can_scale(db):
        raise Unsupported(f"the profile {type(db.profile).__name__} cannot change the replicas of a database")


def survive_node_fault(db: Database, how: NodeFailure, *, brief: bool) -> None:
    node = db.primary().node
    with db.writing() as writes:
        with db.cluster.node_down(node, how=how, brief=brief) as fault:
            another_can_lead = any(member.node != node for member in db.members()) and db.profile.promises.failover
            if fault.lasts and brief:
                time.sleep(BRIEF_SECONDS)
            elif fault.lasts and another_can_lead:
                db.wait(has_new_primary)
                writes.wait_flowing()
        db.wait(ready)
    writes.assert_none_lost()


def survive_api_fault(db: Database, how: ApiFailure | None) -> None:
    """The change is one that needs the scheduler where it can be, so it cannot be over before the outage."""
    replicas, scales = db.spec.replicas, can_scale(db)
    if not scales:
        require_two_versions(db.profile)
    with db.writing() as writes:
        with contextlib.ExitStack() as after_the_outage:

            def change() -> None:
                db.scale(replicas + 1) if scales else db.upgrade()
                after_the_outage.enter_context(db.waiting(ready, timeout=600))

            with db.cluster.api_outage(how=how, seconds=OUTAGE_SECONDS, just_before=change) as outage:
                pass
            healed = time.time()
        db.wait(ready)
        if scales:  # an operator whose watch died in the outage may still finish what it had already seen
            db.scale(replicas)
            db.wait(ready)
    writes.assert_none_lost()
    promises = db.profile.promises
    if promises.api_outage_pause is not None:
        allowed = promises.api_outage_pause if scales else max(promises.api_outage_pause, promises.upgrade_pause)
        writes.assert_paused_at_most(allowed, "the API outage", outage.began, healed)
