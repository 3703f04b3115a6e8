"""An upgrade of the operator that is seen to take place."""

import contextlib
from collections.abc import Iterator

from seatrial import Cluster, Inconclusive

SETTLE_SECONDS = 20
"""The new release may first have to wait out the lease of the old one."""


@contextlib.contextmanager
def upgraded_from(cluster: Cluster, *release: str) -> Iterator[None]:
    """As `cluster.previous_operator`, but inconclusive if the upgrade replaces no pod."""
    with cluster.previous_operator(*release):
        yield
        old = _operator_pods(cluster)
    if old & _operator_pods(cluster):
        raise Inconclusive("The operator's previous release and this one run the same pods, so nothing was upgraded.")


def _operator_pods(cluster: Cluster) -> set[str]:
    return {pod["metadata"]["uid"] for pod in cluster.operator.pods()}
