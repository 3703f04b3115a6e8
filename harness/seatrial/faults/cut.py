"""What the faults that cut a pod's connections share."""

import contextlib
import time
from collections.abc import Sequence
from typing import Self

from seatrial.faults.by_agents import LONGEST_CUT, ByAgents
from seatrial.faults.draws import Area
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, InfrastructureError
from seatrial.model.objects import Obj, dig, uid_of
from seatrial.model.pods import is_finished, slices_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.provision.access import Access
from seatrial.provision.relay.templates import relay_address


class Cut(ByAgents):
    """Drops all traffic between the targets and some addresses: at first, those of the API server."""

    name = "cut"
    saved = (*ByAgents.saved, "blocked", "probes")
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
        self._expires = time.time() + LONGEST_CUT
        self._start_agents(access)
        if problem := self._order(access, "cut"):
            raise Inconclusive(f"{self.title}: {problem}.")
        if self.just_before:  # after the cut, or the operator would be done with it before the agents acted
            self.just_before()

    def in_effect(self, access: Access) -> Verdict:
        if time.time() > self._expires:
            return Verdict(False, f"a cut lasts {LONGEST_CUT} s")
        if problem := self._asked(access, "check"):
            return Verdict(False, problem)
        for old in self.targets:
            now = access.kube.get(kinds.POD, old["namespace"], old["name"]) or {}
            if uid_of(now) != old["uid"] or is_finished(now):  # replacing it is a fair answer to the fault
                text = f"the whole length of the cut: Pod/{old['name']} ended during it, and a successor is not cut off"
                Check("not checked", text).announce(access.steps)
        return Verdict(True)

    def undo(self, access: Access) -> None:
        problem = ""
        with contextlib.suppress(InfrastructureError):  # an agent that never started has cut nothing
            problem = self._order(access, "mend")
        super().undo(access)
        if problem:
            raise InfrastructureError(f"Could not undo a cut: {problem}.")


def _api_server_ports(access: Access) -> list[tuple[str, int]]:
    """The Service first, then the servers behind it, since some network plugins translate inside the pod.

    Only these ports, so that the API server can still call the operator's webhooks.
    """
    service = access.kube.get(kinds.SERVICE, "default", "kubernetes") or {}
    ports = [(dig(service, "spec.clusterIP"), dig(service, "spec.ports")[0]["port"])]
    for part in slices_of("kubernetes", access.kube.list(kinds.ENDPOINT_SLICE, "default")):
        ports += [(endpoint["addresses"][0], part["ports"][0]["port"]) for endpoint in part["endpoints"]]
    return ports
