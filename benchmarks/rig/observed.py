"""What the `cluster` fixture gives a test, on a bare API server: the same watches, recorder and waits."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from seatrial.install.images import Images
from seatrial.kube.client import Kube
from seatrial.model.marks import new_namespace_name
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.providers.existing import ExistingProvider
from seatrial.providers.records import ClusterRecord
from seatrial.record.recorder import CLUSTER_KINDS, NAMESPACE_KINDS
from seatrial.testbed.cluster import Cluster
from seatrial.testbed.observation import Observatory

TITLE = "benchmark"


def new_namespace(kube: Kube) -> str:
    name = new_namespace_name()
    kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


@contextlib.contextmanager
def observed(kubeconfig: Path, namespace: str, reports: Path) -> Iterator[Cluster]:
    """The recording goes to `reports / TITLE`."""
    provider = ExistingProvider(ClusterRecord(TITLE, "existing", {}), Steps())
    with contextlib.closing(Kube(kubeconfig)) as kube:
        observatory = Observatory(provider, kube, "", Settings(), reports, Steps())
        with observatory.observe(TITLE, namespace, {"": CLUSTER_KINDS, namespace: NAMESPACE_KINDS}) as site:
            yield Cluster(site, namespace, None, None, Images(provider, (), {}))
