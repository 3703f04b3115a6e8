"""A worker fails."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from seatrial.faults.draws import MEMBERS, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.node_failures import DropInbound, DropOutbound, Failing, Freeze, LinkDown, PowerCut, Reboot, Reset
from seatrial.faults.nodes import FOR_A_NODE
from seatrial.faults.site import Site
from seatrial.faults.targets import NodeTarget, workers_of
from seatrial.model.errors import UsageError
from seatrial.provision.providers.base import Capability

NodeFailure = Literal["power-cut", "reboot", "freeze", "link-down", "drop-inbound", "drop-outbound"]
_WAYS: dict[str, type[Failing]] = {
    way.name: way for way in (PowerCut, Reboot, Freeze, LinkDown, DropInbound, DropOutbound)
}


@dataclass(unsafe_hash=True)
class NodeDown(PowerCut):
    """Break workers: those named, or the one that a member or the operator runs on.

    The block begins once Kubernetes calls them NotReady, or with `brief`, as soon as they are silent. Unless the
    operator is the target, its pod is first moved to another node: Kubernetes would take five minutes to do so.

    Example::

        with cluster.inject(NodeDown(db.primary, how="link-down")):
            db.wait(has_new_primary)
    """

    target: NodeTarget
    _: KW_ONLY
    how: NodeFailure = "power-cut"
    brief: bool = False

    draws = tuple(
        Draw(
            how,
            f"break the node of {{whom}} ({how})",
            at=MEMBERS,
            options={"how": how, "brief": True},
            weight=0.25,
            relies_on=FOR_A_NODE,
            cluster_needs=(Capability.CONTROL_PLANE, Capability.NODE_SHELL, *filter(None, [way.needs])),
        )
        for how, way in _WAYS.items()
    )

    def aim(self, site: Site) -> JournalledFault:
        fault = self.way(site)(workers_of(self.target, site))
        fault.until_not_ready = not self.brief
        return fault

    def way(self, site: Site) -> type[Failing]:
        if self.how not in _WAYS:
            raise UsageError(f"node_down: how can be {', '.join(_WAYS)}, but not {self.how!r}.")
        able = site.access.provider.capabilities
        can_only_reset = Capability.POWER not in able and Capability.RESET in able
        return Reset if self.how == "power-cut" and can_only_reset else _WAYS[self.how]
