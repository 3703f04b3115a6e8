"""What the faults of nodes share."""

from collections.abc import Sequence
from typing import ClassVar

from seatrial.faults.draws import Area
from seatrial.faults.journalled import JournalledFault
from seatrial.model import kinds
from seatrial.model.objects import dig
from seatrial.observe.wait.conditions import Verdict
from seatrial.provision.access import Access

# The operator's pod is moved off a node first, and the agents that hold a cut do not outlive their node.
FOR_A_NODE = Area.NODES | Area.NETWORK | Area.OPERATOR | Area.SCHEDULER | Area.TARGET


class NodeFault(JournalledFault):
    saved: ClassVar[tuple[str, ...]] = ("nodes",)
    verb: ClassVar[str]

    def __init__(self, nodes: Sequence[str]) -> None:
        self.nodes = nodes

    @property
    def title(self) -> str:
        return f"{self.verb} {'a node' if len(self.nodes) == 1 else f'{len(self.nodes)} nodes'}"


class Cordon(NodeFault):
    name = "cordon"
    verb = "Cordon"
    disturbs = Area.NOTHING
    saved = ("nodes", "were_cordoned")
    were_cordoned: Sequence[str] = ()
    """By the cluster's owner, or by a fault around this one. They stay so."""

    def noting_the_cordoned(self, access: Access) -> "Cordon":
        self.were_cordoned = [node for node in self.nodes if _is_cordoned(access, node)]
        return self

    def inject(self, access: Access) -> None:
        for node in self.nodes:
            access.kube.patch(kinds.NODE, "", node, {"spec": {"unschedulable": True}})

    def in_effect(self, access: Access) -> Verdict:
        opened = [node for node in self.nodes if not _is_cordoned(access, node)]
        return Verdict(not opened, f"something uncordoned {', '.join(opened)}" if opened else "")

    def undo(self, access: Access) -> None:
        for node in sorted({*self.nodes} - {*self.were_cordoned}):
            access.kube.patch(kinds.NODE, "", node, {"spec": {"unschedulable": None}})


def _is_cordoned(access: Access, node: str) -> bool:
    return bool(dig(access.kube.get(kinds.NODE, "", node), "spec.unschedulable"))
