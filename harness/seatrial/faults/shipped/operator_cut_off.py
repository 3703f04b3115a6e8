"""The operator loses the API server."""

from dataclasses import dataclass

from seatrial.faults.cut import Cut
from seatrial.faults.draws import Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site


@dataclass(unsafe_hash=True)
class OperatorCutOff(Cut):
    """Cut the operator off from the API server. Everything else can still reach it.

    Example::

        with cluster.inject(OperatorCutOff(), seconds=30):
            db.scale(4)
    """

    disturbs = Area.OPERATOR | Area.NETWORK
    draws = (Draw("cut-operator", "cut the operator off from the API server", relies_on=Area.OPERATOR),)

    def aim(self, site: Site) -> JournalledFault:
        pods = site.operator.running_pods(site.access)
        return self.between_api_and(pods, "Cut the operator off from the API server", site.access)
