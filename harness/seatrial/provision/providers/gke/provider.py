"""The GKE provider."""

import contextlib
import functools
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from google.cloud import container_v1

from seatrial.host.documents import read_mapping, validate
from seatrial.host.stored import write_atomically
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import SeatrialError, UsageError
from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.settings import Settings
from seatrial.provision.providers.base import Capability, Provider
from seatrial.provision.providers.gke import load_balancers, preflight, removal
from seatrial.provision.providers.gke.cloud import POLL_SECONDS, TIMEOUT, Cloud, CloudError, Stockout, Unanswered
from seatrial.provision.providers.gke.definition import GkeDefinition
from seatrial.provision.providers.gke.kubeconfig import users_of, write_kubeconfig

_Status = container_v1.Cluster.Status


class GkeProvider(Provider):
    capabilities = frozenset({Capability.RESET})

    @classmethod
    def configure(cls, settings: Settings, definition: Obj, source: Path) -> dict[str, Any]:
        checked = validate(GkeDefinition, definition, source)
        checked.project = checked.project or os.environ.get("SEATRIAL_GKE_PROJECT", "")
        if not checked.project:
            raise UsageError(f"GKE needs a project: set SEATRIAL_GKE_PROJECT, or `project` in a copy of {source}.")
        if settings.node_image:
            raise UsageError("--seatrial-node-image is for kind; GKE's nodes run Google's image.")
        endpoint = os.environ.get("SEATRIAL_GKE_ENDPOINT", "")
        if endpoint and not re.fullmatch(r"http://(127\.0\.0\.1|localhost):\d+", endpoint):
            raise UsageError("SEATRIAL_GKE_ENDPOINT is for an emulator on this machine: http://127.0.0.1:PORT.")
        options = {"kubernetes": settings.kubernetes.removeprefix("v"), "registry": settings.registry}
        # A kept cluster is found by its config, so a newer key is left out unless it is set.
        return {"definition": checked.model_dump(exclude_none=True), "endpoint": endpoint, **options}

    @functools.cached_property
    def cloud(self) -> Cloud:
        return Cloud(self._definition.project, self.record.config["endpoint"], self.steps)

    @functools.cached_property
    def kubeconfig(self) -> Path:
        """Updates the exec plugin in an existing file, which may name the Python or the module of an older install."""
        path, users = super().kubeconfig, users_of(self.record.name, self.cloud.endpoint)
        with contextlib.suppress(UsageError):  # a missing or damaged file must not prevent deletion
            if (content := read_mapping(path)).get("users") != users:
                write_atomically(path, json.dumps(content | {"users": users}, indent=1), 0o600)
        return path

    def prepare(self) -> None:
        with self.steps.step("Check credentials, APIs, permissions and quota", "phase"):
            preflight.check_access(self.cloud, self._definition.zones[0])
            zones, architecture = preflight.usable_zones(self.cloud, self._definition)
            preflight.check_disks(self._definition)
            if architecture == "arm64":
                preflight.check_arm(self.cloud, zones[0], self._definition, self.record.config["kubernetes"])
        self.record.details = {"zones": zones, "architecture": architecture}
        self.record.save()

    def create(self, load_images: Callable[[], None] = lambda: None) -> None:
        details, reasons = self.record.details, []
        details["expires"] = time.time() + self._definition.lifetimeHours * 3600
        for zone in details["zones"]:
            details["zone"] = zone
            self.record.save()  # before the request, whose answer may never come
            self.steps.note(f"Creating {self.record.name} in {zone}; this takes about five minutes")
            try:
                write_kubeconfig(self.kubeconfig, self._create_in(zone), self.cloud.endpoint)
                return
            except Stockout as error:
                self.steps.note(f"{zone} has no machines to spare")
                reasons.append(str(error))
                self.delete()  # a failed creation leaves a cluster behind
        raise CloudError(
            f"No zone of {', '.join(details['zones'])} has {self._definition.machineType} machines. {reasons[-1]}"
        )

    def tune(self) -> None:
        if disk_type := self._definition.diskType:
            # Of several default classes, Kubernetes takes the newest. So GKE's own can stay as it is.
            default = {kinds.DEFAULT_CLASS_ANNOTATION: "true"}
            storage_class = {
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": f"seatrial-{disk_type}", "annotations": default},
                "provisioner": "pd.csi.storage.gke.io",
                "parameters": {"type": disk_type},
                "volumeBindingMode": "WaitForFirstConsumer",
                "allowVolumeExpansion": True,
            }
            with contextlib.closing(Kube(self.kubeconfig)) as kube:
                kube.apply(storage_class)

    def is_alive(self) -> bool:
        details = self.record.details
        if "zone" not in details:
            return False
        cluster = removal.find_cluster(self.cloud, details["zone"], self.record.name)
        return cluster is not None and cluster.status in (_Status.RUNNING, _Status.RECONCILING)

    def delete(self) -> None:
        details = self.record.details
        if "zone" in details:
            with contextlib.suppress(SeatrialError), contextlib.closing(Kube(self.kubeconfig)) as kube:
                details["disks"] = sorted({*details.get("disks", ()), *_disks_of_volumes(kube.once(20))})
                self.record.save()
                load_balancers.release(kube.once(20), self.cloud)
            removal.delete_cluster(self.cloud, details["zone"], self.record.name, details.get("disks", ()))
            del details["zone"]
            details.pop("pushed", None)
            self.record.save()

    def leftovers(self) -> str:
        name, zone, project = self.record.name, self.record.details.get("zone"), self._definition.project
        return (
            f"The GKE cluster {name} in {zone}, or the disks of its volumes, may still exist and cost money.\n"
            "  remove both: seatrial gc\n"
            f"  or by hand:  gcloud container clusters delete {name} --zone {zone} --project {project}\n"
            "               gcloud compute disks list --filter "
            f"labels.goog-k8s-cluster-name={name} --project {project}\n"
        )

    def expired(self, spare: Collection[str], *, dry_run: bool) -> Iterator[str]:
        return removal.sweep(self.cloud, spare=spare, dry_run=dry_run)

    def architecture(self) -> str:
        return str(self.record.details["architecture"])

    def reset(self, node: Obj) -> None:
        found = re.fullmatch(r"gce://([^/]+)/([^/]+)/([^/]+)", dig(node, "spec.providerID", ""))
        if not found:
            raise CloudError(f"The node {name_of(node)} does not say which VM it is: its providerID is not gce://.")
        # With a request id, Google carries out a repeated request only once.
        request = dict(zip(("project", "zone", "instance"), found.groups(), strict=True)) | {
            "request_id": str(uuid.uuid4())
        }
        doing = f"reset the VM {found[3]}"
        self.cloud.complete(
            doing, self.cloud.call(doing, lambda: self.cloud.instances.reset_unary(request, timeout=TIMEOUT))
        )

    @functools.cached_property
    def _definition(self) -> GkeDefinition:
        return GkeDefinition(**self.record.config["definition"])

    def _create_in(self, zone: str) -> Any:
        cloud, name, doing = self.cloud, self.record.name, f"create a cluster in {zone}"
        request = {"parent": cloud.location(zone), "cluster": self._description()}
        try:
            operation = cloud.when_free(
                doing, lambda: cloud.once(doing, lambda: cloud.clusters.create_cluster(request))
            )
        except Unanswered:
            operation = self._creation_under_way(zone)  # only the answer may have been lost
            if operation is None:
                raise
        cloud.finish(doing, zone, operation)
        cluster = removal.find_cluster(cloud, zone, name)
        if cluster is None or cluster.status not in (_Status.RUNNING, _Status.RECONCILING) or not cluster.endpoint:
            said = (
                " ".join(condition.message for condition in cluster.conditions) if cluster is not None else "it is gone"
            )
            raise CloudError(f"GKE finished creating {name}, but it does not run: {said or cluster.status}")  # type: ignore[union-attr]
        return cluster

    def _creation_under_way(self, zone: str) -> Any | None:
        time.sleep(POLL_SECONDS)
        cloud = self.cloud
        listed = cloud.call(
            "list operations", lambda: cloud.clusters.list_operations({"parent": cloud.location(zone)}, retry=None)
        )
        ours = (found for found in listed.operations if found.target_link.endswith(f"/clusters/{self.record.name}"))
        return next((found for found in ours if found.status != container_v1.Operation.Status.DONE), None)

    def _description(self) -> Any:
        definition = self._definition
        labels = definition.labels | removal.labels_for(self.record.name, self.record.details["expires"])
        machine: Obj = {
            "machine_type": definition.machineType,
            "disk_size_gb": definition.diskSizeGb,
            "disk_type": definition.diskType or "",
            "service_account": definition.serviceAccount,
            "oauth_scopes": ["https://www.googleapis.com/auth/cloud-platform"],
        }
        if self.architecture() == "arm64":  # or GKE taints the nodes, and no pod of ours or the operator's starts
            machine["taint_config"] = {"architecture_taint_behavior": "NONE"}
        return container_v1.Cluster(
            name=self.record.name,
            initial_cluster_version=self.record.config["kubernetes"],
            release_channel={"channel": definition.releaseChannel.upper()},
            network=definition.network,
            subnetwork=definition.subnetwork,
            resource_labels=labels,
            ip_allocation_policy={"use_ip_aliases": True},
            addons_config={"gce_persistent_disk_csi_driver_config": {"enabled": True}},
            node_pools=[{"name": "members", "initial_node_count": definition.nodes, "config": machine}],
        )


def _disks_of_volumes(kube: Kube) -> list[str]:
    """The disks that the cluster provisioned. A disk that a test mounted by name belongs to somebody else."""
    handles = ((name_of(volume), dig(volume, "spec.csi.volumeHandle", "")) for volume in kube.list(kinds.VOLUME))
    return [name for name, handle in handles if name.startswith("pvc-") and handle.endswith(f"/disks/{name}")]
