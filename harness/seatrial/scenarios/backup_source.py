"""Takes backups of one database, and restores them."""

import functools
import math
import time
from typing import Any, NamedTuple, cast

import pytest

from seatrial import (
    Backups,
    Bucket,
    Cluster,
    Condition,
    Database,
    Inconclusive,
    Kind,
    OperatorFailure,
    Profile,
    Ref,
    State,
    Unsupported,
    Verdict,
    deleted,
    field_of,
    ready,
)

from .base import MakeDatabase, report_loss

Obj = dict[str, Any]

BACKUP_SECONDS = 600
_NOT_BEGUN = ("", "new", "pending", "scheduled", "prepare")


class Backup(NamedTuple):
    resource: Obj
    since: float
    """It must hold what was acknowledged before."""
    until: float = math.inf
    """It may hold nothing that began later."""


class Source:
    """A database with a bucket to back it up to."""

    def __init__(self, db: Database, bucket: Bucket, database: MakeDatabase) -> None:
        """`database` makes those that are restored."""
        self.db, self.bucket, self._database = db, bucket, database
        self._cluster, self._profile = db.cluster, cast(Backups, db.profile)
        self.outcome_of = self._profile.backup_outcome

    @classmethod
    def created(cls, database: MakeDatabase, cluster: Cluster, profile: Profile) -> "Source":
        bucket = cluster.bucket()
        return cls(database(patch=cast(Backups, profile).with_backups(bucket)), bucket, database)

    @classmethod
    def made_of(cls, db: Database) -> "Source":
        bucket = db.cluster.bucket()
        if patch := cast(Backups, db.profile).with_backups(bucket):
            db.patch(patch)
            db.wait(ready)
        return cls(db, bucket, functools.partial(Database, db.cluster))

    def begin(self, name: str) -> Backup:
        with self._cluster.step("Ask for a backup"):
            since = time.time()
            time.sleep(self._profile.backup_lag * self._cluster.timeout_scale)
            [resource] = self._cluster.apply(self._profile.backup_request(self.db, self.bucket, name))
        return Backup(resource, since)

    def live(self, backup: Backup) -> Obj:
        return self._cluster.get(Kind.of(backup.resource), Ref.of(backup.resource).name) or backup.resource

    def remove(self) -> None:
        """A restore that could reach the running database might copy that, and not the backup."""
        if self._profile.restore_needs_source:
            self._cluster.report("not checked", "a restore without its source: the profile has restore_needs_source")
            return
        self.db.delete()
        self.db.wait(Condition[State]("lose its pods", lambda state: not state.members), early_stop=False)

    def completed(self, backup: Backup) -> Backup:
        backup = self._ended(backup, early_stop=True)
        if not self.outcome_of(backup.resource):
            self._cluster.report("failed", f"{Ref.of(backup.resource)} has failed: {_status_of(backup.resource)}")
        return backup

    def completed_or_removed(self, backup: Backup) -> Backup | None:
        """For one that was disturbed, and so may fail if it says so. None if it has."""
        backup = self._ended(backup, early_stop=False)
        if self.outcome_of(backup.resource):
            return backup
        ref = Ref.of(backup.resource)
        self._cluster.report("allowed", f"{ref} has failed, and says so: {_status_of(backup.resource)}")
        self._cluster.delete(Kind.of(backup.resource), ref.name)  # or it would be blamed for any slow wait
        self._cluster.wait(Kind.of(backup.resource), ref.name, deleted)
        return None

    def restored(self, backup: Backup, name: str) -> Database:
        is_empty = self.bucket.is_empty()  # which is no fault if the backup is kept elsewhere, as a snapshot is
        try:
            with self._cluster.step("Restore the backup"):
                create = functools.partial(self._database, name=name)
                restored: Database = self._profile.restore_backup(backup.resource, self.bucket, create)
        except (OperatorFailure, Unsupported, pytest.skip.Exception) as error:
            if is_empty:
                text = f"{Ref.of(backup.resource)} reports success, but has stored nothing and cannot be restored"
                report_loss(self._cluster, text, "its bucket is empty", str(error).partition("\n")[0])
            raise
        restored.wait(ready, timeout=BACKUP_SECONDS)
        return restored

    def check_restored(self, restored: Database, backup: Backup) -> None:
        if self._profile.restore_rolls_forward:
            self._cluster.report("not checked", "which backup was restored: the profile has restore_rolls_forward")
        self.check_copy(restored, backup.since, math.inf if self._profile.restore_rolls_forward else backup.until)

    def restore_and_check(self, backup: Backup, name: str) -> None:
        self.check_restored(self.restored(backup, name), backup)

    def check_copy(self, restored: Database, since: float, until: float = math.inf) -> None:
        restored.wait(ready, timeout=BACKUP_SECONDS)
        restored.assert_copy_of(self.db, since=since, until=until)
        with restored.writing():
            pass

    def under_way(self, name: str) -> Backup:
        """While the bucket is stalled: a backup of so little data would be over at once."""
        backup = self.begin(name)
        kind, ref = Kind.of(backup.resource), Ref.of(backup.resource)
        now = self._cluster.wait(kind, ref.name, Condition("begin", has_begun), early_stop=False)
        if self.outcome_of(now) is not None:
            raise Inconclusive(f"{ref} has ended before it could be disturbed: {_status_of(now)}")
        return backup

    def _ended(self, backup: Backup, *, early_stop: bool) -> Backup:
        def has_ended(resource: Obj) -> Verdict:
            return Verdict(self.outcome_of(resource) is not None, _status_of(resource))

        kind, name = Kind.of(backup.resource), Ref.of(backup.resource).name
        ends = Condition("succeed or fail", has_ended)
        resource = self._cluster.wait(kind, name, ends, timeout=BACKUP_SECONDS, early_stop=early_stop)
        return Backup(resource, backup.since, time.time())


def has_begun(backup: Obj) -> Verdict:
    phase = str(field_of(backup, "status.phase") or field_of(backup, "status.state", "")).lower()
    return Verdict(phase not in _NOT_BEGUN if phase else bool(backup.get("status")), _status_of(backup))


def _status_of(backup: Obj) -> str:
    status = backup.get("status") or {}
    said = [status.get(field) for field in ("phase", "state", "error", "failureReason", "message")]
    said += [each.get("message") or each.get("type") for each in status.get("conditions", [])[-1:]]
    return "; ".join(" ".join(str(words).split()) for words in said if words) or "its status says nothing"
