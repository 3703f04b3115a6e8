"""A cluster that somebody else made. It is named explicitly, and never deleted."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from seatrial.host.documents import read_mapping
from seatrial.host.engine import LocalImage
from seatrial.host.kubernetes_yaml import KUBECONFIG
from seatrial.kube.client import Kube
from seatrial.kube.credentials import load_configuration
from seatrial.model import kinds
from seatrial.model.errors import ApiError, InfrastructureError, UsageError
from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.settings import Settings
from seatrial.provision.providers.base import Provider
from seatrial.provision.providers.kind import loading


class ExistingProvider(Provider):
    owns_cluster = False

    @classmethod
    def configure(cls, settings: Settings, definition: Obj, source: Path) -> dict[str, Any]:
        if not settings.kubeconfig and not settings.context:
            raise UsageError(
                "An existing cluster must be named: pass --seatrial-kubeconfig or --seatrial-context. "
                "kubectl's current context is never used unasked."
            )
        path = Path(settings.kubeconfig or _file_with(settings.context)).expanduser().resolve()
        server = load_configuration(path, settings.context).host
        context = settings.context or read_mapping(path, KUBECONFIG)["current-context"]
        return {"kubeconfig": str(path), "context": context, "server": server, "registry": settings.registry}

    @property
    def kubeconfig(self) -> Path:
        return Path(self.record.config["kubeconfig"])

    @property
    def context(self) -> str:
        return str(self.record.config["context"])

    def prepare(self) -> None:
        if not self._nodes:
            raise InfrastructureError(f"The cluster of context {self.context} has no nodes.")

    def create(self, load_images: Callable[[], None] = lambda: None) -> None:
        return

    def is_alive(self) -> bool:
        return True

    def delete(self) -> None:
        return

    def architecture(self) -> str:
        return str(dig(self._nodes[0], "status.nodeInfo.architecture"))

    def shares_engine(self) -> bool:
        on_kind = all(dig(node, "spec.providerID", "").startswith("kind://docker/") for node in self._nodes)
        return on_kind and not self.record.config["registry"]

    def can_pull(self, reference: str) -> bool:
        return not self.shares_engine() or self.engine.reaches_registry_of(reference)

    def image_prefix(self) -> str:
        return loading.PREFIX if self.shares_engine() else super().image_prefix()

    def deliver(self, images: Mapping[str, LocalImage]) -> None:
        if self.shares_engine():
            loading.load_images(self.engine, [name_of(node) for node in self._nodes], images, self.steps)
        else:
            super().deliver(images)

    def preload(self, references: Sequence[str]) -> None:
        if self.shares_engine():
            loading.preload(self.engine, [name_of(node) for node in self._nodes], references, self.steps)

    @functools.cached_property
    def _nodes(self) -> list[Obj]:
        try:
            with closing(Kube(self.kubeconfig, self.context)) as kube:
                return kube.once(10).list(kinds.NODE)
        except ApiError as error:
            place = f"context {self.context} of {self.kubeconfig}, at {self.record.config['server']}"
            raise InfrastructureError(f"Cannot use the cluster ({place}). {error}") from None


def _file_with(context: str) -> str:
    files = [file for file in (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep) if file]
    for file in files:
        path = Path(file).expanduser()
        content = read_mapping(path, KUBECONFIG) if path.is_file() else {}
        if any(entry.get("name") == context for entry in content.get("contexts") or []):
            return file
    return files[0]
