"""Deletes members' pods, to see what outlives them."""

from collections.abc import Collection

from seatrial import Condition, Database, State, Verdict, ready, supports


def replace_pods(db: Database, names: Collection[str], expectation: str) -> None:
    """Returns once the database is ready again. `expectation` completes "waiting for the database to ..."."""
    old = {member.pod["metadata"]["uid"]: member.name for member in db.members() if member.name in names}
    for name in old.values():
        db.cluster.delete("Pod", name)

    def has_come_back(state: State) -> Verdict:
        left = [member.name for member in state.members if member.pod["metadata"]["uid"] in old]
        return Verdict(False, f"still there: {', '.join(left)}") if left else ready(state)

    db.wait(Condition(expectation, has_come_back), timeout=600 if len(old) > 1 else 300)
    db.wait(ready)


def replace_a_member(db: Database, among: Collection[str], change: str) -> str:
    """The primary if possible: it then starts anew, and every replica must connect anew too."""
    primary = db.primary().name if supports(db.profile, "primary") else ""
    doomed = primary if primary in among else max(among)
    replace_pods(db, [doomed], f"take back a member that restarts after {change}")
    return doomed
