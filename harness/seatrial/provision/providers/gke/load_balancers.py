"""Deletes a cluster's load balancers. GKE does not promise to delete them with the cluster."""

import contextlib
import time

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError
from seatrial.model.objects import Kind, Obj, dig, name_of, namespace_of
from seatrial.provision.providers.gke.cloud import POLL_SECONDS, Cloud

PATIENCE = 300.0
_INGRESS = Kind("networking.k8s.io/v1", "Ingress")


def release(kube: Kube, cloud: Cloud) -> None:
    """Only the cluster knows which are its own. It keeps each Service until that one's load balancer is gone."""
    if not (owners := _owners(kube)):
        return
    cloud.steps.note(f"Deleting the load balancers of {', '.join(map(_name, owners))}")
    deadline = time.monotonic() + PATIENCE
    while owners and time.monotonic() < deadline:
        with contextlib.suppress(ApiError):
            for owner in owners:
                with contextlib.suppress(ApiError):  # `default` cannot be deleted
                    kube.delete(kinds.NAMESPACE, "", namespace_of(owner))  # or an operator makes the Service again
                kube.delete(Kind.of(owner), namespace_of(owner), name_of(owner))
            owners = _owners(kube)
        time.sleep(POLL_SECONDS if owners else 0)
    for owner in owners:
        cloud.steps.note(f"The load balancer of {_name(owner)} may outlive the cluster and cost money. To find it:")
        cloud.steps.note(
            f"gcloud compute forwarding-rules list --filter description~{_name(owner)} --project {cloud.project}"
        )


def _owners(kube: Kube) -> list[Obj]:
    services = [service for service in kube.list(kinds.SERVICE) if dig(service, "spec.type") == "LoadBalancer"]
    return services + kube.list(_INGRESS)


def _name(owner: Obj) -> str:
    return f"{namespace_of(owner)}/{name_of(owner)}"
