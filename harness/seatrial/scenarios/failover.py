"""Takes the primary away, and waits for the failover that the profile promises."""

import time
from typing import Any

from seatrial import Condition, Database, NodeDown, has_new_primary, ready

from .base import BRIEF_SECONDS

PARTITION_SECONDS = 120


def survive_node_fault(db: Database, how: Any, *, brief: bool) -> None:
    with db.writing() as writes:
        nodes, before = {member.node for member in db.members()}, db.primary().name
        # A frozen primary does most harm if it wakes just after its failover, while its Service still leads to it.
        with db.cluster.inject(NodeDown(db.primary, how=how, brief=brief or how == "freeze")) as fault:
            no_failover_because = {
                "the profile does not promise one": not db.profile.promises.failover,
                "every member is on one node": len(nodes) == 1,
                "this cluster cannot keep a node down": not fault.lasts,
                "the fault is too brief to call for one": brief,
            }
            if reason := next((reason for reason, holds in no_failover_because.items() if holds), ""):
                time.sleep(BRIEF_SECONDS if fault.lasts and (brief or how == "freeze") else 0)
            else:
                db.wait(has_new_primary)
                writes.wait_flowing()
        db.wait(ready)
        if reason and db.primary().name == before:
            db.cluster.report("not checked", f"failover: {reason}")


def hold_until_failover(db: Database, *, is_promised: bool) -> bool:
    """For a primary that has lost its peers. Electing another and waiting for it to return are both safe.

    Returns whether another was elected.
    """
    maybe = Condition("have a new primary, if it elects one", has_new_primary)
    if not is_promised and not db.happens(maybe, within=PARTITION_SECONDS):
        db.cluster.report("not checked", "failover: there was none, and none is promised (partition_failover)")
        return False
    db.wait(has_new_primary)
    time.sleep(BRIEF_SECONDS)  # now the old primary and the new one have the chance to take writes side by side
    return True
