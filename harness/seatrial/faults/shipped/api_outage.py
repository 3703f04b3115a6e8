"""The API server goes away. Healing that cannot use the API."""

import contextlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from seatrial.faults.cut import Cut
from seatrial.faults.draws import Area, Draw
from seatrial.faults.firewall import add_firewall_table, remove_firewall_table
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.static_pods import on_control_planes, signal, start, stop
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import ApiError, Inconclusive, InfrastructureError, UsageError
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import dig, labels_of
from seatrial.model.pods import running_ids
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability

ApiFailure = Literal["restart", "refuse", "hang"]
_CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
_SILENCE = "seatrial_api_silence"
_DIAL_AGAIN = "for pid in 1 $(pgrep -x coredns); do nsenter -t $pid -n ss -K state syn-sent dport = :6443; done || true"


class _Outage(JournalledFault):
    has_last_moment = True

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str:
        return "api_outage_pause"


class ApiCut(_Outage, Cut):
    """Where the API server itself is out of reach."""


class ApiFault(_Outage):
    """The controller manager and the scheduler stop too, as they do when they lose their leases.

    Left running, the controller manager would take the silence for dead nodes, and mark their pods not ready.
    """

    disturbs = Area.API
    reaches_any_pod = True
    needs = Capability.CONTROL_PLANE
    verb: ClassVar[str]

    @property
    def title(self) -> str:
        return f"{self.verb} the API server"

    def inject(self, access: Access) -> None:
        silence = self._silence_for_the_nodes(access)
        on_control_planes(access, stop(*_CONTROLLERS))
        if self.just_before:
            self.just_before()
        on_control_planes(access, silence + self._breaking())
        if not self.in_effect(access):
            raise Inconclusive(f"{self.title}: it answers, so there is no outage.")

    def in_effect(self, access: Access) -> Verdict:
        try:
            access.kube.once(3).request("GET", "/livez/ping")
        except ApiError as error:
            if error.status == 0:
                return Verdict(True)
        return Verdict(False, "it answers")

    def undo(self, access: Access) -> None:
        on_control_planes(access, self._mending())
        # They exit if they start before the API server can authorize them.
        ready = "curl -fsk --noproxy '*' -m 2 -o /dev/null https://127.0.0.1:6443/readyz"
        end = f"{remove_firewall_table(_SILENCE)}; {start(*_CONTROLLERS)}"
        on_control_planes(access, f"while [ $SECONDS -lt 50 ] && ! {ready}; do sleep 0.3; done; {end}")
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


class ApiRestart(ApiFault):
    """A new process has no history, so every watch must list again."""

    name = "api-restart"
    verb = "Stop"

    def _breaking(self) -> str:
        return f"{_silencing('seatrial_api', 'iifname lo')}; {stop('kube-apiserver')}"

    def _mending(self) -> str:
        # The server's own kubelet must be refused first: it starts no static pod while a request about that hangs.
        return f"{remove_firewall_table('seatrial_api')}; {_DIAL_AGAIN}; {start('kube-apiserver')}"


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


class ApiHang(ApiFault):
    name = "api-hang"
    verb = "Hang"
    longest = 70  # at about 80 s the kubelet's liveness probe replaces the process

    def _breaking(self) -> str:
        return signal("kube-apiserver", "STOP")

    def _mending(self) -> str:
        return signal("kube-apiserver", "CONT")


def _silencing(table: str, senders: str) -> str:
    return add_firewall_table(
        table, f"type filter hook input priority -20; {senders} tcp dport 6443 tcp flags syn drop"
    )


_WAYS: dict[str, type[ApiFault]] = {"restart": ApiRestart, "refuse": ApiRefusal, "hang": ApiHang}


@dataclass(kw_only=True, unsafe_hash=True)
class ApiOutage(ApiRestart):
    """Take the API server away.

    Without `how`, a provider that cannot stop its API server cuts the operator and the test's pods off from it.

    Example::

        with cluster.inject(ApiOutage(how="hang"), seconds=30):
            pass
    """

    how: ApiFailure | None = None
    LONGEST_HANG: ClassVar[float] = ApiHang.longest
    """Seconds. The kubelet restarts an API server that hangs for longer."""

    draws = tuple(
        Draw(
            way.name,
            f"take the API server away ({how})",
            options={"how": how},
            weight=0.4,
            relies_on=Area.SCHEDULER,
            cluster_needs=(Capability.CONTROL_PLANE,),
            longest=way.longest,
        )
        for how, way in _WAYS.items()
    )

    def aim(self, site: Site) -> JournalledFault:
        access = site.access
        if self.how is not None and self.how not in _WAYS:
            raise UsageError(f"api_outage: how can be {', '.join(_WAYS)}, but not {self.how!r}.")
        if self.how or Capability.CONTROL_PLANE in access.provider.capabilities:
            return _WAYS[self.how or "restart"]()
        own = access.waiter.look("the pods", lambda view: view.list(kinds.POD))
        pods = [pod for pod in own if HELPER_LABEL not in labels_of(pod) and running_ids(pod)]
        pods += site.installation.pods(access) if site.installation else []
        instead = "the operator and the database are cut off from it instead"
        Check("not checked", f"a stop of the API server, which this cluster does not allow: {instead}").announce(
            access.steps
        )
        return ApiCut().between_api_and(pods, "Cut the operator and the database off from the API server", access)
