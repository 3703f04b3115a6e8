"""What a database is at one moment, its objects and its logins, and how two such inventories differ."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from seatrial.search.changes.logins import Login
from seatrial.search.changes.values import Change
from seatrial.search.end_state import EXISTS, Difference, EndState, differences


@dataclass(frozen=True)
class Inventory:
    state: EndState
    logins: Mapping[Login, str]
    """Why each cannot log in. Empty for those that can."""

    @property
    def working_logins(self) -> set[Login]:
        return {login for login, error in self.logins.items() if not error}


class Comparison:
    """Ignores whatever differs between inventories of databases that nobody has changed."""

    def __init__(self, unchanged: Sequence[Inventory]) -> None:
        first, *others = (inventory.state for inventory in unchanged)
        self._unsteady = {key for other in others for key in first.keys() | other if first.get(key) != other.get(key)}

    def problems(self, expected: Sequence[Inventory], found: Inventory, other: str) -> list[str]:
        """`other` says where the expected inventories come from. What differs among them is ignored too."""
        locked_out = set.intersection(*(inventory.working_logins for inventory in expected)) - found.working_logins
        return [
            *(
                f"{login} cannot log in; {other}, it could: {found.logins.get(login, 'that key is gone')}"
                for login in sorted(locked_out)
            ),
            *(entry.against(other) for entry in self._differences(expected, found)),
        ]

    def inert(self, batch: Sequence[Change], before: Inventory, after: Inventory) -> list[Change]:
        """Beside others that altered something, only a change with a word of its own can be told to be inert."""
        if not self._differences([before], after) and before.working_logins == after.working_logins:
            return list(batch)
        words = set(re.findall(r"\w+", str(after.state)))
        return [change for change in batch if change.word and change.word not in words]

    def _differences(self, expected: Sequence[Inventory], found: Inventory) -> list[Difference]:
        every = differences([inventory.state for inventory in expected], found.state)
        return [entry for entry in every if not {entry[:2], (entry.object, EXISTS)} & self._unsteady]
