"""Takes the primary away, and waits for the failover that the profile promises."""

import time
from typing import Any

from seatrial import Condition, Database, NodeDown, State, Verdict, has_new_primary, ready

from .base import BRIEF_SECONDS

PARTITION_SECONDS = 120


def survive_node_fault(db: Database, how: Any, *, brief: bool) -> None:
    with db.writing() as writes:
        nodes = {member.node for member in db.members()}
        with db.cluster.inject(NodeDown(db.primary, how=how, brief=brief)) as fault:
            no_failover_because = {
                "the profile does not promise one": not db.profile.promises.failover,
                "every member is on one node": len(nodes) == 1,
                "this cluster cannot keep a node down": not fault.lasts,
                "the fault is too brief to call for one": brief,
            }
            if reason := next((reason for reason, holds in no_failover_because.items() if holds), ""):
                db.cluster.report("not checked", f"failover: {reason}")
                time.sleep(BRIEF_SECONDS if fault.lasts and brief else 0)
            else:
                db.wait(has_new_primary)
                writes.wait_flowing()
        db.wait(ready)


def hold_until_failover(db: Database, *, is_promised: bool) -> None:
    """For a primary that has lost its peers. Electing another and waiting for it to return are both safe."""
    if not is_promised and not _elects_another(db):
        db.cluster.report("not checked", "failover: there was none, and none is promised (partition_failover)")
        return
    db.wait(has_new_primary)
    time.sleep(BRIEF_SECONDS)  # now the old primary and the new one have the chance to take writes side by side


def _elects_another(db: Database) -> bool:
    deadline, verdict = time.monotonic() + PARTITION_SECONDS * db.cluster.timeout_scale, Verdict(False)

    def has_decided(state: State) -> Verdict:
        nonlocal verdict
        verdict = has_new_primary(state)
        return Verdict(verdict.met or time.monotonic() > deadline, verdict.seen)

    db.wait(Condition("have a new primary, if it elects one", has_decided), early_stop=False)
    return verdict.met
