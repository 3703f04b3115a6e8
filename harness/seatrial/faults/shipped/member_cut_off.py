"""A member loses the API server."""

from dataclasses import dataclass

from seatrial.faults.cut import Cut
from seatrial.faults.draws import MEMBERS, Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget, pods_of


@dataclass(unsafe_hash=True)
class MemberCutOff(Cut):
    """Cut a member off from the API server alone. It matters where members elect or take their orders through that.

    Example::

        with cluster.inject(MemberCutOff(db.replica), seconds=30):
            db.patch({"spec": {"maxConnections": 200}})
    """

    target: MemberTarget

    draws = (Draw("cut", "cut {whom} off from the API server", at=MEMBERS, relies_on=Area.NODES | Area.TARGET),)

    def aim(self, site: Site) -> JournalledFault:
        return self.between_api_and(pods_of(self.target, site), "Cut a member off from the API server", site.access)
