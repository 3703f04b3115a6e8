"""`make search SUITE=tidb` runs this."""

from seatrial import Searches, TiDB


class TestTiDBSearches(Searches):
    profile = TiDB()
