"""A member runs out of space."""

from dataclasses import dataclass

from seatrial.faults.draws import MEMBERS, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget
from seatrial.faults.volumes import VolumeFault
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive
from seatrial.model.objects import Ref
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability

_CRUMBS = 256 * 1024
"""The bytes that a full file system may still call free."""


@dataclass(unsafe_hash=True)
class VolumeFull(VolumeFault):
    """Leave no free space on a member's volumes. They must be of seatrial's own storage class.

    Example::

        with cluster.inject(VolumeFull(db.primary), seconds=30):
            pass
    """

    target: MemberTarget

    name = "fill-volumes"
    draws = (
        Draw(
            "fill",
            "fill the volumes of {whom}",
            at=MEMBERS,
            weight=0.5,
            is_alone=True,
            cluster_needs=(Capability.DISKS,),
        ),
    )

    def aim(self, site: Site) -> JournalledFault:
        self._aim_at(self.target, site, "filled")
        return self

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str:
        return ""

    @property
    def title(self) -> str:
        return "Fill the volumes of a member"

    def inject(self, access: Access) -> None:
        if (free := max(map(int, self._on_each_disk(access, "fill")))) > _CRUMBS:
            raise Inconclusive(f"{self.title}: the fault did not take effect, for {free} bytes are still free.")

    def in_effect(self, access: Access) -> Verdict:
        pod = Ref("Pod", self.targets[0]["namespace"], self.targets[0]["name"])
        if not all(self._on_each_disk(access, "is_filled")):
            text = f"the whole length of the fault: a volume of {pod} was removed during it"
            Check("not checked", text).announce(access.steps)
            return Verdict(True)
        findings = access.evidence.findings(access.recorder.snapshot(), None)
        if found := next((f for f in findings if (f.cause, f.object) == ("storage.full", pod)), None):
            Check("passed", f"the diagnosis was {found.cause}: {found.summary}").announce(access.steps)
        else:
            text = f"whether {pod} ran out of space: the end of its log does not say so"
            Check("not checked", text).announce(access.steps)
        return Verdict(True)

    def undo(self, access: Access) -> None:
        self._on_each_disk(access, "unfill")
