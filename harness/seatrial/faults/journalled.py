"""What `inject`, the journal, the closing exam and the random search ask of a fault beyond its three methods."""

import math
from collections.abc import Sequence
from typing import ClassVar

from seatrial.faults.draws import Area, Draw
from seatrial.faults.fault import Fault, JustBefore
from seatrial.faults.site import Site
from seatrial.model.lanes import COPY, Lane
from seatrial.model.objects import Obj, uid_of
from seatrial.model.pods import node_of
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability


class JournalledFault(Fault):
    """The shipped faults extend this. Their three methods get the `Access` behind the test's cluster."""

    name: ClassVar[str]
    """In the journal. A subclass without its own is undone as its parent."""
    saved: ClassVar[tuple[str, ...]] = ()
    """The attributes that the journal holds. They must be JSON, and enough for `title` and `undo`."""
    disturbs: ClassVar[Area]
    draws: ClassVar[Sequence[Draw]] = ()
    needs: ClassVar[Capability | None] = None
    longest: ClassVar[float] = math.inf
    """Seconds, after which Kubernetes or its own agent would end it."""
    reaches_any_pod: ClassVar[bool] = False
    silences_nodes: ClassVar[bool] = False
    has_last_moment: ClassVar[bool] = False
    """Its `inject` calls `just_before` once all stands ready."""

    just_before: JustBefore = None
    targets: Sequence[Obj] = ()
    """The pods that it hits, as `targets.pod_entry` gives them."""
    nodes: Sequence[str] = ()

    @property
    def title(self) -> str:
        """Without names that change between runs."""
        return f"Inject {type(self).__name__}"

    def aim(self, site: Site) -> "JournalledFault":
        """Resolve the targets, and return the fault to inject. It is called on a copy, which it may change."""
        return self

    def in_effect(self, access: Access) -> Verdict:
        """Asked just before the undo of a fault that lasts. `inject` itself checks that it has taken effect."""
        return Verdict(False, "it ends by itself")

    def check_undone(self, access: Access) -> None:
        return

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str | None:
        """The promise that bounds a pause of writes, or "" for no bound. None if it is as for any harm to a member."""
        return None

    def excuse(self, promises: Promises) -> str:
        """Why the database need not recover by itself. Empty if it must."""
        return ""

    @property
    def disturbs_cluster(self) -> bool:
        return bool(self.disturbs & (Area.NODES | Area.SCHEDULER | Area.API))

    def stays_in(self, namespace: str, lane: Lane) -> bool:
        """Whether it touches only what the test has to itself, so that other tests may run beside it."""
        if self.disturbs_cluster:
            return bool(lane.nodes and self.nodes)  # which are workers of the lane, since a test sees no others
        is_own = (
            each["namespace"] == namespace or (lane.has_copy and COPY.search(each["name"])) for each in self.targets
        )
        return bool(self.targets) and all(is_own)

    def reaches(self, pod: Obj) -> bool:
        """Other than through its node."""
        return self.reaches_any_pod or any(each["uid"] == uid_of(pod) for each in self.targets)

    def hits(self, pod: Obj) -> bool:
        return self.reaches(pod) or node_of(pod) in self.nodes
