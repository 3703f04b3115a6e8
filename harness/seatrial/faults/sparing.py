"""Keeps the operator out of a fault of nodes that is not aimed at it."""

from collections.abc import Sequence

from seatrial.faults.fault import Fault
from seatrial.faults.journal import injected
from seatrial.faults.log import FaultLog
from seatrial.faults.nodes import Cordon
from seatrial.faults.shipped.node_down import NodeDown
from seatrial.faults.site import Site
from seatrial.faults.targets import OperatorTarget, workers_of
from seatrial.model.pods import node_of


def spare_the_operator(faults: Sequence[Fault], site: Site, log: FaultLog) -> None:
    """Move it off every node that is about to go down. That comes before any target is resolved for good."""
    downs = [fault for fault in faults if isinstance(fault, NodeDown)]
    for needs in filter(None, (fault.way(site).needs for fault in downs)):
        site.access.provider.require(needs)
    if not downs or any(isinstance(fault.target, OperatorTarget) for fault in downs):
        return
    cleared: set[str] = set()
    for _ in range(3):  # the move takes long enough for the primary to change
        if (names := {name for fault in downs for name in workers_of(fault.target, site)}) == cleared:
            return
        if set(site.workers()) - names:
            _move_operator_off(sorted(names), site, log)
        cleared = names


def _move_operator_off(names: Sequence[str], site: Site, log: FaultLog) -> None:
    operator, access = site.installation, site.access
    if operator and (in_the_way := [pod for pod in operator.pods(access) if node_of(pod) in names]):
        with access.steps.step("Move the operator to another node"):
            with injected(Cordon(names).noting_the_cordoned(access), access, log.admit()):
                operator.replace_pods(access, in_the_way)
            operator.check_working(access)
