"""Faults of the control plane. Healing them cannot use the API."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from typing import ClassVar

from seatrial.faults.action import Action
from seatrial.faults.nodes import add_firewall_table, remove_firewall_table
from seatrial.model import kinds
from seatrial.model.errors import ApiError, Inconclusive, InfrastructureError
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import dig
from seatrial.model.pods import node_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ensure_system_namespace, helper_object, unprivileged_pod
from seatrial.provision.providers.base import Capability

_MANIFESTS, _PARKED = "/etc/kubernetes/manifests", "/etc/kubernetes/seatrial-parked"
_CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
_SILENCE = "seatrial_api_silence"
_DIAL_AGAIN = "for pid in 1 $(pgrep -x coredns); do nsenter -t $pid -n ss -K state syn-sent dport = :6443; done || true"


def _signal(server: str, signal: str) -> str:
    # In the node's own process namespace. The kernel keeps 15 characters of a name.
    return f"for pid in $(pgrep -x {server[:15]}); do kill -{signal} $pid || true; done"


def _stop(*servers: str) -> str:
    """Killed outright: a graceful API server would go on serving its watches for half a minute."""
    moves = [f"mv {_MANIFESTS}/{server}.yaml {_PARKED}/" for server in servers]
    kills = [f"while pgrep -x {name[:15]} >/dev/null; do {_signal(name, 'KILL')}; sleep 0.1; done" for name in servers]
    return "; ".join([f"mkdir -p {_PARKED}", *moves, *kills])


def _start(*servers: str) -> str:
    """A changed manifest is a new pod to the kubelet, so it starts without the old one's crash back-off."""
    stamp = r'-e "/^    seatrial-started:/d" -e "s/^  labels:$/&\n    seatrial-started: t$(date +%s)/"'
    return "; ".join(
        (
            f"if [ -f {_PARKED}/{name}.yaml ]; then sed -i {stamp} {_PARKED}/{name}.yaml; "
            f"mv {_PARKED}/{name}.yaml {_MANIFESTS}/; fi"
        )
        for name in servers
    )


def _silencing(table: str, senders: str) -> str:
    return add_firewall_table(
        table, f"type filter hook input priority -20; {senders} tcp dport 6443 tcp flags syn drop"
    )


def _on_control_planes(access: Access, script: str) -> None:
    for node in access.provider.control_planes():
        access.provider.run_on(node, script)


def api_answers(access: Access) -> bool:
    try:
        access.kube.once(3).request("GET", "/livez/ping")
    except ApiError as error:
        return error.status != 0
    return True


@dataclass
class ApiFault(Action):
    """The controller manager and the scheduler stop too, as they do when they lose their leases.

    Left running, the controller manager would take the silence for dead nodes, and mark their pods not ready.
    """

    reaches_any_pod = True
    needs = Capability.CONTROL_PLANE
    verb: ClassVar[str]
    just_before: InitVar[Callable[[], object] | None] = None

    def __post_init__(self, just_before: Callable[[], object] | None) -> None:
        self._just_before = just_before

    @property
    def title(self) -> str:
        return f"{self.verb} the API server"

    def inject(self, access: Access) -> None:
        silence = self._silence_for_the_nodes(access)
        _on_control_planes(access, _stop(*_CONTROLLERS))
        if self._just_before:
            self._just_before()
        _on_control_planes(access, silence + self._breaking())
        self.check_held(access)

    def check_held(self, access: Access) -> None:
        if api_answers(access):
            raise Inconclusive(f"{self.title}: it answers, so there is no outage.")

    def undo(self, access: Access) -> None:
        _on_control_planes(access, self._mending())
        # They exit if they start before the API server can authorize them.
        ready = "curl -fsk --noproxy '*' -m 2 -o /dev/null https://127.0.0.1:6443/readyz"
        end = f"{remove_firewall_table(_SILENCE)}; {_start(*_CONTROLLERS)}"
        _on_control_planes(access, f"while [ $SECONDS -lt 50 ] && ! {ready}; do sleep 0.3; done; {end}")
        for node in access.provider.record.details.get("addresses", ()):
            with contextlib.suppress(InfrastructureError):  # another fault holds that node
                access.provider.run_on(node, _DIAL_AGAIN)

    def _silence_for_the_nodes(self, access: Access) -> str:
        """The kubelets, kube-proxy and CoreDNS get no answer, where everyone else is refused.

        Each refusal doubles their pause before the next try, so they would come back up to a minute after the server.
        A pod's packets may bear its node's address too, but they have made one hop more.
        """
        try:
            pods = access.kube.once().list(kinds.POD, "kube-system")
        except ApiError:
            return ""
        addresses = ", ".join({dig(pod, "status.podIP", "") for pod in pods} - {""})
        rule = f"iifname != lo ip saddr {{ {addresses} }} ip ttl 64"
        return f"{_silencing(_SILENCE, rule)}; " if addresses else ""

    @abstractmethod
    def _breaking(self) -> str: ...

    @abstractmethod
    def _mending(self) -> str: ...


@dataclass
class ApiRestart(ApiFault):
    """A new process has no history, so every watch must list again."""

    name = "api-restart"
    verb = "Stop"

    def _breaking(self) -> str:
        return f"{_silencing('seatrial_api', 'iifname lo')}; {_stop('kube-apiserver')}"

    def _mending(self) -> str:
        # The server's own kubelet must be refused first: it starts no static pod while a request about that hangs.
        return f"{remove_firewall_table('seatrial_api')}; {_DIAL_AGAIN}; {_start('kube-apiserver')}"


@dataclass
class ApiRefusal(ApiFault):
    name = "api-refuse"
    verb = "Refuse connections to"

    def _breaking(self) -> str:
        # The server talks to itself over the loopback; cut off from that, it stays broken afterwards.
        chain = "type filter hook input priority -10; iifname != lo tcp dport 6443 reject with tcp reset"
        close_watches = (
            "ss -K state established sport = :6443 and not dst 127.0.0.1 and not dst [::1] >/dev/null || true"
        )
        return f"{add_firewall_table('seatrial_api', chain)}; {close_watches}"

    def _mending(self) -> str:
        return remove_firewall_table("seatrial_api")


@dataclass
class ApiHang(ApiFault):
    name = "api-hang"
    verb = "Hang"
    LONGEST: ClassVar[int] = 70
    """At about 80 s the kubelet's liveness probe replaces the process."""

    def _breaking(self) -> str:
        return _signal("kube-apiserver", "STOP")

    def _mending(self) -> str:
        return _signal("kube-apiserver", "CONT")


@dataclass
class SchedulerDown(Action):
    name = "scheduler-down"
    needs = Capability.CONTROL_PLANE
    _PROBE: ClassVar[str] = "unscheduled"

    @property
    def title(self) -> str:
        return "Stop the scheduler"

    def inject(self, access: Access) -> None:
        _on_control_planes(access, _stop("kube-scheduler"))
        ensure_system_namespace(access)
        spec = unprivileged_pod("probe", access.python_image, ["true"])
        access.kube.apply(helper_object("Pod", self._PROBE, SYSTEM_NAMESPACE, "probe", spec=spec))
        access.waiter.throughout(Wait(what="a new pod stays unscheduled", check=self._is_unscheduled, stable_for=3))

    def check_held(self, access: Access) -> None:
        access.waiter.look("the unscheduled pod", self._is_unscheduled)

    def _is_unscheduled(self, view: View) -> Verdict:
        if node := node_of(view.get(kinds.POD, self._PROBE, SYSTEM_NAMESPACE) or {}):
            raise Inconclusive(f"The scheduler was stopped, yet a new pod was placed on {node}.")
        return Verdict(True)

    def undo(self, access: Access) -> None:
        _on_control_planes(access, _start("kube-scheduler"))
        with contextlib.suppress(ApiError):
            access.kube.once().delete(kinds.POD, SYSTEM_NAMESPACE, self._PROBE, grace=0)
