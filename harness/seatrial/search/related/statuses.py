"""What related objects say of themselves, under each role of their database."""

from collections.abc import Sequence

from seatrial.model.backups import outcome_of
from seatrial.model.objects import Obj
from seatrial.search.end_state import Difference, EndState, end_state


class Statuses:
    """Only a yes or a no counts, and only one that depends on the role. The rest may move by itself."""

    def __init__(self) -> None:
        self._when_created: dict[str, EndState] = {}

    def note(self, role: str, objects: Sequence[Obj]) -> None:
        self._when_created[role] = _answers_in(_state_of(objects))

    def stale(self, role: str, objects: Sequence[Obj]) -> list[str]:
        """What they still say as under another role. Empty too unless they have been created under both."""
        if (due := self._when_created.get(role)) is None:
            return []
        ongoing = _state_of([obj for obj in objects if outcome_of(obj) is None])  # an ended backup stays as it is
        now, standing = _answers_in(ongoing), {family for family, _ in ongoing}
        return [
            Difference(*key, due.get(key, []), now.get(key, [])).against(f"created under a {role} one")
            for other in self._when_created.values()
            for key in sorted(due.keys() | other.keys())
            if key[0] in standing and now.get(key) == other.get(key) != due.get(key)
        ]


def _state_of(objects: Sequence[Obj]) -> EndState:
    return end_state(objects, "<namespace>", ())


def _answers_in(state: EndState) -> EndState:
    statuses = ((key, said) for key, said in state.items() if key[1].startswith("status."))
    return {key: said for key, said in statuses if said[0].lower() in ("true", "false")}
