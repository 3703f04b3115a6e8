"""A member crawls, and yet never fails."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from seatrial.faults.by_agents import AGENTS, HeldByAgents
from seatrial.faults.draws import MEMBERS, Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget, pods_of
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj
from seatrial.model.promises import Promises

_PARTS = ("processor", "disk")


@dataclass(unsafe_hash=True)
class SlowMember(HeldByAgents):
    """Leave a member 2% of one processor, or 10 writes a second to each of its volumes.

    Example::

        with cluster.inject(SlowMember(db.replica, part="disk"), seconds=30):
            pass
    """

    target: MemberTarget
    _: KW_ONLY
    part: Literal["processor", "disk"] = "processor"

    name = "slow-member"
    script = AGENTS / "throttle.py"
    action = "slow"
    disturbs = Area.TARGET
    draws = tuple(
        Draw(
            f"slow-{part}",
            f"slow down the {part} of {{whom}}",
            at=MEMBERS,
            options={"part": part},
            weight=0.5,
            relies_on=Area.NODES | Area.TARGET,
        )
        for part in _PARTS
    )

    def aim(self, site: Site) -> JournalledFault:
        if self.part not in _PARTS:
            raise UsageError(f"SlowMember: part is {' or '.join(map(repr, _PARTS))}, not {self.part!r}.")
        return self._aim_at(f"Slow down the {self.part} of a member", pods_of(self.target, site))

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str:
        return ""

    def _common_plan(self) -> Obj:
        return super()._common_plan() | {"what": self.part}
