"""The faults that a test can ask for."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from seatrial.api.operator import Operator
from seatrial.api.state import Member
from seatrial.faults import control_plane, nodes, pods
from seatrial.faults.base import Fault, Journal, injected
from seatrial.faults.partition import Partition
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, labels_of, name_of
from seatrial.model.pods import is_control_plane, node_of, running_ids
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability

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


@dataclass
class Disruption:
    """What a fault's `with` block yields."""

    began: float
    lasts: bool
    """False if it was over as soon as it had happened, as a cloud's reset of a machine is."""
    nodes: Sequence[str] = ()
    ended: float = float("inf")
    _healed: float = float("inf")
    _fault: Fault | None = None


class Disruptions:
    """The half of Cluster that breaks things. Each needs the marker `disruptive`."""

    def __init__(self, access: Access, namespace: str, operator: Operator | None, journal: Journal | None) -> None:
        self.namespace = namespace
        self._access, self._operator, self._journal = access, operator, journal
        self._disruptions: list[Disruption] = []
        self._before_fault: list[Callable[[], None]] = []

    def workers(self) -> list[str]:
        every = self._access.waiter.look("the nodes", lambda view: view.list(kinds.NODE))
        return [name_of(node) for node in every if not is_control_plane(node)]

    @contextlib.contextmanager
    def node_down(self, *names: str, how: NodeFailure = "power-cut", brief: bool = False) -> Iterator[Disruption]:
        """The block begins once Kubernetes calls the nodes NotReady, or with `brief`, as soon as they are silent.

        The operator's pod is first moved to another node: Kubernetes would take five minutes to do so.
        """
        if how not in _NODE_FAULTS:
            raise UsageError(f"node_down: how can be {', '.join(_NODE_FAULTS)}, but not {how!r}.")
        capabilities = self._access.provider.capabilities
        can_only_reset = (
            how == "power-cut" and Capability.POWER not in capabilities and Capability.RESET in capabilities
        )
        fault = (nodes.Reset if can_only_reset else _NODE_FAULTS[how])(list(names), until_not_ready=not brief)
        self._admit(fault)
        self._check_workers(names)
        self._move_operator_off(names)
        with self._inject(fault) as disruption:
            yield disruption

    @contextlib.contextmanager
    def node_drained(self, name: str) -> Iterator[Disruption]:
        """Cordons the node and evicts this test's pods from it, honouring disruption budgets."""
        fault = nodes.Drain([name], namespaces=[self.namespace])
        self._admit(fault)
        self._check_workers([name])
        with self._inject(fault) as disruption:
            yield disruption

    @contextlib.contextmanager
    def api_outage(
        self, *, how: ApiFailure | None = None, seconds: float = 30, just_before: Callable[[], object] | None = None
    ) -> Iterator[Disruption]:
        """Lasts for the block, and at least `seconds`. `just_before` runs in the last moment that the API is up.

        Without `how`, a provider that cannot stop its API server cuts the operator and the test's pods off from it.
        """
        if how is not None and how not in _API_FAULTS:
            raise UsageError(f"api_outage: how can be {', '.join(_API_FAULTS)}, but not {how!r}.")
        if how == "hang" and seconds > (longest := control_plane.ApiHang.LONGEST):
            raise UsageError(f"api_outage: the kubelet ends a longer hang, so ask for at most {longest} seconds.")
        if how is None and Capability.CONTROL_PLANE not in self._access.provider.capabilities:
            own = self._access.waiter.look("the pods", lambda view: view.list(kinds.POD))
            targets = [pod for pod in own if HELPER_LABEL not in labels_of(pod) and running_ids(pod)]
            targets += self._operator.pods(self._access) if self._operator else []
            instead = "the operator and the database are cut off from it instead"
            Check("not checked", f"a stop of the API server, which this cluster does not allow: {instead}").announce(
                self._access.steps
            )
            cut = self._api_cut("Cut the operator and the database off from the API server", targets, just_before)
            with self._inject(cut, seconds) as disruption:
                yield disruption
            return
        with self._inject(_API_FAULTS[how or "restart"](just_before), seconds) as disruption:
            yield disruption

    def scheduler_down(self) -> contextlib.AbstractContextManager[Disruption]:
        return self._inject(control_plane.SchedulerDown())

    def operator_killed(
        self, *, just_before: Callable[[], object] | None = None
    ) -> contextlib.AbstractContextManager[Disruption]:
        """SIGKILL. The kubelet restarts it at once, so the block runs while it is coming back."""
        targets = [pods.target(pod) for pod in self._operator_pods()]
        return self._inject(pods.Kill("Kill the operator", targets, just_before=just_before))

    def operator_cut_off(self, *, seconds: float = 0) -> contextlib.AbstractContextManager[Disruption]:
        """The operator cannot reach the API server; everything else can."""
        return self._inject(self._api_cut("Cut the operator off from the API server", self._operator_pods()), seconds)

    @contextlib.contextmanager
    def previous_operator(self) -> Iterator[None]:
        """The operator's previous release runs during the block; leaving it is the upgrade."""
        operator = self._the_operator()
        self._admit(None)
        previous = operator.previous_installer
        operator.images.deliver()
        # No journal entry: the install's own note says what runs, and the next test restores what it needs.
        with self._access.steps.step("Install the operator's previous release"):
            previous.install(self._access)
        yield
        with self._access.steps.step("Upgrade the operator"):
            operator.installer.install(self._access)

    def _partition(self, member: Member, members: Callable[[], list[Member]], port: int) -> pods.Cut:
        def peers() -> list[Member]:
            return [peer for peer in members() if peer.name != member.name]

        if not (now := peers()):
            raise Unsupported("a database of one member has no peers to be cut off from")
        ports = pods.api_server_ports(self._access)
        return Partition(
            "Partition a member from its peers",
            [pods.target(member.pod)],
            blocked=ports,
            probes=[ports[0], *((peer.address, port) for peer in now if peer.address)],
            peers=lambda: [peer.address for peer in peers()],
        )

    def _api_cut(self, title: str, targets: Sequence[Obj], just_before: Callable[[], object] | None = None) -> pods.Cut:
        ports = pods.api_server_ports(self._access)
        listed = [pods.target(pod) for pod in targets]
        return pods.Cut(title, listed, just_before=just_before, blocked=ports, probes=ports[:1])

    def _the_operator(self) -> Operator:
        if not self._operator:
            raise UsageError("This needs an operator: give the test's class or module a `profile`.")
        return self._operator

    def _operator_pods(self) -> list[Obj]:
        return self._the_operator().running_pods(self._access)

    def _admit(self, fault: Fault | None) -> Journal:
        if not self._journal:
            raise UsageError("A fault disturbs the tests that run beside it: mark this one @pytest.mark.disruptive.")
        if fault and fault.needs:
            self._access.provider.require(fault.needs)
        return self._journal

    def _check_workers(self, names: Sequence[str]) -> None:
        workers = self.workers()
        if not workers:
            raise Unsupported("the cluster has no worker node to fault")
        if not names or not set(names) <= set(workers):
            raise UsageError(f"Name one or more of the workers {', '.join(workers)}, not {', '.join(names) or 'none'}.")

    def _move_operator_off(self, names: Sequence[str]) -> None:
        operator = self._operator
        in_the_way = [pod for pod in operator.pods(self._access) if node_of(pod) in names] if operator else []
        if operator and in_the_way and set(self.workers()) - set(names):
            with self._access.steps.step("Move the operator to another node"):
                with injected(nodes.Cordon(list(names)), self._access, self._admit(None)):
                    operator.replace_pods(self._access, in_the_way)
                operator.installer.prove_working(self._access)

    @contextlib.contextmanager
    def _inject(self, fault: Fault, at_least: float = 0) -> Iterator[Disruption]:
        journal = self._admit(fault)
        for prepare in self._before_fault:
            prepare()
        silenced = [] if isinstance(fault, nodes.Cordon) else fault.touched_nodes()
        disruption = Disruption(time.time(), fault.lasts, silenced, _fault=fault)
        self._disruptions.append(disruption)
        with injected(fault, self._access, journal):
            proved = time.monotonic()
            try:
                if not fault.lasts:
                    disruption.ended = time.time()
                yield disruption
                time.sleep(max(proved + at_least - time.monotonic(), 0))
                if fault.lasts:
                    fault.prove_held(self._access)
            finally:
                disruption.ended = min(disruption.ended, time.time())
        disruption._healed = time.time()
        if self._operator and not journal.active:
            self._operator.recover(self._access)

    def _faulted_nodes(self) -> set[str]:
        return {node for past in self._disruptions if past.ended > time.time() for node in past.nodes}

    def _faults_on(self, node: str) -> list[tuple[float, float]]:
        """Until the healing is proved: a node's pods start before its Services and DNS work again."""
        return [(past.began, past._healed) for past in self._disruptions if node in past.nodes]
