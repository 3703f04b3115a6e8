"""KubeBlocks. See docs/how-to/own-build.md for your own build, and docs/explanation/bugs.md for the xfails."""

import contextlib

import pytest

from seatrial import KubeBlocks, Resilience, WaitTimeout


@contextlib.contextmanager
def force_is_not_enough():
    """Not the xfail marker, which would also excuse a timeout in the installation or the teardown."""
    try:
        yield
    except WaitTimeout as timeout:
        if timeout.cause == "kubeblocks.stuck-on-old-version":
            pytest.xfail("KubeBlocks 1.0.2 updates no running pod that is not ready, even under a forced OpsRequest")
        raise
    pytest.fail("This KubeBlocks does update the stuck pod, so the test need no longer expect a failure.")


class TestKubeBlocks(Resilience):
    profile = KubeBlocks()

    @pytest.mark.essential
    @pytest.mark.upgrade
    def test_force_upgrade(self, database):
        with force_is_not_enough():
            super().test_force_upgrade(database)

    @pytest.mark.upgrade
    def test_bad_spec_rolled_back(self, database):
        with force_is_not_enough():
            super().test_bad_spec_rolled_back(database)


class TestKubeBlocksWithTheStuckPodDeleted:
    profile = KubeBlocks(delete_stuck_pod=True)

    test_force_upgrade = Resilience.test_force_upgrade
    test_bad_spec_rolled_back = Resilience.test_bad_spec_rolled_back
