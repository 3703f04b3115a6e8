"""One database as the test has asked for it, and as the watches show it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from seatrial.faults.log import FaultLog
from seatrial.model.objects import Ref
from seatrial.observe.wait.view import View
from seatrial.profile.profile import Profile
from seatrial.profile.state import Meddling, Member, Spec, State
from seatrial.provision.access import Access

Result = TypeVar("Result")


@dataclass
class Tracked:
    access: Access
    faults: FaultLog
    profile: Profile
    spec: Spec
    former_primary: str | None = None
    """The last one before the latest fault began."""
    earlier_images: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return str(self.subject)

    @property
    def subject(self) -> Ref:
        return Ref(self.profile.kind.name, self.spec.namespace, self.spec.name)

    def state(self, view: View | None = None) -> State:
        """Without a view, as the watches last saw it. That never waits for the API server."""
        meddling = Meddling(self.former_primary, self.faults.silent_nodes(), self.earlier_images)
        return State(view or View(self.access.mirror, self.spec.namespace), self.profile, self.spec, meddling)

    def current_state(self, read: Callable[[State], Result]) -> Result:
        return self.access.waiter.look(f"a view of {self}", lambda view: read(self.state(view)))

    def members(self) -> list[Member]:
        return self.current_state(lambda state: state.members)
