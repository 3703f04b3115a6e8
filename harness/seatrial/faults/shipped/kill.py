"""SIGKILL, which deleting a pod is not: that asks first, and lets a primary hand over."""

from dataclasses import dataclass

from seatrial.faults.by_agents import ByAgents
from seatrial.faults.draws import MEMBERS, Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import OperatorTarget, PodTarget, pods_of
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive
from seatrial.model.pods import running_ids
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access


@dataclass(unsafe_hash=True)
class Kill(ByAgents):
    """Send SIGKILL to a member or to the operator. The kubelet restarts it at once.

    Example::

        with cluster.inject(Kill(db.primary), Kill(cluster.operator)):
            writes.wait_flowing()
    """

    target: PodTarget

    name = "kill"
    lasts = False
    has_last_moment = True
    disturbs = Area.TARGET
    draws = (
        Draw("kill", "kill {whom}", at=MEMBERS, weight=4, relies_on=Area.NODES | Area.TARGET),
        Draw("kill", "kill {whom}", at=("operator",), weight=2),
    )

    def aim(self, site: Site) -> JournalledFault:
        title = "Kill the operator" if isinstance(self.target, OperatorTarget) else "Kill a member"
        return self._aim_at(title, pods_of(self.target, site))

    def inject(self, access: Access) -> None:
        self._start_agents(access)
        if self.just_before:
            self.just_before()
        self._strike(access, "kill")

        def noticed(view: View) -> Verdict:
            now = [(pod, view.get(kinds.POD, pod["name"], pod["namespace"]) or {}) for pod in self.targets]
            unchanged = [old["name"] for old, new in now if running_ids(new) & set(old["containers"])]
            return Verdict(not unchanged, f"still shown as running: {', '.join(unchanged)}" if unchanged else "")

        access.waiter.until(
            Wait(what="the kubelet to report the kill", check=noticed, timeout=90, failure=Inconclusive)
        )
