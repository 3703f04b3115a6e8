"""Volumes that grow, fill up and get lost."""

import math
import re
import time
from typing import Any, cast

import pytest

from seatrial import (
    Condition,
    Database,
    Inconclusive,
    LogVolume,
    Resizing,
    State,
    Unsupported,
    Verdict,
    VolumeFull,
    VolumeLost,
    deleted,
    field_of,
    ready,
)

from .base import BRIEF_SECONDS, MakeDatabase, Scenarios
from .volumes import CLAIM, file_system_sizes

FULL_SECONDS = 60
REFILL_SECONDS = 60


class Disks(Scenarios):
    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("resizing")
    def test_volume_resize(self, database: MakeDatabase) -> None:
        """Under writes, the claims and the file systems of every member grow."""
        db = database()
        (size, count), before = doubled_claims(db), file_system_sizes(db)
        with db.writing() as writes:
            grow_claims(db, size, count)
            db.wait(ready)
            db.cluster.report("passed", f"{count} claims have grown to {size}")
            _assert_file_systems_grew(db, before)
        writes.assert_paused_at_most(db.profile.promises.upgrade_pause, "the resize")

    @pytest.mark.member_fault
    @pytest.mark.disruptive(alone=False)
    @pytest.mark.seatrial_needs("replica")
    @pytest.mark.parametrize("claim", ["deleted", "kept"])
    def test_volume_lost(self, database: MakeDatabase, claim: str) -> None:
        """The primary loses its data, or without failover a replica. It is rebuilt, and holds the same rows."""
        db = database()
        promises = db.profile.promises
        with db.writing():
            member = db.primary() if promises.failover else db.replica()
            with db.cluster.inject(VolumeLost(member, keep_claims=claim == "kept")):
                pass
            may_need_help = claim == "kept" and not promises.refills_empty_volume
            rebuilds = Condition("rebuild the member, if it does", ready)
            if may_need_help and not db.happens(rebuilds, within=REFILL_SECONDS):
                text = f"{member.name} was not rebuilt on its empty volume, so its claims were deleted"
                db.cluster.report("allowed", f"{text} (the profile does not promise refills_empty_volume)")
                with db.cluster.inject(VolumeLost(member)):
                    pass
            db.wait(ready, timeout=600)

    @pytest.mark.member_fault
    @pytest.mark.seatrial_needs("log_volume", "replica")
    def test_claims_go_one_by_one(self, database: MakeDatabase) -> None:
        """A replica's pod and claims are deleted, and one claim lingers, as it does under a snapshot. It is rebuilt."""
        db = database(patch=cast(LogVolume, self.profile).with_log_volume())
        with db.writing():
            cluster, member = db.cluster, db.replica()
            if len(member.claims) < 2:
                cluster.report("failed", f"Pod/{member.name} has no second claim, though a log volume was asked for")
            *others, last = member.claims
            finalizers = [*field_of(cluster.get(CLAIM, last), "metadata.finalizers", []), "seatrial.dev/lingers"]
            cluster.patch(CLAIM, last, {"metadata": {"finalizers": finalizers}})
            try:
                for claim in member.claims:
                    cluster.delete(CLAIM, claim)
                cluster.delete("Pod", member.name)
                cluster.wait("Pod", member.name, deleted, early_stop=False)
                for claim in others:
                    cluster.wait(CLAIM, claim, deleted, early_stop=False)
                time.sleep(BRIEF_SECONDS)
            finally:
                cluster.patch(CLAIM, last, {"metadata": {"finalizers": None}})
            db.wait(ready, timeout=600)

    @pytest.mark.member_fault
    @pytest.mark.disruptive(alone=False)
    @pytest.mark.seatrial_needs("primary")
    def test_disk_full(self, database: MakeDatabase) -> None:
        """The primary's volumes are full until writes stall. None is lost, and it recovers once there is room."""
        db = database()
        with db.writing() as writes:
            with db.cluster.inject(VolumeFull(db.primary)) as fault:
                stalls = Condition[State](
                    "stall its writes, if it does", lambda _: writes.longest_gap(since=fault.began) >= BRIEF_SECONDS
                )
                has_stalled = db.happens(stalls, within=FULL_SECONDS)
                if not (failed := writes.failed(since=fault.began)):
                    db.cluster.report(
                        "not checked", "a full disk: it failed no write, so this test has checked nothing"
                    )
                elif has_stalled:
                    db.cluster.report("passed", f"the full disk failed {failed} writes, and stalled the rest")
                else:
                    text = f"recovery from a stall: {failed} writes failed, but none paused for {BRIEF_SECONDS} s"
                    db.cluster.report("not checked", text)
            db.wait(ready, timeout=600)


def doubled_claims(db: Database) -> tuple[str, int]:
    """The size to ask for, and how many claims must grow to it."""
    names = [name for member in filter(db.profile.stores_data, db.members()) for name in member.claims]
    claims = [db.cluster.get(CLAIM, name) or {} for name in names]
    _require_expansion(db, claims)
    return f"{math.ceil(2 * max(map(_capacity, claims)) / 2**30)}Gi", len(names)


def grow_claims(db: Database, size: str, count: int) -> None:
    def have_grown(state: State) -> Verdict:
        own = [name for member in filter(db.profile.stores_data, state.members) for name in member.claims]
        small = [name for name in own if _capacity(state.get(CLAIM, name)) < _bytes(size)]
        return Verdict(len(own) >= count and not small, f"still smaller: {', '.join(small) or 'none'}")

    cast(Resizing, db.profile).request_resize(db, size)
    db.wait(Condition(f"have claims of {size}", have_grown), timeout=600)


def _require_expansion(db: Database, claims: list[dict[str, Any]]) -> None:
    if not claims:
        raise Inconclusive(f"No member of {db} has a volume claim, so nothing can grow.")
    for name in sorted({field_of(claim, "spec.storageClassName", "") for claim in claims}):
        if not name or not field_of(db.cluster.get("StorageClass", name), "allowVolumeExpansion"):
            raise Unsupported(f"the storage class {name or '(none)'} does not allow volume expansion")


def _assert_file_systems_grew(db: Database, before: dict[tuple[str, str], int]) -> None:
    """Each claim has at least doubled. A member may have been replaced, so the paths are compared, not the pods."""
    report, after = db.cluster.report, file_system_sizes(db)
    smallest = {path: min(size for (_, other), size in before.items() if other == path) for _, path in before}
    grown = {place: size > 1.5 * smallest[place[1]] for place, size in after.items() if place[1] in smallest}
    if small := [
        f"{path} of {member} has {after[member, path] >> 20} MiB" for (member, path), ok in grown.items() if not ok
    ]:
        report("failed", f"The claims of {db} have grown, but not every file system has", *small)
    if grown:
        report("passed", f"{len(grown)} file systems have grown, to {min(after[p] for p in grown) >> 20} MiB or more")
    measured = {member for member, _ in grown}
    if unknown := [m.name for m in filter(db.profile.stores_data, db.members()) if m.name not in measured]:
        report("not checked", f"the size of the file systems of {', '.join(unknown)}: `df` does not tell")


def _capacity(claim: dict[str, Any] | None) -> float:
    return _bytes(field_of(claim, "status.capacity.storage", "0"))


def _bytes(quantity: str) -> float:
    number, prefix, binary = re.findall(r"([\d.]+(?:e\d+)?)([mkKMGTPE]?)(i?)", quantity)[0]
    power = -1 if prefix == "m" else " KMGTPE".index(prefix.upper() or " ")
    return float(float(number) * (1024 if binary else 1000) ** power)
