"""Finds the middle of an upgrade, and proves afterwards that a fault fell into it."""

from collections.abc import Sequence

from seatrial.api.database import Database
from seatrial.api.readiness import runs_spec
from seatrial.api.state import Member, State
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive
from seatrial.model.objects import is_terminating
from seatrial.model.pods import is_ready
from seatrial.observe.wait.conditions import Condition, Verdict

_TOO_LATE = "The upgrade was over before the operator could be killed."


class MidUpgrade:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._unaffected: set[str] = set()
        """Members, such as proxies, whose images are the same in both versions."""
        self._is_gradual = False

    def begin(self) -> None:
        """Returns once the first member has been moved."""
        db, before = self._db, self._db.members()
        db.upgrade()
        self._unaffected = {member.name for member in before if db.profile.runs(member, db.spec)}
        db.wait(Condition("be in the middle of its upgrade", self._has_begun))

    def prove_unfinished(self) -> None:
        """A member that is still on the old version now was so at the kill too."""
        if waiting := ", ".join(self._waiting(self._db.members())):
            check = Check("passed", f"the operator was killed with {waiting} still to upgrade")
        elif self._is_gradual:
            raise Inconclusive(_TOO_LATE)
        else:
            why = "every member got the new version at once, so the operator was killed while they started"
            check = Check("not checked", f"whether a restarted operator upgrades the remaining members: {why}")
        check.announce(self._db._access.steps)

    def _has_begun(self, state: State) -> Verdict:
        affected = [member for member in state.members if member.name not in self._unaffected]
        moved = [member.name for member in affected if self._db.profile.runs(member, state.spec)]
        is_whole = len(state.members) == self._db.profile.member_count(state.spec)
        if is_whole and all(is_ready(member.pod) and runs_spec(member, state) for member in affected):
            raise Inconclusive(_TOO_LATE)
        self._is_gradual = bool(self._waiting(affected))
        return Verdict(bool(moved), f"on the new version: {', '.join(moved) or 'none'}")

    def _waiting(self, members: Sequence[Member]) -> list[str]:
        db = self._db
        return [m.name for m in members if not db.profile.runs(m, db.spec) and not is_terminating(m.pod)]
