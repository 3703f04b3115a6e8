"""The class of every fault."""

from collections.abc import Callable
from typing import ClassVar

from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.handles import Cluster

JustBefore = Callable[[], object] | None


class Fault:
    """Something to break, for `cluster.inject`. To write your own, subclass this as a dataclass.

    A field may be a target such as `db.primary`, which is called at the moment of injection. The fields are saved
    before `inject` runs, so that another process can call `undo` if this one is killed. A field that holds a password
    is saved in a Secret in the test's namespace, not on disk.

    Example::

        @dataclass
        class Cordoned(Fault):
            member: Member

            def inject(self, cluster):
                cluster.patch("Node", self.member.node, {"spec": {"unschedulable": True}})

            def in_effect(self, cluster):
                return "unschedulable" in cluster.get("Node", self.member.node)["spec"]

            def undo(self, cluster):
                cluster.patch("Node", self.member.node, {"spec": {"unschedulable": None}})
    """

    lasts: ClassVar[bool] = True
    """False for a fault that ends by itself. `in_effect` is then asked only right after `inject`."""

    def inject(self, cluster: Cluster) -> None:
        """Break it."""
        raise NotImplementedError

    def in_effect(self, cluster: Cluster) -> Verdict | bool:
        """Whether it is broken. This must hold after `inject` and at the end of the block, and not after `undo`."""
        raise NotImplementedError

    def undo(self, cluster: Cluster) -> None:
        """Mend it. This must be safe to repeat, and to call when `inject` got only partway."""
        raise NotImplementedError
