"""The scenarios beyond `Lifecycle`."""

import contextlib
import time

import pytest

from seatrial import Condition, Inconclusive, Kill, Partition, State, Verdict, ready

from .backups import BackupAndRestore
from .base import BRIEF_SECONDS, MakeDatabase
from .components import EachComponent
from .credentials import Credentials
from .disks import Disks
from .failover import hold_until_failover
from .lifecycle import Lifecycle
from .planned import Planned
from .settings import ChangedSettings


class Resilience(EachComponent, Disks, Credentials, Planned, ChangedSettings, BackupAndRestore, Lifecycle):
    """Subclass this with a `profile` for every shipped scenario."""

    @pytest.mark.member_fault
    @pytest.mark.disruptive(alone=False)
    @pytest.mark.seatrial_needs("replica")
    def test_primary_dies_while_a_replica_lags(self, database: MakeDatabase) -> None:
        """The replica that has the writes must win the election, or the old primary must come back with them."""
        db = database()
        with db.writing() as writes:
            primary, replica, cluster = db.primary(), db.replica(), db.cluster
            has_third = len(list(filter(db.profile.stores_data, db.members()))) > 2
            with contextlib.ExitStack() as lag:
                lag.enter_context(cluster.inject(Partition(replica)))
                before = writes.acknowledged
                # With synchronous replication, a primary may rightly wait for its only replica.
                writes.wait_flowing() if has_third else time.sleep(BRIEF_SECONDS)
                if db.primary().name != primary.name:
                    raise Inconclusive(f"{primary.name} stopped being the primary before it could be killed.")
                # Cut off first, or the kubelet would have it back before anyone could be elected.
                with cluster.inject(Partition(primary), Kill(primary)):
                    behind = writes.acknowledged - before
                    lag.close()
                    if behind:
                        cluster.report("passed", f"{replica.name} was {behind} writes behind when {primary.name} died")
                    else:
                        cluster.report("not checked", "a lagging replica: the primary took no write without it")
                    hold_until_failover(db, is_promised=db.profile.promises.partition_failover and has_third)
            db.wait(ready, timeout=600)

    @pytest.mark.member_fault
    def test_all_pods_deleted(self, database: MakeDatabase) -> None:
        """Every member's pod is deleted at once. The database comes back from its volumes."""
        db = database()
        with db.writing():
            old = {member.pod["metadata"]["uid"]: member.name for member in db.members()}
            for name in old.values():
                db.cluster.delete("Pod", name)

            def replaced(state: State) -> Verdict:
                left = [member.name for member in state.members if member.pod["metadata"]["uid"] in old]
                return Verdict(not left, f"still there: {', '.join(left)}" if left else "")

            db.wait(Condition("lose all its pods", replaced))
            db.wait(ready, timeout=600)
