"""The searches for bugs that no scenario was written for."""

import pytest

from seatrial import (
    Cluster,
    check_awkward_texts,
    check_disturbed_writes,
    check_generated_changes,
    check_random_faults,
    check_related_objects,
    check_settings,
    supports,
)

from .operations import EVERY, WithOperations, runs_of


class Searches(WithOperations):
    """Subclass this with a `profile` for nightly runs."""

    @pytest.mark.search
    @pytest.mark.crash_points
    @pytest.mark.disruptive(lane="operator")
    def test_disturbed_writes(self, cluster: Cluster, operation: str) -> None:
        """The operation ends well though any one write fails, goes unanswered, is seen late or is overtaken."""
        others = (EVERY[name] for name in ("scale", "upgrade") if operation not in (name, "delete"))
        second = next((other.run for other in others if all(supports(self.profile, n) for n in other.needs)), None)
        every = self._with_own(EVERY)
        check_disturbed_writes(cluster, operation, runs_of(every), second=second, prelude=every[operation].prelude)

    @pytest.mark.search
    def test_generated_changes(self, cluster: Cluster) -> None:
        """A change of any field can be taken back, and gives what creating the database with it gives."""
        check_generated_changes(cluster)

    @pytest.mark.search
    def test_awkward_texts(self, cluster: Cluster) -> None:
        """Quotes, newlines, `..` and the like are refused in each field for free text, or do no lasting harm."""
        check_awkward_texts(cluster)

    @pytest.mark.search
    @pytest.mark.seatrial_needs("settings")
    def test_settings_read_back(self, cluster: Cluster) -> None:
        """Each setting that the database lists is refused, or holds on every member until it is removed."""
        check_settings(cluster)

    @pytest.mark.search
    @pytest.mark.disruptive(lane="operator")
    @pytest.mark.seatrial_needs("related_objects")
    def test_related_objects(self, cluster: Cluster) -> None:
        """Objects of the operator's other kinds can be copied, changed and deleted in any order, and do no harm."""
        check_related_objects(cluster)

    @pytest.mark.search
    @pytest.mark.disruptive
    def test_random_faults(self, cluster: Cluster) -> None:
        """The database survives overlapping faults and operations that are drawn from a seed."""
        check_random_faults(cluster)
