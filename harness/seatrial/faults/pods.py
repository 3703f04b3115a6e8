"""Faults of single pods, made through Kubernetes alone so that they work on any provider."""

import contextlib
import json
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import Any

from seatrial.faults.action import Action
from seatrial.kube.streams import execute
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, InfrastructureError
from seatrial.model.marks import HELPER_LABEL, SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, dig, name_of, namespace_of, uid_of
from seatrial.model.pods import is_finished, node_of, running_ids, slices_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ensure_system_namespace, helper_object, script_command, start_pod

_SCRIPT = Path(__file__).parent / "agents/disturb.py"
LONGEST_CUT = 900


@dataclass
class _ByAgent(Action):
    """One privileged pod on each node that has a target."""

    disturbs_cluster = False
    what: str
    targets: list[dict[str, Any]]
    """See `target`."""
    agents: str = field(default_factory=lambda: f"fault-{secrets.token_hex(3)}")

    @property
    def title(self) -> str:
        return self.what

    def undo(self, access: Access) -> None:
        for agent in access.kube.list(kinds.POD, SYSTEM_NAMESPACE, {HELPER_LABEL: self.agents}):
            access.kube.delete(kinds.POD, SYSTEM_NAMESPACE, name_of(agent))  # it mends on SIGTERM

        def gone(view: View) -> Verdict:
            return Verdict(not view.list(kinds.POD, {HELPER_LABEL: self.agents}, SYSTEM_NAMESPACE))

        access.waiter.expect("the fault's agent to leave", gone, 90)

    def _plans(self) -> dict[str, Obj]:
        """What the agent on each node is to do."""
        plans: dict[str, Obj] = {}
        for pod in self.targets:
            plan = plans.setdefault(pod["node"], {"pods": {}, "containers": []} | self._common_plan())
            plan["pods"][pod["name"]] = pod["uid"]
            plan["containers"] += [container.rpartition("/")[2] for container in pod["containers"]]
        return plans

    def _common_plan(self) -> Obj:
        return {"deadline": time.time() + LONGEST_CUT, "chain": f"SEATRIAL-{self.agents}"}

    def _start_agents(self, access: Access) -> None:
        ensure_system_namespace(access)
        for number, (node, plan) in enumerate(self._plans().items()):
            container = {
                "name": "agent",
                "image": access.python_image,
                "command": script_command(_SCRIPT, json.dumps(plan)),
                "securityContext": {"privileged": True},
            }
            spec = {"nodeName": node, "hostPID": True, "hostNetwork": True, "restartPolicy": "OnFailure"}
            spec |= {"tolerations": [{"operator": "Exists"}], "containers": [container]}
            agent = helper_object("Pod", f"{self.agents}-{number}", SYSTEM_NAMESPACE, self.agents, spec=spec)
            start_pod(access, agent, "the fault's agent")

    def _order(self, access: Access, action: str, **changes: object) -> str:
        """What went wrong, if anything. `changes` replace parts of the plan."""

        def order(number: int, plan: Obj) -> str:
            command = ["python3", "-c", _SCRIPT.read_text(), json.dumps(plan | changes), action]
            result = execute(access.kube, SYSTEM_NAMESPACE, f"{self.agents}-{number}", command, timeout=90)
            return (result.errors.strip().splitlines() or ["it failed"])[-1] if result.code else ""

        plans = self._plans().values()
        with ThreadPoolExecutor() as pool:
            return "; ".join(filter(None, pool.map(order, range(len(plans)), plans)))


def target(pod: Obj) -> dict[str, Any]:
    where = {"namespace": namespace_of(pod), "name": name_of(pod), "uid": uid_of(pod), "node": node_of(pod)}
    return where | {"containers": sorted(running_ids(pod))}


@dataclass
class _Timed(_ByAgent):
    just_before: InitVar[Callable[[], object] | None] = None
    """Called once the agents stand ready, a moment before they act."""

    def __post_init__(self, just_before: Callable[[], object] | None) -> None:
        self._just_before = just_before or (lambda: None)


@dataclass
class Kill(_Timed):
    """SIGKILL, which deleting a pod is not: that asks first, and lets a primary hand over."""

    name = "kill"
    lasts = False

    def inject(self, access: Access) -> None:
        self._start_agents(access)
        self._just_before()
        if problem := self._order(access, "kill"):
            raise Inconclusive(f"{self.title}: {problem}.")

        def noticed(view: View) -> Verdict:
            now = [(pod, view.get(kinds.POD, pod["name"], pod["namespace"]) or {}) for pod in self.targets]
            unchanged = [old["name"] for old, new in now if running_ids(new) & set(old["containers"])]
            return Verdict(not unchanged, f"still shown as running: {', '.join(unchanged)}" if unchanged else "")

        access.waiter.until(
            Wait(what="the kubelet to report the kill", check=noticed, timeout=90, failure=Inconclusive)
        )


@dataclass
class Cut(_Timed):
    """Drops all traffic between the targets and some addresses."""

    name = "cut"
    blocked: list[tuple[str, int]] = field(default_factory=list)
    """Addresses with a TCP port, or with 0 for all their traffic."""
    probes: list[tuple[str, int]] = field(default_factory=list)
    """One must answer a target before the cut, and none after it."""

    def _common_plan(self) -> Obj:
        return super()._common_plan() | {"blocked": self.blocked, "probes": self.probes}

    def inject(self, access: Access) -> None:
        self._expires = time.time() + LONGEST_CUT
        self._start_agents(access)
        if problem := self._order(access, "cut"):
            raise Inconclusive(f"{self.title}: {problem}.")
        self._just_before()  # after the cut, or the operator would be done with it before the agents acted

    def check_held(self, access: Access) -> None:
        if time.time() > self._expires:
            raise Inconclusive(f"{self.title}: the fault did not hold to its end, for a cut lasts {LONGEST_CUT} s.")

        def rules_stand(_: View) -> Verdict:
            if problem := self._order(access, "check"):
                raise Inconclusive(f"{self.title}: the fault did not hold to its end, for {problem}.")
            return Verdict(True)

        # A wait, since the agents cannot be reached at once after another fault inside this one.
        access.waiter.expect("the fault's agent to confirm the cut", rules_stand, 60, every=1)
        for old in self.targets:
            now = access.kube.get(kinds.POD, old["namespace"], old["name"]) or {}
            if uid_of(now) != old["uid"] or is_finished(now):  # replacing it is a fair answer to the fault
                text = f"the whole length of the cut: Pod/{old['name']} ended during it, and a successor is not cut off"
                Check("not checked", text).announce(access.steps)

    def undo(self, access: Access) -> None:
        problem = ""
        with contextlib.suppress(InfrastructureError):  # an agent that never started has cut nothing
            problem = self._order(access, "mend")
        super().undo(access)
        if problem:
            raise InfrastructureError(f"Could not undo a cut: {problem}.")


def api_server_ports(access: Access) -> list[tuple[str, int]]:
    """The Service first, then the servers behind it, since some network plugins translate inside the pod.

    Only these ports, so that the API server can still call the operator's webhooks.
    """
    service = access.kube.get(kinds.SERVICE, "default", "kubernetes") or {}
    ports = [(dig(service, "spec.clusterIP"), dig(service, "spec.ports")[0]["port"])]
    for part in slices_of("kubernetes", access.kube.list(kinds.ENDPOINT_SLICE, "default")):
        ports += [(endpoint["addresses"][0], part["ports"][0]["port"]) for endpoint in part["endpoints"]]
    return ports
