"""The essentials, with changes, faults and crash points."""

from seatrial.scenarios.changes import Changes
from seatrial.scenarios.crash_points import CrashPoints
from seatrial.scenarios.essentials import Essentials
from seatrial.scenarios.faults import Faults


class Lifecycle(CrashPoints, Faults, Changes, Essentials):
    """Subclass this with a `profile`. Markers select among the scenarios: `-m essential` runs the quick four."""
