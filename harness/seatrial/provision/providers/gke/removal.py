"""Deletes clusters, and the disks of their volumes, which outlive them."""

import contextlib
import getpass
import re
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.kube.client import Kube
from seatrial.model.errors import SeatrialError
from seatrial.provision.providers.gke import load_balancers
from seatrial.provision.providers.gke.cloud import TIMEOUT, Cloud, CloudError, Missing
from seatrial.provision.providers.gke.kubeconfig import write_kubeconfig

CLUSTER_LABEL, OWNER_LABEL, EXPIRY_LABEL = "seatrial-cluster", "seatrial-owner", "seatrial-expires"
_GKE_LABEL = "goog-k8s-cluster-name"


class Disk(NamedTuple):
    scope: str
    """`zone` or `region`."""
    place: str
    found: Any

    def __str__(self) -> str:
        return f"the disk {self.found.name} in {self.place}"


def labels_for(name: str, expires: float) -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return {
        CLUSTER_LABEL: name,
        OWNER_LABEL: re.sub(r"[^a-z0-9_-]", "_", user.lower())[:63],
        EXPIRY_LABEL: str(int(expires)),
    }


def is_expired(labels: Mapping[str, str]) -> bool:
    expiry = labels.get(EXPIRY_LABEL, "")
    return CLUSTER_LABEL in labels and expiry.isdigit() and int(expiry) < time.time()


def find_cluster(cloud: Cloud, zone: str, name: str) -> Any | None:
    path = f"{cloud.location(zone)}/clusters/{name}"
    with contextlib.suppress(Missing):
        return cloud.call(f"read {name}", lambda: cloud.clusters.get_cluster(name=path, retry=None))
    return None


def delete_cluster(cloud: Cloud, zone: str, name: str, volumes: Collection[str] = ()) -> None:
    """`volumes` names disks that the cluster itself has said are its own."""
    cluster = find_cluster(cloud, zone, name)
    if cluster is not None and cluster.resource_labels.get(CLUSTER_LABEL) != name:
        raise CloudError(f"The cluster {name} in {zone} does not carry seatrial's label, so it is left alone.")

    def own_disks() -> list[Disk]:
        near = (disk for disk in all_disks(cloud) if zone.startswith(disk.place))
        return [
            d for d in near if name in map(d.found.labels.get, (CLUSTER_LABEL, _GKE_LABEL)) or d.found.name in volumes
        ]

    if cluster is not None:
        # Label the disks first, so that `gc` finds them if this process dies after it has deleted the cluster.
        ours = {key: value for key, value in cluster.resource_labels.items() if key.startswith("seatrial-")}
        with contextlib.suppress(CloudError):
            for disk in own_disks():
                if CLUSTER_LABEL not in disk.found.labels:
                    _label(cloud, disk, ours)
        doing, path = f"delete {name}", f"{cloud.location(zone)}/clusters/{name}"
        with contextlib.suppress(Missing):
            request = lambda: cloud.call(doing, lambda: cloud.clusters.delete_cluster(name=path, retry=None))  # noqa: E731
            cloud.finish(doing, zone, cloud.when_free(doing, request))
    delete_disks(cloud, own_disks())


def all_disks(cloud: Cloud) -> list[Disk]:
    def listed() -> list[Disk]:
        request = {"project": cloud.project}
        scopes = ((key.partition("/"), found) for key, found in cloud.disks.aggregated_list(request, timeout=TIMEOUT))
        return [Disk(kind.removesuffix("s"), place, disk) for (kind, _, place), found in scopes for disk in found.disks]

    return cloud.call("list disks", listed)


def delete_disks(cloud: Cloud, disks: list[Disk]) -> None:
    """Try to delete every disk, even if one of them fails."""
    problems = []
    for disk in disks:
        client = cloud.disks if disk.scope == "zone" else cloud.region_disks
        request = {"project": cloud.project, disk.scope: disk.place, "disk": disk.found.name}
        try:
            operation = cloud.call(f"delete {disk}", lambda: client.delete_unary(request, timeout=TIMEOUT))  # noqa: B023
            cloud.complete(f"delete {disk}", operation)
        except Missing:
            continue
        except CloudError as error:
            command = (
                f"gcloud compute disks delete {disk.found.name} --{disk.scope} {disk.place} --project {cloud.project}"
            )
            problems.append(f"{error}\n  remove it: {command}")
    if problems:
        raise CloudError("\n".join(problems))


def sweep(cloud: Cloud, *, spare: Collection[str], dry_run: bool) -> Iterator[str]:
    """Remove what carries our labels and has expired, and name each thing."""
    listed = cloud.call("list clusters", lambda: cloud.clusters.list_clusters(parent=cloud.location("-"), retry=None))
    if listed.missing_zones:
        cloud.steps.note(f"GKE could not list {', '.join(listed.missing_zones)}; run this again later")
    problems = []
    for cluster in listed.clusters:
        labels = cluster.resource_labels
        if is_expired(labels) and labels[CLUSTER_LABEL] == cluster.name and cluster.name not in spare:
            yield f"the GKE cluster {cluster.name} in {cluster.location}, of {labels.get(OWNER_LABEL)}, and its disks"
            try:
                if not dry_run:
                    _release_load_balancers(cloud, cluster)
                    delete_cluster(cloud, cluster.location, cluster.name)
            except CloudError as error:
                problems.append(str(error))
    existing = {cluster.name for cluster in listed.clusters}
    expired = (disk for disk in all_disks(cloud) if is_expired(disk.found.labels))
    orphans = [disk for disk in expired if disk.found.labels[CLUSTER_LABEL] not in existing and not disk.found.users]
    yield from map(str, orphans)
    if not dry_run:
        delete_disks(cloud, orphans)
    if problems:
        raise CloudError("\n".join(problems))


def _release_load_balancers(cloud: Cloud, cluster: Any) -> None:
    """Another machine may have made the cluster, so there is no kubeconfig here."""
    if cluster.endpoint:
        with tempfile.TemporaryDirectory(prefix="seatrial-") as folder, contextlib.suppress(SeatrialError):
            write_kubeconfig(path := Path(folder, "kubeconfig"), cluster, cloud.endpoint)
            with contextlib.closing(Kube(path)) as kube:
                load_balancers.release(kube.once(20), cloud)


def _label(cloud: Cloud, disk: Disk, labels: Mapping[str, str]) -> None:
    client = cloud.disks if disk.scope == "zone" else cloud.region_disks
    content = {"labels": {**disk.found.labels, **labels}, "label_fingerprint": disk.found.label_fingerprint}
    request = {"project": cloud.project, disk.scope: disk.place, "resource": disk.found.name}
    request[f"{disk.scope}_set_labels_request_resource"] = content
    cloud.complete(
        f"label {disk}", cloud.once(f"label {disk}", lambda: client.set_labels_unary(request, timeout=TIMEOUT))
    )
