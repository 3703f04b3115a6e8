"""What the faults of single pods share. They go through Kubernetes alone, so they work on any provider."""

import contextlib
import json
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar, Self

from seatrial.faults.journalled import JournalledFault
from seatrial.faults.targets import pod_entry
from seatrial.kube.streams import execute
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, InfrastructureError
from seatrial.model.marks import HELPER_LABEL, SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, name_of, uid_of
from seatrial.model.pods import is_finished
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ensure_system_namespace, helper_object, script_command, start_pod

AGENTS = Path(__file__).parent / "agents"
_AGENT_SECONDS = 900
"""Then an agent mends and leaves, in case seatrial has been killed."""


class ByAgents(JournalledFault):
    """One privileged pod on each node that has a target."""

    saved: ClassVar[tuple[str, ...]] = ("what", "targets", "agents")
    script: ClassVar[Path] = AGENTS / "disturb.py"

    def _aim_at(self, what: str, pods: Sequence[Obj]) -> Self:
        self.what, self.targets, self.agents = what, list(map(pod_entry, pods)), f"fault-{secrets.token_hex(3)}"
        return self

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
        return {"deadline": time.time() + _AGENT_SECONDS, "chain": f"SEATRIAL-{self.agents}"}

    def _start_agents(self, access: Access) -> None:
        ensure_system_namespace(access)
        for number, (node, plan) in enumerate(self._plans().items()):
            container = {
                "name": "agent",
                "image": access.python_image,
                "command": script_command(self.script, json.dumps(plan)),
                "securityContext": {"privileged": True},
            }
            spec = {"nodeName": node, "hostPID": True, "hostNetwork": True, "restartPolicy": "OnFailure"}
            spec |= {"tolerations": [{"operator": "Exists"}], "containers": [container]}
            agent = helper_object("Pod", f"{self.agents}-{number}", SYSTEM_NAMESPACE, self.agents, spec=spec)
            start_pod(access, agent, "the fault's agent")

    def _strike(self, access: Access, action: str) -> None:
        if problem := self._order(access, action):
            raise Inconclusive(f"{self.title}: {problem}.")

    def _order(self, access: Access, action: str, **changes: object) -> str:
        """What went wrong, if anything. `changes` replace parts of the plan."""

        def order(number: int, plan: Obj) -> str:
            command = ["python3", "-c", self.script.read_text(), json.dumps(plan | changes), action]
            result = execute(access.kube, SYSTEM_NAMESPACE, f"{self.agents}-{number}", command, timeout=90)
            return (result.errors.strip().splitlines() or ["it failed"])[-1] if result.code else ""

        plans = self._plans().values()
        with ThreadPoolExecutor() as pool:
            return "; ".join(filter(None, pool.map(order, range(len(plans)), plans)))


class HeldByAgents(ByAgents):
    """One that lasts. Its script also takes the orders `check` and `mend`."""

    action: ClassVar[str]
    """The order that begins it."""
    longest = _AGENT_SECONDS

    def inject(self, access: Access) -> None:
        self._expires = time.time() + _AGENT_SECONDS
        self._start_agents(access)
        self._strike(access, self.action)

    def in_effect(self, access: Access) -> Verdict:
        if time.time() > self._expires:
            return Verdict(False, f"it lasts at most {_AGENT_SECONDS} s")
        if problem := self._check(access):
            return Verdict(False, problem)
        for old in self.targets:
            now = access.kube.get(kinds.POD, old["namespace"], old["name"]) or {}
            if uid_of(now) != old["uid"] or is_finished(now):  # replacing it is a fair answer to the fault
                text = f"the whole length of the fault: Pod/{old['name']} ended during it, and a successor is spared"
                Check("not checked", text).announce(access.steps)
        return Verdict(True)

    def undo(self, access: Access) -> None:
        problem = ""
        with contextlib.suppress(InfrastructureError):  # an agent that never started has done nothing
            problem = self._order(access, "mend")
        super().undo(access)
        if problem:
            raise InfrastructureError(f'Could not undo the fault "{self.title}": {problem}.')

    def _check(self, access: Access) -> str:
        """It waits, since the agents cannot be reached at once after another fault inside this one."""
        problem = ""

        def has_answered(_: View) -> Verdict:
            nonlocal problem
            problem = self._order(access, "check")
            return Verdict(True)

        access.waiter.expect("the fault's agent to confirm it", has_answered, 60, every=1)
        return problem
