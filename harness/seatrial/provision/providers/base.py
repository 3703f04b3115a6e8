"""The interface of a provider."""

import enum
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from seatrial.host.engine import Engine, LocalImage
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.model.wording import counted
from seatrial.provision.providers.engines import open_engine
from seatrial.provision.providers.limits import ProviderLimit
from seatrial.provision.providers.records import ClusterRecord


class Capability(enum.Enum):
    """Each value completes the sentence "this provider cannot ..."."""

    POWER = "switch a node off and on, or freeze it"
    RESET = "reset a node's machine"
    NODE_SHELL = "run commands on a node without the API server"
    CONTROL_PLANE = "reach the control plane's machines"
    DISKS = "fill or empty a volume, which takes seatrial's own storage class"


class Provider(ABC):
    """Creates and deletes a cluster. It needs only the record, so a later process can repair or delete the cluster."""

    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    owns_cluster: ClassVar[bool] = True
    is_local: ClassVar[bool] = False
    """Whether its clusters take their cores and memory from `engine`."""

    def __init__(self, record: ClusterRecord, steps: Steps) -> None:
        self.record, self.steps = record, steps
        self.out_of_reach: Collection[str] = ()
        """The nodes of other tests' lanes, which may be down at any moment."""

    @classmethod
    @abstractmethod
    def configure(cls, settings: Settings, definition: Obj, source: Path) -> dict[str, Any]:
        """Check the options and the definition, and return the record's config. Changes nothing."""

    @abstractmethod
    def prepare(self) -> None:
        """Do what can fail before a cluster exists: find the tools, check the credentials, get the node image."""

    @abstractmethod
    def create(self, load_images: Callable[[], None] = lambda: None) -> None:
        """A provider whose nodes take images before the cluster is up may call `load_images` meanwhile."""

    @abstractmethod
    def is_alive(self) -> bool:
        """Whether a cluster made earlier is still there."""

    @abstractmethod
    def delete(self) -> None:
        """Remove everything that `create` made, even if it did not finish."""

    @abstractmethod
    def architecture(self) -> str:
        """The nodes' architecture, such as amd64 or arm64."""

    @property
    def kubeconfig(self) -> Path:
        return self.record.folder / "kubeconfig"

    @property
    def context(self) -> str:
        return ""

    @functools.cached_property
    def engine(self) -> Engine:
        """Where local images live."""
        return open_engine(self.record.details.get("engine"), self.steps)

    def can_pull(self, reference: str) -> bool:
        return True

    def shares_engine(self) -> bool:
        """Whether the nodes are containers of `engine`, and take images straight from it."""
        return False

    def image_prefix(self) -> str:
        if registry := self.record.config.get("registry"):
            return str(registry).rstrip("/")
        raise UsageError(
            "This cluster cannot see local images. Pass --seatrial-registry with a registry "
            "that Docker can push to and the nodes can pull from."
        )

    def deliver(self, images: Mapping[str, LocalImage]) -> None:
        """Make local images available to the nodes under these names, which hold the image's ID."""
        self.record.refresh()
        pushed = self.record.details.setdefault("pushed", [])
        if missing := {name: image for name, image in images.items() if name not in pushed}:
            with self.steps.step(f"Push {counted(len(missing), 'image')} to the registry", "phase"):
                self.engine.push(missing)
            pushed.extend(missing)
            self.record.save()

    def preload(self, references: Sequence[str]) -> None:
        """Put public images on the nodes before any pod needs them, if this cluster allows that."""
        return

    def leftovers(self) -> str:
        """Says what remains after a deletion that did not finish, and how to remove it."""
        return f"The cluster {self.record.name} is not yet deleted; `seatrial gc` removes it."

    def expired(self, spare: Collection[str], *, dry_run: bool) -> Iterator[str]:
        """Remove the expired resources of this config, whichever machine created them, and name each one."""
        return iter(())

    def tune(self) -> None:
        """Adjust a new cluster once it is ready."""
        return

    def lanes(self) -> Mapping[str, Sequence[str]]:
        """The workers that are set aside for node faults, by the name of their lane."""
        found: Mapping[str, Sequence[str]] = self.record.details.get("lanes", {})
        return found

    def keep_to(self, *lanes: str) -> None:
        """From now on, leave the nodes of every other lane alone."""
        self.out_of_reach = [node for lane, nodes in self.lanes().items() if lane not in lanes for node in nodes]

    def evidence(self) -> dict[str, str]:
        """The logs that can be read without the API server, by name."""
        return {}

    def control_planes(self) -> list[str]:
        raise self._lacks(Capability.CONTROL_PLANE)

    def run_on(self, node: str, script: str, timeout: float = 60) -> str:
        raise self._lacks(Capability.NODE_SHELL)

    def power_off(self, node: str, *, clean: bool) -> None:
        raise self._lacks(Capability.POWER)

    def freeze(self, node: str) -> None:
        raise self._lacks(Capability.POWER)

    def power_on(self, node: str) -> None:
        """Start a node that is off, or resume a frozen one. A running node is left alone."""
        raise self._lacks(Capability.POWER)

    def running_since(self, node: str) -> str:
        """A value that changes with every boot. It is empty while the node is off."""
        raise self._lacks(Capability.POWER)

    def reset(self, node: Obj) -> None:
        raise self._lacks(Capability.RESET)

    def require(self, capability: Capability) -> None:
        if capability not in self.capabilities:
            raise self._lacks(capability)

    def _lacks(self, capability: Capability) -> ProviderLimit:
        return ProviderLimit(f"the {self.record.provider} provider cannot {capability.value}")
