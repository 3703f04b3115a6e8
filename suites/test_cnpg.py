"""CloudNativePG. docs/how-to/own-build.md says how to test your own build."""

from seatrial import CloudNativePG, Resilience


class TestCloudNativePG(Resilience):
    profile = CloudNativePG()
