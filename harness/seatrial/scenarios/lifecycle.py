"""The essentials, with changes, faults and crash points."""

from .changes import Changes
from .crash_points import CrashPoints
from .essentials import Essentials
from .faults import Faults


class Lifecycle(CrashPoints, Faults, Changes, Essentials):
    """Subclass this with a `profile`. Markers select among the scenarios: `-m essential` runs the quick four."""
