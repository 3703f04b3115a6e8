"""From options to a provider."""

from pathlib import Path
from typing import Any

from seatrial.host.documents import read_mapping
from seatrial.host.places import clusters_folder
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers.base import Provider
from seatrial.provision.providers.existing import ExistingProvider
from seatrial.provision.providers.kind.provider import KindProvider
from seatrial.provision.providers.records import ClusterRecord

_GKE_API_VERSION = "seatrial.dev/v1"


def provider_class(name: str) -> type[Provider]:
    if name != "gke":
        return KindProvider if name == "kind" else ExistingProvider
    try:
        from seatrial.provision.providers.gke.provider import GkeProvider
    except ImportError:
        raise UsageError("GKE needs Google's client libraries: install pytest-seatrial with its `gke` extra.") from None
    return GkeProvider


def provider_for(record: ClusterRecord, steps: Steps) -> Provider:
    return provider_class(record.provider)(record, steps)


def configure(settings: Settings) -> tuple[str, dict[str, Any]]:
    """The provider's name and config for these options, with every mistake in them reported now."""
    names_existing = settings.kubeconfig or settings.context
    if settings.cluster == "existing" or (names_existing and not settings.cluster):
        return "existing", ExistingProvider.configure(settings, {}, Path())
    if names_existing:
        raise UsageError(
            f"--seatrial-cluster={settings.cluster} makes a cluster, so drop the kubeconfig and the context."
        )
    choice = settings.cluster or "kind"
    source = clusters_folder() / f"{choice}.yaml" if choice in ("kind", "gke") else Path(choice)
    if not source.is_file():
        raise UsageError(
            f"--seatrial-cluster takes kind, gke, existing or a definition's path. There is no file {choice}."
        )
    definition = read_mapping(source)
    name = "gke" if definition.get("apiVersion") == _GKE_API_VERSION else "kind"
    return name, provider_class(name).configure(settings, definition, source)
