"""Upgrades, scaling and deletion, each under the workload."""

import contextlib
from collections.abc import Callable

import pytest

from seatrial.model import kinds
from seatrial.model.errors import BrokenPromise, Inconclusive
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Kind, Obj, Ref, labels_of, name_of, uid_of
from seatrial.model.pods import claims_of, restarts_of
from seatrial.profiles.readiness import ready
from seatrial.profiles.state import State
from seatrial.scenarios.base import (
    MakeDatabase,
    Scenarios,
    can_scale,
    require_scaling,
    require_two_versions,
)
from seatrial.scenarios.sizes import other_size
from seatrial.scenarios.versions import assert_members_report_version
from seatrial.testbed.cluster import Cluster
from seatrial.testbed.database import Database
from seatrial.wait.conditions import Condition, Verdict
from seatrial.wait.view import View
from seatrial.wait.waiter import Wait

SETTLE_SECONDS = 20


class Changes(Scenarios):
    @pytest.mark.upgrade
    def test_rolling_upgrade(self, database: MakeDatabase) -> None:
        """Every member moves to the new version, and writes pause no longer than promised."""
        require_two_versions(self.profile)
        db = database()
        with db.writing() as writes:
            db.upgrade()
            db.wait(ready, timeout=600)
            assert_members_report_version(db)
        writes.assert_none_lost()
        writes.assert_paused_at_most(db.profile.promises.upgrade_pause, "the rolling upgrade")

    @pytest.mark.scaling
    def test_scale_out_and_in(self, database: MakeDatabase) -> None:
        """The size changes by the profile's `scale_by`, and back."""
        db = database()
        require_scaling(db)
        with db.writing() as writes:
            for replicas in (other_size(db), db.spec.replicas):
                db.scale(replicas)
                db.wait(ready)
        writes.assert_none_lost()

    @pytest.mark.upgrade
    def test_bad_spec_rolled_back(self, database: MakeDatabase) -> None:
        """After a change to an image that does not exist, the old spec makes the database whole again."""
        if self.profile.promises.rollback_needs_force:
            self.profile._require("force")
        db = database()
        good = db.spec.version
        with db.writing() as writes:
            db.break_image()
            db.upgrade(good)
            if db.profile.promises.rollback_needs_force:
                db.profile.force(db)
            db.wait(ready, early_stop=False)  # it begins broken
            if db.profile.promises.rollback_needs_force:
                db.profile.after_force(db)
            assert_members_report_version(db)
        writes.assert_none_lost()

    @pytest.mark.upgrade
    @pytest.mark.operator_fault
    @pytest.mark.disruptive
    def test_operator_killed_in_upgrade(self, database: MakeDatabase) -> None:
        """The operator gets SIGKILL when some members run the new version and others do not."""
        require_two_versions(self.profile)
        db = database()

        def begin_upgrade() -> None:
            db.upgrade()
            db.wait(Condition("be in the middle of its upgrade", _is_half_upgraded))

        with db.writing() as writes:
            with db.cluster.operator_killed(just_before=begin_upgrade):
                pass
            db.wait(ready, timeout=600)
            assert_members_report_version(db)
        writes.assert_none_lost()

    @pytest.mark.upgrade
    @pytest.mark.disruptive
    def test_operator_upgrade(self, database: MakeDatabase, cluster: Cluster) -> None:
        """A database made by the previous release is taken over by this one, and restarts only if promised."""
        with contextlib.ExitStack() as stack:
            with cluster.previous_operator():
                db = database()
                writes = stack.enter_context(db.writing())
                before, old_operator = _lives(db), set(map(uid_of, cluster._operator_pods()))
            if old_operator & set(map(uid_of, cluster._operator_pods())):
                raise Inconclusive(
                    "The operator's previous release and this one run the same pods, so nothing was upgraded."
                )
            db.wait(ready, timeout=600, stable_for=SETTLE_SECONDS)
            if not db.profile.promises.operator_upgrade_restarts_members:
                _assert_undisturbed(db, before, "the operator's upgrade")
            if can_scale(db):  # the new operator must also act on it
                db.scale(other_size(db))
                db.wait(ready)
        writes.assert_none_lost()

    @pytest.mark.deletion
    def test_delete_leaves_nothing(self, database: MakeDatabase, cluster: Cluster) -> None:
        """Everything that came with the database goes with it, except the volumes that the profile keeps."""
        before = set(map(uid_of, _everything(cluster)))
        db = database()
        with db.writing() as writes:
            pass
        writes.assert_none_lost()
        own = {Ref.of(obj) for obj in db.profile._objects(db.spec) if Kind.of(obj) != db.profile.kind}
        db.delete()

        def is_expected(obj: Obj) -> bool:
            kept = db.profile.promises.keeps_volumes and Kind.of(obj) == kinds.CLAIM
            return kept or uid_of(obj) in before or Ref.of(obj)._replace(namespace="") in own

        _await_none_left(db, lambda: [obj for obj in _everything(cluster) if not is_expected(obj)])

    @pytest.mark.deletion
    def test_second_database(self, database: MakeDatabase, cluster: Cluster) -> None:
        """One of two databases is deleted with its volumes and made again; the other never notices."""
        first = database()
        claims = {claim for member in first.members() for claim in claims_of(member.pod)}
        second = database(name="other")
        before = _lives(second)
        with second.writing() as writes:
            first.delete()
            for claim in claims:
                cluster.delete(kinds.CLAIM, claim)
            _await_none_left(first, lambda: [obj for obj in cluster.list(kinds.CLAIM) if name_of(obj) in claims])
            with database(name=first.name).writing() as writes_after:
                pass
            second.wait(ready)
        _assert_undisturbed(second, before, "the other database's deletion and return")
        writes.assert_none_lost()
        writes_after.assert_none_lost()


def _is_half_upgraded(state: State) -> Verdict:
    moved = [member.name for member in state.members if state._profile.runs(member, state.spec)]
    if moved and ready(state):
        raise Inconclusive("The upgrade was over before the operator could be killed.")
    return Verdict(bool(moved), f"on the new version: {', '.join(moved) or 'none'}")


def _lives(db: Database) -> dict[str, tuple[str, int]]:
    return {member.name: (uid_of(member.pod), restarts_of(member.pod)) for member in db.members()}


def _assert_undisturbed(db: Database, before: dict[str, tuple[str, int]], by: str) -> None:
    after = _lives(db)
    if restarted := [name for name, life in before.items() if after.get(name) != life]:
        raise BrokenPromise(f"{', '.join(restarted)} restarted during {by}, which the profile does not allow")


def _everything(cluster: Cluster) -> list[Obj]:
    """Of every kind that the cluster serves, since an operator may make any."""
    return [obj for obj in cluster._every_object() if HELPER_LABEL not in labels_of(obj)]


def _await_none_left(db: Database, leftovers: Callable[[], list[Obj]]) -> None:
    def gone(_: View) -> Verdict:
        left = [str(Ref.of(obj)) for obj in leftovers()]
        return Verdict(not left, f"left behind: {', '.join(left)}" if left else "")

    what = f"everything of {db._subject} to be removed"
    db._site.waiter.until(Wait(what=what, check=gone, subject=db._subject, timeout=180, every=2))
