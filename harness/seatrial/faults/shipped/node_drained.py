"""A drain of the test's own pods. A shared cluster's others are not ours to move."""

from dataclasses import dataclass

from seatrial.faults.draws import MEMBERS, Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.nodes import FOR_A_NODE, Cordon
from seatrial.faults.site import Site
from seatrial.faults.targets import NodeTarget, workers_of
from seatrial.model import kinds
from seatrial.model.errors import ApiError, Inconclusive
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, dig, is_terminating, labels_of, name_of, namespace_of, uid_of
from seatrial.model.pods import is_finished, node_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access


@dataclass(unsafe_hash=True)
class NodeDrained(Cordon):
    """Cordon a worker and evict this test's pods from it, honouring disruption budgets.

    Example::

        with cluster.inject(NodeDrained(db.primary)):
            writes.wait_flowing()
    """

    target: NodeTarget

    name = "drain"
    verb = "Drain"
    disturbs = Area.NODES | Area.TARGET
    draws = (
        # A disruption budget rightly refuses the eviction while any member is away.
        Draw(
            "drain",
            "drain the node of {whom}",
            at=MEMBERS,
            weight=0.5,
            relies_on=FOR_A_NODE | Area.PRIMARY | Area.REPLICA | Area.SPEC,
        ),
    )

    def aim(self, site: Site) -> JournalledFault:
        self.nodes, self._namespace = workers_of(self.target, site), site.namespace
        return self.noting_the_cordoned(site.access)

    def inject(self, access: Access) -> None:
        super().inject(access)
        pods = access.kube.list(kinds.POD, self._namespace)
        doomed = {uid_of(pod) for pod in pods if node_of(pod) in self.nodes and _is_evictable(pod)}
        if not doomed:
            raise Inconclusive(f"No pod of this test runs on {', '.join(self.nodes)}, so a drain would show nothing.")

        def emptied(view: View) -> Verdict:
            left = [pod for pod in view.list(kinds.POD, namespace=self._namespace) if uid_of(pod) in doomed]
            refusals = [_evict(access, pod) for pod in left if not is_terminating(pod)]
            return Verdict(not left, next(filter(None, refusals), f"left: {', '.join(map(name_of, left)) or 'none'}"))

        access.waiter.until(Wait(what="the node's pods to be evicted", check=emptied, every=1))


def _is_evictable(pod: Obj) -> bool:
    is_daemon = any(owner["kind"] == "DaemonSet" for owner in dig(pod, "metadata.ownerReferences", []))
    return not (is_daemon or is_finished(pod) or HELPER_LABEL in labels_of(pod))


def _evict(access: Access, pod: Obj) -> str:
    try:
        access.kube.evict(namespace_of(pod), name_of(pod))
    except ApiError as error:
        return "" if error.status == 404 else f"{name_of(pod)}: {error}"
    return ""
