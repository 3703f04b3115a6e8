"""The scenarios beyond `Lifecycle`."""

import contextlib
import time

import pytest

from seatrial.api.readiness import ready
from seatrial.api.state import State
from seatrial.model.errors import Inconclusive, Unsupported
from seatrial.model.objects import uid_of
from seatrial.observe.wait.conditions import Condition, Verdict
from seatrial.scenarios.base import BRIEF_SECONDS, MakeDatabase, hold_until_failover, note
from seatrial.scenarios.lifecycle import Lifecycle


class Resilience(Lifecycle):
    """Subclass this with a `profile` for every shipped scenario."""

    @pytest.mark.member_fault
    @pytest.mark.disruptive
    def test_primary_dies_while_a_replica_lags(self, database: MakeDatabase) -> None:
        """The replica that has the writes must win the election, or the old primary must come back with them."""
        self.profile._require("primary")
        if self.profile.replicas < 2:
            raise Unsupported("a database of one member has no replica to lag")
        db = database()
        with db.writing() as writes:
            primary = db.primary()
            replicas = [m for m in db.members() if m.name != primary.name and db.profile.stores_data(m)]
            with contextlib.ExitStack() as lag:
                lag.enter_context(db.member_partitioned(replicas[0]))
                before = writes._acknowledged_now()
                # With synchronous replication, a primary may rightly wait for its only replica.
                writes.wait_flowing() if replicas[1:] else time.sleep(BRIEF_SECONDS)
                if db.primary().name != primary.name:
                    raise Inconclusive(f"{primary.name} stopped being the primary before it could be killed.")
                # Cut off first, or the kubelet would have it back before anyone could be elected.
                with db.member_partitioned(primary) as fault, db.member_killed(primary):
                    behind = writes._acknowledged_now() - before
                    lag.close()
                    if behind:
                        note(db, "passed", f"{replicas[0].name} was {behind} writes behind when {primary.name} died")
                    else:
                        note(db, "not checked", "a lagging replica: the primary took no write without it")
                    hold_until_failover(
                        db, fault, is_promised=db.profile.promises.partition_failover and bool(replicas[1:])
                    )
            db.wait(ready, timeout=600)

    @pytest.mark.member_fault
    def test_all_pods_deleted(self, database: MakeDatabase) -> None:
        """Every member's pod is deleted at once. The database comes back from its volumes."""
        db = database()
        with db.writing():
            old = {uid_of(member.pod): member.name for member in db.members()}
            for name in old.values():
                db.cluster.delete("Pod", name)

            def replaced(state: State) -> Verdict:
                left = [member.name for member in state.members if uid_of(member.pod) in old]
                return Verdict(not left, f"still there: {', '.join(left)}" if left else "")

            db.wait(Condition("lose all its pods", replaced))
            db.wait(ready, timeout=600)
