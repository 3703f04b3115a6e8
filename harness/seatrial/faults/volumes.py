"""Faults of a member's volumes."""

from dataclasses import dataclass
from typing import Any

from seatrial.faults.action import Action
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive
from seatrial.model.objects import Ref, uid_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.disks.storage_class import on_node

_CRUMBS = 256 * 1024
"""The bytes that a full file system may still call free."""


@dataclass
class _OfVolumes(Action):
    disturbs_cluster = False
    targets: list[dict[str, Any]]
    """One pod, as `pods.target` gives it."""
    disks: list[str]
    """Those of its volumes that are of seatrial's own class."""

    def _on_each_disk(self, access: Access, function: str) -> list[str]:
        return [on_node(access.provider, self.targets[0]["node"], function, disk) for disk in self.disks]


@dataclass
class Fill(_OfVolumes):
    name = "fill-volumes"

    @property
    def title(self) -> str:
        return "Fill the volumes of a member"

    def inject(self, access: Access) -> None:
        if (free := max(map(int, self._on_each_disk(access, "fill")))) > _CRUMBS:
            raise Inconclusive(f"{self.title}: the fault did not take effect, for {free} bytes are still free.")

    def check_held(self, access: Access) -> None:
        pod = Ref("Pod", self.targets[0]["namespace"], self.targets[0]["name"])
        if not all(self._on_each_disk(access, "is_filled")):
            text = f"the whole length of the fault: a volume of {pod} was removed during it"
            Check("not checked", text).announce(access.steps)
            return
        findings = access.evidence.findings(access.recorder.snapshot(), None)
        if found := next((f for f in findings if (f.cause, f.object) == ("storage.full", pod)), None):
            Check("passed", f"the diagnosis was {found.cause}: {found.summary}").announce(access.steps)
        else:
            text = f"whether {pod} ran out of space: the end of its log does not say so"
            Check("not checked", text).announce(access.steps)

    def undo(self, access: Access) -> None:
        self._on_each_disk(access, "unfill")


@dataclass
class Lose(_OfVolumes):
    name = "lose-volumes"
    lasts = False
    claims: dict[str, str]
    """Those to delete, with their UIDs. Without any, the disks are replaced by empty ones."""

    @property
    def title(self) -> str:
        return "Lose the volumes of a member" + (", and their claims" if self.claims else "")

    def inject(self, access: Access) -> None:
        pod, namespace = self.targets[0], self.targets[0]["namespace"]
        self._on_each_disk(access, "fail" if self.claims else "replace")
        doomed = [(kinds.CLAIM, *claim) for claim in self.claims.items()] + [(kinds.POD, pod["name"], pod["uid"])]
        for kind, name, uid in doomed:  # the pod last, or its successor would take the old claims
            access.kube.delete(kind, namespace, name, uid=uid, grace=1)

        def gone(view: View) -> Verdict:
            now = [(view.get(kind, name, namespace), uid) for kind, name, uid in doomed]
            left = [str(Ref.of(obj)) for obj, uid in now if obj and uid_of(obj) == uid]
            return Verdict(not left, f"still there: {', '.join(left)}" if left else "")

        what = "the member's pod and claims to go" if self.claims else "the member's pod to go"
        access.waiter.until(Wait(what=what, check=gone, timeout=120, early_stop=False, failure=Inconclusive))

    def undo(self, access: Access) -> None:
        return
