"""Backups under the workload, restored into new databases and compared with the history."""

import functools
import math
import time
from typing import cast

import pytest

from seatrial import Cluster, Kill, PointInTimeRecovery, Ref, ready

from .backup_source import Backup, Source, has_begun
from .base import BRIEF_SECONDS, MakeDatabase, Scenarios

EITHER_SIDE_SECONDS = 2


class BackupAndRestore(Scenarios):
    @pytest.mark.backup
    @pytest.mark.seatrial_needs("backups")
    def test_backup_and_restore(self, database: MakeDatabase, cluster: Cluster) -> None:
        """A backup under writes holds one moment. It restores with its source gone, though a later one exists."""
        source = Source.created(database, cluster, self.profile)
        with source.db.writing():
            backup = source.completed(source.begin("backup"))
            source.completed(source.begin("later"))
        source.remove()
        source.restore_and_check(backup, "restored")

    @pytest.mark.backup
    @pytest.mark.member_fault
    @pytest.mark.disruptive(alone=False)
    @pytest.mark.seatrial_needs("backups", "primary")
    def test_primary_killed_in_backup(self, database: MakeDatabase, cluster: Cluster) -> None:
        """The primary is killed during a backup, which may fail. If it succeeds it restores, as does the next one."""
        source = Source.created(database, cluster, self.profile)
        _survive(source, "the primary", Kill(source.db.primary))

    @pytest.mark.backup
    @pytest.mark.operator_fault
    @pytest.mark.disruptive(lane="operator")
    @pytest.mark.seatrial_needs("backups")
    def test_operator_killed_in_backup(self, database: MakeDatabase, cluster: Cluster) -> None:
        """The operator is killed during a backup, which may fail. If it succeeds it restores, as does the next one."""
        _survive(Source.created(database, cluster, self.profile), "the operator", Kill(cluster.operator))

    @pytest.mark.backup
    @pytest.mark.seatrial_needs("backups")
    def test_backups_overlap(self, database: MakeDatabase, cluster: Cluster) -> None:
        """More backups are asked for while one runs. None displaces it or jumps the queue, and each ends."""
        source = Source.created(database, cluster, self.profile)
        with source.db.writing():
            with source.bucket.stalled():
                first = source.under_way("running")
                others = [source.begin(name) for name in ("waiting", "another")]  # not in the order of their names
                disorder = _disorder(source, first, *others)
            first = source.completed(first)
            for other in others:  # before any failure: a member may not stop while it makes one
                source.completed_or_removed(other)
        cluster.report("failed" if disorder else "passed", disorder or "no backup displaced or overtook another")
        source.remove()
        source.restore_and_check(first, "restored")

    @pytest.mark.backup
    @pytest.mark.seatrial_needs("point_in_time")
    def test_point_in_time_recovery(self, database: MakeDatabase, cluster: Cluster) -> None:
        """Restored to a time after its backup, it holds every write acknowledged before, and none begun after."""
        source, profile = Source.created(database, cluster, self.profile), cast(PointInTimeRecovery, self.profile)
        precision = profile.recovery_precision
        with source.db.writing() as writes:
            backup = source.completed(source.begin("backup"))
            writes.wait_flowing()  # these are in the archive alone
            moment = math.ceil(time.time() + precision + EITHER_SIDE_SECONDS)
            time.sleep(max(moment + precision + EITHER_SIDE_SECONDS - time.time(), 0))
            writes.wait_flowing()
            with cluster.step("Let the archive catch up"):
                profile.await_archive(source.db)
        source.remove()
        with cluster.step("Restore to a point in time"):
            text = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
            create = functools.partial(database, name="restored")
            restored = profile.restore_to_time(backup.resource, source.bucket, create, text)
        source.check_copy(restored, moment - precision, moment + precision)


def _disorder(source: Source, first: Backup, second: Backup, third: Backup) -> str:
    running = Ref.of(first.resource)
    for _ in range(BRIEF_SECONDS):
        time.sleep(1)
        if not (verdict := has_begun(source.live(first))):
            return f"A later backup displaced {running}, which had begun: {verdict.seen}"
    earlier, later = source.live(second), source.live(third)
    if not has_begun(earlier) and has_begun(later) and source.outcome_of(later) is None:
        return f"{Ref.of(later)} has jumped the queue: it runs beside {running}, and the older {Ref.of(earlier)} waits"
    return ""


def _survive(source: Source, victim: str, kill: Kill) -> None:
    db = source.db
    with db.writing():
        with source.bucket.stalled():
            first = source.under_way("interrupted")
            with db.cluster.inject(kill):
                db.cluster.report("passed", f"{victim} was killed while {Ref.of(first.resource)} was under way")
        survivor = source.completed_or_removed(first)
        db.wait(ready)
        second = source.completed(source.begin("next"))
    source.remove()
    if survivor:
        source.restore_and_check(survivor, "from-interrupted")
    source.restore_and_check(second, "from-next")
