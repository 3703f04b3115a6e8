"""What the faults that cut a pod's connections share."""

from collections.abc import Sequence
from typing import Self

from seatrial.faults.by_agents import HeldByAgents
from seatrial.faults.draws import Area
from seatrial.model import kinds
from seatrial.model.objects import Obj, dig
from seatrial.model.pods import slices_of
from seatrial.provision.access import Access
from seatrial.provision.relay.templates import relay_address


class Cut(HeldByAgents):
    """Drops all traffic between the targets and some addresses: at first, those of the API server."""

    name = "cut"
    action = "cut"
    saved = (*HeldByAgents.saved, "blocked", "probes")
    disturbs = Area.NETWORK
    blocked: list[tuple[str, int]]
    """Addresses with a TCP port, or with 0 for all their traffic."""
    probes: list[tuple[str, int]]
    """One must answer a target before the cut, and none after it."""

    def between_api_and(self, pods: Sequence[Obj], title: str, access: Access) -> Self:
        relays = {(address, 443) for pod in pods if (address := relay_address(pod["spec"]))}
        self.blocked = [*relays, *_api_server_ports(access)]
        self.probes = self.blocked[:1]
        return self._aim_at(title, pods)

    def _common_plan(self) -> Obj:
        return super()._common_plan() | {"blocked": self.blocked, "probes": self.probes}

    def inject(self, access: Access) -> None:
        super().inject(access)
        if self.just_before:  # after the cut, or the operator would be done with it before the agents acted
            self.just_before()


def _api_server_ports(access: Access) -> list[tuple[str, int]]:
    """The Service first, then the servers behind it, since some network plugins translate inside the pod.

    Only these ports, so that the API server can still call the operator's webhooks.
    """
    service = access.kube.get(kinds.SERVICE, "default", "kubernetes") or {}
    ports = [(dig(service, "spec.clusterIP"), dig(service, "spec.ports")[0]["port"])]
    for part in slices_of("kubernetes", access.kube.list(kinds.ENDPOINT_SLICE, "default")):
        ports += [(endpoint["addresses"][0], part["ports"][0]["port"]) for endpoint in part["endpoints"]]
    return ports
