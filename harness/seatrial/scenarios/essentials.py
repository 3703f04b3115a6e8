"""The four scenarios that every operator should pass."""

import pytest

from seatrial.api.database import Database
from seatrial.api.readiness import ready
from seatrial.api.state import State
from seatrial.model.checks import Check
from seatrial.model.errors import Unsupported
from seatrial.model.pods import is_ready
from seatrial.observe.wait.conditions import Condition, Verdict
from seatrial.scenarios.admission import refusal_of
from seatrial.scenarios.base import (
    MakeDatabase,
    Scenarios,
    require_two_versions,
    survive_api_fault,
    survive_node_fault,
)
from seatrial.scenarios.versions import assert_members_report_version
from seatrial.scenarios.volumes import assert_on_volumes, assert_volumes_hold_data

STUCK_SECONDS = 20


class Essentials(Scenarios):
    """Subclass this with a `profile` for create, force upgrade, node reboot and API-server outage."""

    @pytest.mark.essential
    def test_create(self, database: MakeDatabase) -> None:
        """The members are ready and on volumes, every Service has endpoints, and writes work through the Service."""
        db = database()
        assert_on_volumes(db)
        assert_members_report_version(db)
        with db.writing() as writes:
            pass
        writes.assert_none_lost()
        assert_volumes_hold_data(db)

    @pytest.mark.essential
    @pytest.mark.upgrade
    def test_force_upgrade(self, database: MakeDatabase) -> None:
        """A broken database stays stuck on a good new version until it is forced, and then runs it."""
        self.profile._require("force")
        require_two_versions(self.profile)
        db = database()
        with db.writing() as writes:
            if refusal := refusal_of(db, lambda: db.profile.sabotage(db)):
                raise Unsupported(f"the profile needs a sabotage() that the operator does not refuse. {refusal}")
            db.upgrade()
            _assert_stuck(db)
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


def _assert_stuck(db: Database) -> None:
    steps = db._access.steps
    if not db.profile.promises.stuck_without_force:
        text = "whether the upgrade needed forcing: the profile does not promise stuck_without_force"
        Check("not checked", text).announce(steps)
        return
    db.holds(Condition("stay stuck until it is forced", _is_stuck), seconds=STUCK_SECONDS)
    Check("passed", f"the broken database stayed stuck for {STUCK_SECONDS} s, until it was forced").announce(steps)


def _is_stuck(state: State) -> Verdict:
    moved = [member.name for member in state.members if state._profile.runs(member, state.spec)]
    if moved:
        return Verdict(False, f"{', '.join(moved)} moved to {state.spec.version} unforced")
    if all(is_ready(member.pod) for member in state.members):
        return Verdict(False, "every member is ready, so nothing was broken")
    return Verdict(True)
