"""The four scenarios that every operator should pass."""

import pytest

from seatrial.model.errors import BrokenPromise
from seatrial.model.objects import dig
from seatrial.model.pods import claims_of, is_ready
from seatrial.profiles.readiness import ready
from seatrial.profiles.state import State
from seatrial.scenarios.base import (
    MakeDatabase,
    Scenarios,
    require_two_versions,
    survive_api_fault,
    survive_node_fault,
)
from seatrial.scenarios.versions import assert_members_report_version
from seatrial.testbed.database import Database
from seatrial.wait.conditions import Condition, Verdict

STUCK_SECONDS = 20


class Essentials(Scenarios):
    """Subclass this with a `profile` for create, force upgrade, node reboot and API-server outage."""

    @pytest.mark.essential
    def test_create(self, database: MakeDatabase) -> None:
        """The members are ready and on volumes, every Service has endpoints, and writes work through the Service."""
        db = database()
        _assert_on_volumes(db)
        assert_members_report_version(db)
        with db.writing() as writes:
            pass
        writes.assert_none_lost()

    @pytest.mark.essential
    @pytest.mark.upgrade
    def test_force_upgrade(self, database: MakeDatabase) -> None:
        """A broken database stays stuck on a good new version until it is forced, and then runs it."""
        self.profile._require("force")
        require_two_versions(self.profile)
        db = database()
        with db.writing() as writes:
            db.profile.sabotage(db)
            db.upgrade()
            if db.profile.promises.stuck_without_force:
                db.holds(Condition("stay stuck until it is forced", _is_stuck), seconds=STUCK_SECONDS)
            db.profile.force(db)
            db.wait(ready, early_stop=False)  # it begins broken, and in a way that does not heal by itself
            db.profile.after_force(db)
            assert_members_report_version(db)
        writes.assert_none_lost()

    @pytest.mark.essential
    @pytest.mark.node_fault
    @pytest.mark.disruptive
    def test_node_reboot(self, database: MakeDatabase) -> None:
        """The primary's node loses power until another member takes writes; then every member recovers."""
        survive_node_fault(database(), "power-cut", brief=False)

    @pytest.mark.essential
    @pytest.mark.api_fault
    @pytest.mark.disruptive
    def test_api_server_outage(self, database: MakeDatabase) -> None:
        """The API server stops just after a change. Writes go on as promised, and the change is finished afterwards."""
        survive_api_fault(database(), None)


def _assert_on_volumes(db: Database) -> None:
    for member in filter(db.profile.stores_data, db.members()):
        claims = [db.cluster.get("PersistentVolumeClaim", name) for name in claims_of(member.pod)]
        if not any(dig(claim, "status.phase") == "Bound" for claim in claims):
            scratch = [volume["name"] for volume in dig(member.pod, "spec.volumes", []) if "emptyDir" in volume]
            raise BrokenPromise(
                f"Pod/{member.name} has no persistent volume, so its data goes with the pod"
                + (f"\n  on emptyDir: {', '.join(scratch)}" if scratch else "")
            )


def _is_stuck(state: State) -> Verdict:
    moved = [member.name for member in state.members if state._profile.runs(member, state.spec)]
    if moved:
        return Verdict(False, f"{', '.join(moved)} moved to {state.spec.version} unforced")
    if all(is_ready(member.pod) for member in state.members):
        return Verdict(False, "every member is ready, so nothing was broken")
    return Verdict(True)
