"""CloudNativePG. docs/operators.md says how to test your own build."""

from seatrial import CloudNativePG, Lifecycle


class TestCloudNativePG(Lifecycle):
    profile = CloudNativePG()
