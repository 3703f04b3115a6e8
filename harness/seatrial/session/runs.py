"""What the processes of one run share, and what lets `seatrial gc` tell a live run from an abandoned one."""

import glob
import json
import os
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from seatrial.host.locks import locked
from seatrial.host.places import state_folder
from seatrial.host.process import ProcessId
from seatrial.host.stored import restore, store

FORMAT_VERSION = 1
CLUSTER = "cluster"
"""The key of a failure that ends the whole run. A failed install has its profile's name instead."""


@dataclass(frozen=True)
class Run:
    id: str
    owner: ProcessId

    @classmethod
    def new(cls) -> "Run":
        return cls(f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}", ProcessId.of(os.getpid()))

    @classmethod
    def from_text(cls, text: str) -> "Run":
        run_id, owner = json.loads(text)
        return cls(run_id, ProcessId(*owner))

    def to_text(self) -> str:
        return json.dumps([self.id, self.owner])

    @property
    def folder(self) -> Path:
        return state_folder() / "runs" / self.id

    def register(self) -> None:
        store(self.folder / "run.json", FORMAT_VERSION, {"owner": self.owner})

    @property
    def clusters(self) -> list[str]:
        return [str(restore(file, FORMAT_VERSION)["name"]) for file in self._files("cluster*.json")]

    def cluster(self, number: int) -> str:
        file = self._cluster_file(number)
        return str(restore(file, FORMAT_VERSION)["name"]) if file.exists() else ""

    def use_cluster(self, name: str, number: int = 0) -> None:
        store(self._cluster_file(number), FORMAT_VERSION, {"name": name})

    def _cluster_file(self, number: int) -> Path:
        return self.folder / f"cluster{number or ''}.json"

    def note_failure(self, key: str, test: str, message: str) -> None:
        """The first one stands, even if two workers fail at the same moment."""
        with locked(self.folder / "failures.lock"):
            if key not in self.failures():
                store(self.folder / "failures" / f"{key}.json", FORMAT_VERSION, {"test": test, "message": message})

    def failures(self) -> dict[str, dict[str, str]]:
        return {file.stem: restore(file, FORMAT_VERSION) for file in self._files("failures/*.json")}

    def _files(self, pattern: str) -> list[Path]:
        """None if the folder may not be read, where `Path.glob` raises."""
        return [self.folder / name for name in sorted(glob.glob(pattern, root_dir=self.folder))]

    def forget(self) -> None:
        if self.folder.exists():
            with locked(registry_lock()):  # under which others read which clusters it uses
                shutil.rmtree(self.folder, ignore_errors=True)

    @classmethod
    def all(cls) -> "list[Run]":
        runs = []
        for file in sorted(state_folder().glob("runs/*/run.json")):
            try:
                runs.append(cls(file.parent.name, ProcessId(*restore(file, FORMAT_VERSION)["owner"])))
            except FileNotFoundError:  # it ended just now
                continue
        return runs

    @classmethod
    def using(cls, cluster: str) -> "list[Run]":
        """Hold the registry's lock."""
        return [run for run in cls.all() if run.owner.alive and cluster in run.clusters]


def registry_lock() -> Path:
    """Held while a run picks a cluster, and while one is given up, so that neither surprises the other."""
    return state_folder() / "registry.lock"
