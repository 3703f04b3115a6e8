"""`make search SUITE=cnpg` runs this."""

from seatrial import CloudNativePG, Searches


class TestCloudNativePGSearches(Searches):
    profile = CloudNativePG()
