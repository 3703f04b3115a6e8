"""Upgrades, scaling and deletion, each under the workload."""

import contextlib

import pytest

from seatrial import Cluster, Database, Kill, Ref, field_of, ready, supports

from .admission import refusal_of
from .base import MakeDatabase, Scenarios
from .leftovers import Inventory, await_none_left
from .mid_upgrade import MidUpgrade
from .operator_upgrades import SETTLE_SECONDS, upgraded_from
from .sizes import other_size
from .versions import assert_members_report_version
from .volumes import CLAIM


class Changes(Scenarios):
    @pytest.mark.upgrade
    @pytest.mark.seatrial_needs("upgrade")
    def test_rolling_upgrade(self, database: MakeDatabase) -> None:
        """Every member moves to the new version, and writes pause no longer than promised."""
        db = database()
        with db.writing() as writes:
            db.upgrade()
            db.wait(ready, timeout=600)
            assert_members_report_version(db)
        writes.assert_paused_at_most(db.profile.promises.upgrade_pause, "the rolling upgrade")

    @pytest.mark.scaling
    @pytest.mark.seatrial_needs("scaling")
    def test_scale_out_and_in(self, database: MakeDatabase) -> None:
        """The size changes by the profile's `scale_by`, and back."""
        db = database()
        with db.writing():
            for replicas in (other_size(db), db.spec.replicas):
                db.scale(replicas)
                db.wait(ready)

    @pytest.mark.upgrade
    @pytest.mark.seatrial_needs("rollback")
    def test_bad_spec_rolled_back(self, database: MakeDatabase) -> None:
        """After a change to an image that does not exist, the old spec makes the database whole again."""
        db = database()
        good = db.spec.version
        with db.writing():
            if refusal := refusal_of(db, db.break_image):
                db.cluster.report("not checked", f"a rollback: the bad image was refused. {refusal}")
                db.wait(ready, early_stop=False)
            else:
                _roll_back(db, good)
            assert_members_report_version(db)

    @pytest.mark.upgrade
    @pytest.mark.operator_fault
    @pytest.mark.disruptive(lane="operator")
    @pytest.mark.seatrial_needs("upgrade")
    def test_operator_killed_in_upgrade(self, database: MakeDatabase) -> None:
        """The operator gets SIGKILL when some members run the new version and others do not."""
        db = database()
        upgrade = MidUpgrade(db)
        with db.writing():
            with db.cluster.inject(Kill(db.cluster.operator), just_before=upgrade.begin):
                upgrade.check_unfinished()
            db.wait(ready, timeout=600)
            assert_members_report_version(db)

    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("operator_upgrade")
    def test_operator_upgrade(self, database: MakeDatabase, cluster: Cluster) -> None:
        """A database made by the previous release is taken over by this one, and restarts only if promised."""
        with contextlib.ExitStack() as stack:
            with upgraded_from(cluster):
                db = database()
                stack.enter_context(db.writing())
                before = _lives(db)
            db.wait(ready, timeout=600, stable_for=SETTLE_SECONDS)
            may_restart = db.profile.promises.operator_upgrade_restarts_members
            _assert_undisturbed(db, before, "the operator's upgrade", may_restart=may_restart)
            if supports(db.profile, "scaling"):  # the new operator must also act on it
                db.scale(other_size(db))
                db.wait(ready)
            else:
                text = "whether the new operator acts on the database: the profile cannot scale it"
                db.cluster.report("not checked", text)

    @pytest.mark.deletion
    def test_delete_leaves_nothing(self, database: MakeDatabase, cluster: Cluster) -> None:
        """Everything that came with the database goes with it, except the volumes that the profile keeps."""
        inventory = Inventory(cluster, self.profile)
        db = database()
        with db.writing():
            pass
        claims = _claims(db)
        db.delete()
        inventory.assert_nothing_left(db, claims)

    @pytest.mark.deletion
    def test_second_database(self, database: MakeDatabase, cluster: Cluster) -> None:
        """One of two databases is deleted with its volumes and made again; the other never notices."""
        first = database()
        claims = _claims(first)
        second = database(name="other")
        before = _lives(second)
        with second.writing():
            first.delete()
            for claim in claims:
                cluster.delete(CLAIM, claim)
            await_none_left(
                first, "lose its claims", lambda: [c for c in cluster.list(CLAIM) if Ref.of(c).name in claims]
            )
            with database(name=first.name).writing():
                pass
            second.wait(ready)
        _assert_undisturbed(second, before, "the other database's deletion and return")


def _roll_back(db: Database, version: str) -> None:
    db.upgrade(version)
    if db.profile.promises.rollback_needs_force:
        db.profile.force(db)
    db.wait(ready, early_stop=False)  # it begins broken
    if db.profile.promises.rollback_needs_force:
        db.profile.after_force(db)


def _claims(db: Database) -> set[str]:
    return {claim for member in db.members() for claim in member.claims}


def _lives(db: Database) -> dict[str, tuple[str, int]]:
    """Each member's UID, and how often its containers have restarted."""
    lives = {}
    for member in db.members():
        statuses = [*field_of(member.pod, "status.initContainerStatuses", [])]
        statuses += field_of(member.pod, "status.containerStatuses", [])
        lives[member.name] = member.pod["metadata"]["uid"], sum(status["restartCount"] for status in statuses)
    return lives


def _assert_undisturbed(
    db: Database, before: dict[str, tuple[str, int]], by: str, *, may_restart: bool = False
) -> None:
    after = _lives(db)
    restarted = ", ".join(name for name, life in before.items() if after.get(name) != life)
    if not restarted:
        db.cluster.report("passed", f"none of {len(before)} members restarted during {by}")
    elif may_restart:
        db.cluster.report("allowed", f"{restarted} restarted during {by}, which the profile allows")
    else:
        db.cluster.report("failed", f"{restarted} restarted during {by}, which the profile does not allow")
