"""The scenarios beyond `Lifecycle`."""

import contextlib
import time

import pytest

from seatrial import (
    Condition,
    Database,
    Inconclusive,
    Kill,
    MemberUnreachable,
    Partition,
    State,
    Writes,
    ready,
)

from .at_rest import AtRest
from .backups import BackupAndRestore
from .base import BRIEF_SECONDS, OUTAGE_SECONDS, MakeDatabase
from .components import EachComponent
from .credentials import Credentials
from .disks import Disks
from .failed_jobs import FailedJobs
from .failover import hold_until_failover
from .lifecycle import Lifecycle
from .planned import Planned
from .releases import Releases
from .replacement import replace_pods
from .settings import ChangedSettings


class Resilience(
    FailedJobs,
    Releases,
    AtRest,
    EachComponent,
    Disks,
    Credentials,
    Planned,
    ChangedSettings,
    BackupAndRestore,
    Lifecycle,
):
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
                # With synchronous replication, a primary may rightly wait for this replica.
                if db.profile.promises.writes_without_replica and has_third:
                    writes.wait_flowing()
                else:
                    _await_writes(db, writes, within=BRIEF_SECONDS)
                if db.primary().name != primary.name:
                    raise Inconclusive(f"{primary.name} stopped being the primary before it could be killed.")
                # Cut off first, or the kubelet would have it back before anyone could be elected.
                with cluster.inject(Partition(primary, from_operator=True), Kill(primary)):
                    behind = writes.acknowledged - before
                    lag.close()
                    rejoined, promises = time.time(), db.profile.promises
                    if not hold_until_failover(db, is_promised=promises.partition_failover and has_third):
                        cluster.report("not checked", "a lagging replica in an election: there was no election")
                    elif behind:
                        cluster.report("passed", f"{replica.name} was {behind} writes behind when {primary.name} died")
                    else:
                        cluster.report("not checked", "a lagging replica: the primary took no write without it")
                    if promises.failover and has_third and behind:  # two members that can agree are left
                        left = promises.failover_pause - (time.time() - rejoined) / cluster.timeout_scale
                        _await_writes(db, writes, within=max(left, 0) + BRIEF_SECONDS)
                        writes.assert_paused_at_most(promises.failover_pause, "the loss of the primary", rejoined)
            db.wait(ready, timeout=600)

    @pytest.mark.operator_fault
    @pytest.mark.disruptive(lane="operator")
    @pytest.mark.seatrial_needs("replica")
    def test_primary_hidden_from_operator(self, database: MakeDatabase) -> None:
        """For a short while the operator cannot reach a primary that serves everyone else. It stays the primary."""
        db = database()
        with db.writing():
            before = db.primary().name
            with db.cluster.inject(MemberUnreachable(db.primary), seconds=OUTAGE_SECONDS):
                db.annotate("seatrial.dev/look-again", "yes")  # an operator at rest may not ask its members at all
            db.wait(ready, stable_for=BRIEF_SECONDS)
            text = f"while the operator could not reach {before}, which clients and peers could,"
            if (after := db.primary().name) == before:
                db.cluster.report("passed", f"{text} it stayed the primary")
            elif db.profile.promises.keeps_hidden_primary:
                db.cluster.report("failed", f"A needless failover: {text} {after} became the primary")
            else:
                db.cluster.report("allowed", f"{text} {after} took over; keeps_hidden_primary is not promised")

    @pytest.mark.member_fault
    def test_all_pods_deleted(self, database: MakeDatabase) -> None:
        """Every member's pod is deleted at once. The database comes back from its volumes."""
        db = database()
        with db.writing():
            replace_pods(db, [member.name for member in db.members()], "come back from its volumes")


def _await_writes(db: Database, writes: Writes, *, within: float) -> None:
    """More than may have been on their way already."""
    enough = writes.acknowledged + 10
    db.happens(Condition[State]("take writes, if it does", lambda _: writes.acknowledged > enough), within=within)
