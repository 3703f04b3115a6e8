"""TiDB Operator. See docs/how-to/own-build.md for your own build, and docs/explanation/bugs.md for the xfail."""

import pytest

from seatrial import Resilience, TiDB, WaitTimeout


class TestTiDB(Resilience):
    profile = TiDB()

    @pytest.mark.member_fault
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("replica")
    @pytest.mark.parametrize("claim", ["deleted", "kept"])
    def test_volume_lost(self, database, claim):
        """A PD member loses its data and is rebuilt. The operator's failover has a race, so it fails only at times."""
        try:
            super().test_volume_lost(database, claim)
        except WaitTimeout as timeout:
            if timeout.cause == "tidb.member-without-pod":
                pytest.xfail("TiDB Operator v1.6.6 can leave the spare member of a failover in PD")
            raise
