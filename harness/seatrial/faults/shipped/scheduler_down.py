"""No pod is placed."""

import contextlib
from dataclasses import dataclass

from seatrial.faults.draws import Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.static_pods import on_control_planes, start, stop
from seatrial.model import kinds
from seatrial.model.errors import ApiError, Inconclusive
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.pods import node_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ensure_system_namespace, helper_object, unprivileged_pod
from seatrial.provision.providers.base import Capability

_PROBE = "unscheduled"


@dataclass(unsafe_hash=True)
class SchedulerDown(JournalledFault):
    """Stop the scheduler.

    Example::

        with cluster.inject(SchedulerDown()):
            db.scale(4)
    """

    name = "scheduler-down"
    needs = Capability.CONTROL_PLANE
    disturbs = Area.SCHEDULER
    draws = (
        Draw(
            "stop-scheduler",
            "stop the scheduler",
            weight=0.5,
            relies_on=Area.SCHEDULER,
            cluster_needs=(Capability.CONTROL_PLANE,),
        ),
    )

    @property
    def title(self) -> str:
        return "Stop the scheduler"

    def inject(self, access: Access) -> None:
        on_control_planes(access, stop("kube-scheduler"))
        ensure_system_namespace(access)
        spec = unprivileged_pod("probe", access.python_image, ["true"])
        access.kube.apply(helper_object("Pod", _PROBE, SYSTEM_NAMESPACE, "probe", spec=spec))
        access.waiter.throughout(Wait(what="a new pod stays unscheduled", check=self._is_unscheduled, stable_for=3))

    def in_effect(self, access: Access) -> Verdict:
        return access.waiter.look("the unscheduled pod", self._is_unscheduled)

    def _is_unscheduled(self, view: View) -> Verdict:
        if node := node_of(view.get(kinds.POD, _PROBE, SYSTEM_NAMESPACE) or {}):
            raise Inconclusive(f"The scheduler was stopped, yet a new pod was placed on {node}.")
        return Verdict(True)

    def undo(self, access: Access) -> None:
        on_control_planes(access, start("kube-scheduler"))
        with contextlib.suppress(ApiError):
            access.kube.once().delete(kinds.POD, SYSTEM_NAMESPACE, _PROBE, grace=0)
