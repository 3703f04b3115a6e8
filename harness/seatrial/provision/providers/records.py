"""The record of a cluster. It is saved before the cluster is created, so a later process can repair or delete it."""

import math
import shutil
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from seatrial.host.locks import locked
from seatrial.host.places import state_folder
from seatrial.host.stored import restore, store
from seatrial.model.merging import carried_over

FORMAT_VERSION = 1
_WORTH_REUSING = 3600
"""A kept cluster with less time than this before its expiry is replaced: `gc` might delete it during the run."""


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

    def __post_init__(self) -> None:
        self._unchanged: dict[str, Any] = {}
        """This copy, as it was when it was last loaded or saved."""

    @property
    def folder(self) -> Path:
        return state_folder() / "clusters" / self.name

    @property
    def stays(self) -> bool:
        return self.kept and self.proved

    @property
    def expires_soon(self) -> bool:
        return bool(self.details.get("expires", math.inf) < time.time() + _WORTH_REUSING)

    def save(self) -> None:
        """Only what this copy has changed, since other processes save theirs too."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with locked(self.folder / "record.lock"):
            mine, latest = asdict(self), asdict(self.named(self.name) or self)
            store(self.folder / "cluster.json", FORMAT_VERSION, carried_over(self._unchanged, mine, latest))
            self._unchanged = mine

    def refresh(self) -> None:
        """Load what other processes have saved."""
        if saved := self.named(self.name):
            self.details, self.kept, self.created, self.proved = saved.details, saved.kept, saved.created, saved.proved
            self._unchanged = asdict(self)

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @classmethod
    def named(cls, name: str) -> "ClusterRecord | None":
        try:
            record = cls(**restore(state_folder() / "clusters" / name / "cluster.json", FORMAT_VERSION))
        except FileNotFoundError:
            return None
        record._unchanged = asdict(record)
        return record

    @classmethod
    def all(cls) -> "list[ClusterRecord]":
        found = (cls.named(path.parent.name) for path in sorted(state_folder().glob("clusters/*/cluster.json")))
        return [record for record in found if record]
