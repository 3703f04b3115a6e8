"""The searches for bugs that no scenario was written for."""

import pytest

from seatrial import Cluster, check_generated_changes, check_random_faults

from .base import Scenarios


class Searches(Scenarios):
    """Subclass this with a `profile` for nightly runs. Each of its two tests takes `--seatrial-search-budget`."""

    @pytest.mark.search
    def test_generated_changes(self, cluster: Cluster) -> None:
        """A change of any field can be taken back, and gives what creating the database with it gives."""
        check_generated_changes(cluster)

    @pytest.mark.search
    @pytest.mark.disruptive
    def test_random_faults(self, cluster: Cluster) -> None:
        """The database survives overlapping faults and operations that are drawn from a seed."""
        check_random_faults(cluster)
