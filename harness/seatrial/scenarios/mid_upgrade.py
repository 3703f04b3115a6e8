"""Finds the middle of an upgrade, and checks afterwards that a fault fell into it."""

from collections.abc import Sequence

from seatrial import Condition, Database, Inconclusive, Member, State, Verdict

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

    def check_unfinished(self) -> None:
        """A member that is still on the old version now was so at the kill too."""
        report = self._db.cluster.report
        if waiting := ", ".join(self._waiting(self._db.members())):
            report("passed", f"the operator was killed with {waiting} still to upgrade")
        elif self._is_gradual:
            raise Inconclusive(_TOO_LATE)
        else:
            why = "every member got the new version at once, so the operator was killed while they started"
            report("not checked", f"whether a restarted operator upgrades the remaining members: {why}")

    def _has_begun(self, state: State) -> Verdict:
        affected = [member for member in state.members if member.name not in self._unaffected]
        moved = [member.name for member in affected if self._db.profile.runs(member, state.spec)]
        is_whole = len(state.members) == self._db.profile.member_count(state.spec)
        if is_whole and all(member.is_ready and state.runs(member) for member in affected):
            raise Inconclusive(_TOO_LATE)
        self._is_gradual = bool(self._waiting(affected))
        return Verdict(bool(moved), f"on the new version: {', '.join(moved) or 'none'}")

    def _waiting(self, members: Sequence[Member]) -> list[str]:
        staying = (member for member in members if not member.is_terminating)
        return [member.name for member in staying if not self._db.profile.runs(member, self._db.spec)]
