"""What a test has to itself while it shares a cluster with others, and what it does not see of theirs."""

import json
import re
import secrets
from dataclasses import dataclass

from seatrial.model.objects import Obj, labels_of, name_of

LANE_LABEL = "seatrial.dev/lane"
"""The label, and the taint, of the workers that are set aside for node faults."""
COPY_LABEL = "seatrial.dev/copy"
"""Of a copy of the operator. Its value is the namespace that the copy serves."""
WITH_COPY = "-own"
"""Ends the name of a namespace that has its own copy of the operator."""
COPY = re.compile(r"copy-([0-9a-f]{8})")
"""In the name of a copy's Deployment, and so of its pods and events. The digits are those of its namespace."""


def door_label(lane: str) -> str:
    """Of the nodes on which a lane's pods may run."""
    return f"lane.seatrial.dev/{lane}"


def lane_of_node(node: Obj) -> str:
    return labels_of(node).get(LANE_LABEL, "")


def copy_id_for(namespace: str) -> str:
    """Empty if the operator that was installed serves it."""
    return namespace.removesuffix(WITH_COPY).rpartition("-")[2] if namespace.endswith(WITH_COPY) else ""


def copy_of(obj: Obj) -> str:
    return found[1] if (found := COPY.search(name_of(obj))) else ""


@dataclass(frozen=True)
class Lane:
    nodes: str = ""
    """The name of its own workers. Empty for those that the tests share."""
    has_copy: bool = False

    def new_namespace_name(self) -> str:
        return f"seatrial-{secrets.token_hex(4)}" + WITH_COPY * self.has_copy

    def annotations(self) -> dict[str, str]:
        """Of its namespaces."""
        toleration = {"key": LANE_LABEL, "value": self.nodes, "effect": "NoSchedule"}
        sending = {
            "scheduler.alpha.kubernetes.io/node-selector": f"{door_label(self.nodes)}=open",
            "scheduler.alpha.kubernetes.io/defaultTolerations": json.dumps([toleration]),
        }
        return sending if self.nodes else {}

    def hides(self, namespace: str, obj: Obj) -> bool:
        """Another lane's dead node or killed operator must not be taken for the cause of this test's failure."""
        if obj["kind"] == "Node":
            return lane_of_node(obj) not in ("", self.nodes)
        is_elsewhere = obj["metadata"].get("namespace") != namespace
        return is_elsewhere and copy_of(obj) not in ("", copy_id_for(namespace))
