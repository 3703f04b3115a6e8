"""What the `cluster` fixture gives a test, on a bare API server: the same watches, recorder and waits."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from seatrial.handles.cluster import Cluster
from seatrial.handles.scope import Scope
from seatrial.kube.client import Kube
from seatrial.model.lanes import Lane
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.observe.record.recorder import CLUSTER_KINDS, NAMESPACE_KINDS
from seatrial.provision.install.images import Images
from seatrial.provision.providers.existing import ExistingProvider
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session.recordings import Recordings

TITLE = "benchmark"


def new_namespace(kube: Kube) -> str:
    name = Lane().new_namespace_name()
    kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


@contextlib.contextmanager
def observed(kubeconfig: Path, namespace: str, reports: Path) -> Iterator[Cluster]:
    """The recording goes to `reports / TITLE`."""
    provider = ExistingProvider(ClusterRecord(TITLE, "existing", {}), Steps())
    with contextlib.closing(Kube(kubeconfig)) as kube:
        recordings = Recordings(provider, kube, "", Settings(), reports, Steps())
        with recordings.observe(TITLE, namespace, {"": CLUSTER_KINDS, namespace: NAMESPACE_KINDS}) as access:
            yield Cluster(Scope(access=access, namespace=namespace, images=Images(provider, ())))
