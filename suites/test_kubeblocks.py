"""KubeBlocks. docs/operators.md says how to test your own build."""

from seatrial import KubeBlocks, Lifecycle


class TestKubeBlocks(Lifecycle):
    profile = KubeBlocks()
