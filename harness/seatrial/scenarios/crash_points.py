"""The scenario that crashes the operator at every write."""

import pytest

from seatrial import Cluster, check_crash_points

from .operations import BASIC, WithOperations, runs_of


class CrashPoints(WithOperations):
    @pytest.mark.crash_points
    @pytest.mark.disruptive(lane="operator")
    def test_crash_points(self, cluster: Cluster, operation: str) -> None:
        """Killed just before any one of its writes, the operator still ends where an undisturbed run does."""
        check_crash_points(cluster, operation, runs_of(self._with_own(BASIC)))
