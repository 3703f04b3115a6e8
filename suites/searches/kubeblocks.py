"""`make search SUITE=kubeblocks` runs this."""

from seatrial import KubeBlocks, Searches


class TestKubeBlocksSearches(Searches):
    profile = KubeBlocks()
