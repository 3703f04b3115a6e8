"""TiDB Operator. docs/operators.md says how to test your own build."""

from seatrial import Resilience, TiDB


class TestTiDB(Resilience):
    profile = TiDB()
