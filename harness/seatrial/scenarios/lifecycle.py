"""Every shipped scenario."""

from seatrial.scenarios.changes import Changes
from seatrial.scenarios.essentials import Essentials
from seatrial.scenarios.faults import Faults


class Lifecycle(Faults, Changes, Essentials):
    """Subclass this with a `profile`. Markers select among the scenarios: `-m essential` runs the quick four."""
