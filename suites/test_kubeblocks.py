"""KubeBlocks. docs/operators.md says how to test your own build, and has the evidence for the expected failures."""

import contextlib

import pytest

from seatrial import KubeBlocks, Lifecycle, WaitTimeout

force_is_not_enough = pytest.mark.xfail(
    reason="KubeBlocks 1.0.2 updates no running pod that is not ready, even under a forced OpsRequest",
    raises=WaitTimeout,
    strict=True,
)


@contextlib.contextmanager
def no_other_timeout():
    try:
        yield
    except WaitTimeout as timeout:
        if timeout.cause != "kubeblocks.stuck-on-old-version":
            pytest.fail(str(timeout))
        raise


class TestKubeBlocks(Lifecycle):
    profile = KubeBlocks()

    @force_is_not_enough
    @pytest.mark.essential
    @pytest.mark.upgrade
    def test_force_upgrade(self, database):
        with no_other_timeout():
            super().test_force_upgrade(database)

    @force_is_not_enough
    @pytest.mark.upgrade
    def test_bad_spec_rolled_back(self, database):
        with no_other_timeout():
            super().test_bad_spec_rolled_back(database)


class TestKubeBlocksWithTheStuckPodDeleted:
    profile = KubeBlocks(delete_stuck_pod=True)

    test_force_upgrade = Lifecycle.test_force_upgrade
    test_bad_spec_rolled_back = Lifecycle.test_bad_spec_rolled_back
