"""A test's namespace: noted before it is made, so that it is removed even if the test's process dies."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from seatrial.host.process import ProcessId
from seatrial.host.stored import restore, store
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError
from seatrial.model.marks import RUN_LABEL
from seatrial.model.objects import Kind, dig, is_terminating, labels_of, name_of
from seatrial.provision.providers.records import ClusterRecord

FORMAT_VERSION = 1


class Namespaces:
    def __init__(self, record: ClusterRecord, kube: Kube) -> None:
        self._folder, self._kube = record.folder / "namespaces", kube

    def create(self, name: str, run_id: str, annotations: Mapping[str, str]) -> None:
        store(self._entry(name), FORMAT_VERSION, {"run": run_id, "owner": ProcessId.of(os.getpid())})
        metadata = {"name": name, "labels": {RUN_LABEL: run_id}, "annotations": annotations}
        self._kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        # The controller manager makes this one too, but a moment after a pod might need it.
        self._kube.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, name)

    def delete(self, name: str) -> None:
        namespace = self._kube.get(kinds.NAMESPACE, "", name)
        if namespace and RUN_LABEL in labels_of(namespace):
            self._kube.delete(kinds.NAMESPACE, "", name)

    def forget(self, name: str) -> None:
        self._entry(name).unlink(missing_ok=True)

    def release_finalizers(self, name: str, held: list[Kind]) -> None:
        """Once a stuck finalizer has been reported, it must not keep the namespace for ever."""
        for kind in held:
            with contextlib.suppress(ApiError):
                for obj in self._kube.list(kind, name):
                    own = [f for f in dig(obj, "metadata.finalizers", []) if not f.startswith("kubernetes.io/")]
                    if own and is_terminating(obj):
                        self._kube.patch(kind, name, name_of(obj), {"metadata": {"finalizers": None}})

    def sweep(self, ended_run: str = "") -> None:
        for name in abandoned_namespaces(self._folder.parent, ended_run):
            self.delete(name)
            self.release_finalizers(name, [kinds.CLAIM])  # a scenario may have been holding one back
            self.forget(name)

    def _entry(self, name: str) -> Path:
        return self._folder / f"{name}.json"


def abandoned_namespaces(cluster_folder: Path, ended_run: str = "") -> Iterator[str]:
    for entry in sorted(cluster_folder.glob("namespaces/[!.]*.json")):
        with contextlib.suppress(FileNotFoundError):
            content = restore(entry, FORMAT_VERSION)
            if content["run"] == ended_run or not ProcessId(*content["owner"]).alive:
                yield entry.stem
