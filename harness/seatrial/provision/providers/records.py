"""The record of a cluster. It is saved before the cluster is created, so a later process can repair or delete it."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from seatrial.host.places import state_folder
from seatrial.host.stored import restore, store

FORMAT_VERSION = 1


@dataclass
class ClusterRecord:
    name: str
    provider: str
    config: dict[str, Any]
    """What was asked for. A kept cluster is reused only by a run that asks for the same."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the provider chose or learned."""
    kept: bool = False
    created: bool = False
    proved: bool = False
    """The cluster has passed its health check. The name is part of the stored format."""

    @property
    def folder(self) -> Path:
        return state_folder() / "clusters" / self.name

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        store(self.folder / "cluster.json", FORMAT_VERSION, asdict(self))

    def refresh(self) -> None:
        """Load what other processes have saved."""
        if saved := self.named(self.name):
            self.details, self.kept, self.created, self.proved = saved.details, saved.kept, saved.created, saved.proved

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @classmethod
    def named(cls, name: str) -> "ClusterRecord | None":
        try:
            return cls(**restore(state_folder() / "clusters" / name / "cluster.json", FORMAT_VERSION))
        except FileNotFoundError:
            return None

    @classmethod
    def all(cls) -> "list[ClusterRecord]":
        found = (cls.named(path.parent.name) for path in sorted(state_folder().glob("clusters/*/cluster.json")))
        return [record for record in found if record]
