"""The faults that come with seatrial."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from seatrial.faults import control_plane, nodes, partition, pods
from seatrial.faults.action import Action, injected
from seatrial.faults.fault import Fault, JustBefore
from seatrial.faults.targets import MemberTarget, NodeTarget, PodTarget, nodes_of, pods_of
from seatrial.handles.operator import Operator
from seatrial.handles.scope import Scope
from seatrial.model import kinds
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, dig, labels_of, name_of
from seatrial.model.pods import node_of, running_ids
from seatrial.profile.state import Member
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster

NodeFailure = Literal["power-cut", "reboot", "freeze", "link-down", "drop-inbound", "drop-outbound"]
ApiFailure = Literal["restart", "refuse", "hang"]

_NODE_FAULTS: dict[str, type[nodes.NodeFault]] = {
    fault.name: fault
    for fault in (nodes.PowerCut, nodes.Reboot, nodes.Freeze, nodes.LinkDown, nodes.DropInbound, nodes.DropOutbound)
}
_API_FAULTS: dict[str, type[control_plane.ApiFault]] = {
    "restart": control_plane.ApiRestart,
    "refuse": control_plane.ApiRefusal,
    "hang": control_plane.ApiHang,
}


@dataclass(frozen=True)
class Kill(Fault):
    """Send SIGKILL to a member or to the operator. The kubelet restarts it at once.

    Example::

        with cluster.inject(Kill(db.primary), Kill(cluster.operator)):
            writes.wait_flowing()
    """

    target: PodTarget

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        title = "Kill the operator" if isinstance(self.target, Operator) else "Kill a member"
        return pods.Kill(title, list(map(pods.target, pods_of(self.target, cluster._scope))), just_before=just_before)


@dataclass(frozen=True)
class Partition(Fault):
    """Cut a member off from its peers, and from the API server, through which some elect. Clients still reach it.

    With `from_operator`, the operator cannot reach it either. One that elects by itself needs that to see a failure.

    Example::

        with cluster.inject(Partition(db.replica), seconds=30):
            writes.wait_flowing()
    """

    target: MemberTarget
    _: KW_ONLY
    from_operator: bool = False

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        scope = cluster._scope
        pod = pods_of(self.target, scope)[0]
        for db in scope.databases.values():
            if name_of(pod) in (member.name for member in db.members()):
                operator = self._operator_addresses(cluster) if self.from_operator else list
                return cut_from_peers(scope.access, pod, db.members, db.profile.connection(db.name).port, operator)
        raise UsageError(f"Only a member of a database can be partitioned, and Pod/{name_of(pod)} is none.")

    def _operator_addresses(self, cluster: "Cluster") -> Callable[[], list[str]]:
        if any(dig(pod, "spec.hostNetwork") for pod in cluster.operator.pods()):
            cluster.report("not checked", "a cut from the operator: it has its node's address, as the kubelet does")
        return lambda: [dig(p, "status.podIP", "") for p in cluster.operator.pods() if not dig(p, "spec.hostNetwork")]


@dataclass(frozen=True)
class NodeDown(Fault):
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

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        return self._kind(cluster._scope)(_workers_of(self.target, cluster), until_not_ready=not self.brief)

    def _kind(self, scope: Scope) -> type[nodes.NodeFault]:
        if self.how not in _NODE_FAULTS:
            raise UsageError(f"node_down: how can be {', '.join(_NODE_FAULTS)}, but not {self.how!r}.")
        able = scope.access.provider.capabilities
        can_only_reset = Capability.POWER not in able and Capability.RESET in able
        return nodes.Reset if self.how == "power-cut" and can_only_reset else _NODE_FAULTS[self.how]


@dataclass(frozen=True)
class NodeDrained(Fault):
    """Cordon a worker and evict this test's pods from it, honouring disruption budgets.

    Example::

        with cluster.inject(NodeDrained(db.primary)):
            writes.wait_flowing()
    """

    target: NodeTarget

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        return nodes.Drain(_workers_of(self.target, cluster), namespaces=[cluster.namespace])


@dataclass(frozen=True, kw_only=True)
class ApiOutage(Fault):
    """Take the API server away.

    Without `how`, a provider that cannot stop its API server cuts the operator and the test's pods off from it.

    Example::

        with cluster.inject(ApiOutage(how="hang"), seconds=30):
            pass
    """

    how: ApiFailure | None = None
    LONGEST_HANG: ClassVar[float] = control_plane.ApiHang.LONGEST
    """Seconds. The kubelet restarts an API server that hangs for longer."""

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        scope, access = cluster._scope, cluster._scope.access
        if self.how is not None and self.how not in _API_FAULTS:
            raise UsageError(f"api_outage: how can be {', '.join(_API_FAULTS)}, but not {self.how!r}.")
        if self.how or Capability.CONTROL_PLANE in access.provider.capabilities:
            return _API_FAULTS[self.how or "restart"](just_before)
        own = access.waiter.look("the pods", lambda view: view.list(kinds.POD))
        targets = [pod for pod in own if HELPER_LABEL not in labels_of(pod) and running_ids(pod)]
        targets += scope.installation.pods(access) if scope.installation else []
        instead = "the operator and the database are cut off from it instead"
        cluster.report("not checked", f"a stop of the API server, which this cluster does not allow: {instead}")
        return cut_from_api(access, "Cut the operator and the database off from the API server", targets, just_before)


@dataclass(frozen=True)
class SchedulerDown(Fault):
    """Stop the scheduler.

    Example::

        with cluster.inject(SchedulerDown()):
            db.scale(4)
    """

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        return control_plane.SchedulerDown()


@dataclass(frozen=True)
class OperatorCutOff(Fault):
    """Cut the operator off from the API server. Everything else can still reach it.

    Example::

        with cluster.inject(OperatorCutOff(), seconds=30):
            db.scale(4)
    """

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        targets = pods_of(cluster.operator, cluster._scope)
        return cut_from_api(cluster._scope.access, "Cut the operator off from the API server", targets)


def spare_the_operator(faults: Sequence[Fault], cluster: "Cluster") -> None:
    """Move it off every node that is about to go down. That comes before any target is resolved for good."""
    scope, downs = cluster._scope, [fault for fault in faults if isinstance(fault, NodeDown)]
    for needs in filter(None, (fault._kind(scope).needs for fault in downs)):
        scope.access.provider.require(needs)
    if not downs or any(isinstance(fault.target, Operator) for fault in downs):
        return
    cleared: set[str] = set()
    for _ in range(3):  # the move takes long enough for the primary to change
        if (names := {name for fault in downs for name in _workers_of(fault.target, cluster)}) == cleared:
            return
        if set(cluster.workers()) - names:
            _move_operator_off(sorted(names), scope)
        cleared = names


def cut_from_peers(
    access: Access, pod: Obj, members: Callable[[], list[Member]], port: int, others: Callable[[], list[str]]
) -> pods.Cut:
    def peers() -> list[str]:
        return [peer.address for peer in members() if peer.name != name_of(pod)]

    if not (now := peers()):
        raise Unsupported("a database of one member has no peers to be cut off from")
    ports = pods.api_server_ports(access)
    probes = [ports[0], *((address, port) for address in now if address)]
    title = "Partition a member from its peers" + " and the operator" * bool(others())
    targets = [pods.target(pod)]
    return partition.Partition(title, targets, blocked=ports, probes=probes, peers=lambda: peers() + others())


def cut_from_api(access: Access, title: str, targets: Sequence[Obj], just_before: JustBefore = None) -> pods.Cut:
    ports = pods.api_server_ports(access)
    return pods.Cut(title, list(map(pods.target, targets)), just_before=just_before, blocked=ports, probes=ports[:1])


def _workers_of(target: NodeTarget, cluster: "Cluster") -> list[str]:
    if not (workers := cluster.workers()):
        raise Unsupported("the cluster has no worker node to fault")
    names = nodes_of(target, cluster._scope)
    if not names or not set(names) <= set(workers):
        raise UsageError(f"Name one or more of the workers {', '.join(workers)}, not {', '.join(names) or 'none'}.")
    return names


def _move_operator_off(names: Sequence[str], scope: Scope) -> None:
    operator, access = scope.installation, scope.access
    if operator and (in_the_way := [pod for pod in operator.pods(access) if node_of(pod) in names]):
        with access.steps.step("Move the operator to another node"):
            with injected(nodes.Cordon(list(names)), access, scope.faults.admit()):
                operator.replace_pods(access, in_the_way)
            operator.installer.check_working(access)
