"""TiDB Operator. docs/operators.md says how to test your own build."""

from seatrial import Lifecycle, TiDB


class TestTiDB(Lifecycle):
    profile = TiDB()
