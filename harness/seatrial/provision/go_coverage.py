"""Collects the counters that an operator built with `go build -cover` writes when it exits."""

import base64
import io
import json
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from seatrial.host import process
from seatrial.kube.streams import execute
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import Kind, Obj, dig, name_of
from seatrial.model.pods import is_finished, node_of
from seatrial.model.wording import counted
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import helper_object, start_pod, unprivileged_pod
from seatrial.provision.providers.records import ClusterRecord
from seatrial.provision.relay.route import Route
from seatrial.provision.relay.templates import spec_of

_NAME = "seatrial-go-cover"
# The kubelet makes a missing subPath with the mode of its volume. Anyone may write here, and it outlives a reboot.
_VOLUME = {"name": _NAME, "hostPath": {"path": "/var/tmp", "type": "Directory"}}
_EXIT_SECONDS = 120
_TAKE = """
import base64, io, os, shutil, sys, zipfile
folder, packed = sys.argv[1], io.BytesIO()
with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        archive.write(f"{folder}/{name}", name)
print(base64.b64encode(packed.getvalue()).decode())
shutil.rmtree(folder, ignore_errors=True)
"""


@dataclass(frozen=True)
class GoCoverage:
    """Beginning and ending it restart the operator, so the caller must have the cluster alone."""

    record: ClusterRecord
    namespace: str
    title = "coverage"

    @classmethod
    def noted(cls, record: ClusterRecord) -> list["GoCoverage"]:
        return [cls(record, note.name) for note in sorted(record.folder.glob("go-coverage/*"))]

    def is_on(self, workloads: list[Obj]) -> bool:
        return self._note.exists() and all(_writes_counters(spec_of(workload)) for workload in workloads)

    def begin(self, access: Access, labels: Mapping[str, str], folder: Path) -> None:
        """`folder` gets the result, at the end of the run or in `seatrial gc`."""
        self._note.parent.mkdir(exist_ok=True)
        self._note.write_text(json.dumps(str(folder)))
        mount = {"name": _NAME, "mountPath": f"/{_NAME}", "subPath": self._on_node}
        for workload in Route(self.namespace, labels).workloads(access.kube):
            self._patch(access, workload, {"name": "GOCOVERDIR", "value": f"/{_NAME}"}, mount, _VOLUME)

    def close(self, access: Access) -> None:
        """Safe to repeat. The operator's copies must have gone."""
        folder, gone = Path(json.loads(self._note.read_text())), {"$patch": "delete"}
        with access.steps.step("Collect the operator's coverage", "phase"):
            for workload in Route(self.namespace).workloads(access.kube):
                if _writes_counters(spec_of(workload)):
                    variable, mount = {"name": "GOCOVERDIR"} | gone, {"mountPath": f"/{_NAME}"} | gone
                    self._patch(access, workload, variable, mount, {"name": _NAME} | gone)

            def has_exited(view: View) -> Verdict:
                pods = (pod for pod in view.list(kinds.POD, namespace=self.namespace) if not is_finished(pod))
                left = [name_of(pod) for pod in pods if node_of(pod) and _writes_counters(pod["spec"])]
                return Verdict(not left, f"still running: {', '.join(left)}")

            access.waiter.expect("the operator to exit and write its counters", has_exited, _EXIT_SECONDS)
            (folder / "counters").mkdir(parents=True, exist_ok=True)
            for archive in self._taken_from_nodes(access):
                zipfile.ZipFile(io.BytesIO(archive)).extractall(folder / "counters")
            self._note.unlink()
            for line in merge(folder).splitlines():
                access.steps.note(line)

    @property
    def _note(self) -> Path:
        return self.record.folder / "go-coverage" / self.namespace

    @property
    def _on_node(self) -> str:
        return f"{_NAME}-{self.namespace}"

    def _patch(self, access: Access, workload: Obj, variable: Obj, mount: Obj, volume: Obj) -> None:
        names = [container["name"] for container in spec_of(workload)["containers"]]
        containers = [{"name": name, "env": [variable], "volumeMounts": [mount]} for name in names]
        patch = {"spec": {"template": {"spec": {"containers": containers, "volumes": [volume]}}}}
        access.kube.patch(Kind.of(workload), self.namespace, name_of(workload), patch, strategic=True)

    def _taken_from_nodes(self, access: Access) -> Iterator[bytes]:
        access.provider.keep_to()  # no operator runs on a lane's workers
        for node in sorted({name_of(node) for node in access.kube.list(kinds.NODE)} - {*access.provider.out_of_reach}):
            mounts = [{"name": _NAME, "mountPath": "/node"}]
            spec = unprivileged_pod("take", access.python_image, ["sleep", "600"], volumeMounts=mounts)
            spec |= {"nodeName": node, "volumes": [_VOLUME], "securityContext": {"runAsUser": 0}}
            spec["containers"][0].pop("securityContext")  # the files are the operator's
            name = f"{_NAME}-{node}"
            try:
                start_pod(access, helper_object("Pod", name, SYSTEM_NAMESPACE, "coverage", spec=spec), f"Pod/{name}")
                command = ["python3", "-c", _TAKE, f"/node/{self._on_node}"]
                result = execute(access.kube, SYSTEM_NAMESPACE, name, command, timeout=_EXIT_SECONDS)
            finally:
                access.kube.delete(kinds.POD, SYSTEM_NAMESPACE, name, grace=0)
            if result.code:
                raise InfrastructureError(f"Cannot read the operator's coverage on {node}: {result.errors[-300:]}")
            yield base64.b64decode(result.output)


def merge(folder: Path) -> str:
    """Write `cover.out` from the counters in this folder. Returns what to tell the user."""
    counters, profile = folder / "counters", folder / "cover.out"
    if not any(counters.glob("covmeta.*")):
        return "No Go coverage: the operator wrote none. Build it with `go build -cover`."
    if not (exits := len(list(counters.glob("covcounters.*")))):
        return "No Go coverage: the operator never exited by itself. It must exit on SIGTERM, within its grace period."
    command = ["go", "tool", "covdata", "textfmt", f"-i={counters}", f"-o={profile}"]
    if not shutil.which("go"):
        return f"Go coverage: this machine has no go to merge it with. Run:\n{' '.join(command)}"
    try:
        process.run(command, timeout=600)
    except process.CommandError as error:
        raise InfrastructureError(f"Cannot merge the operator's coverage.\n{error}") from None
    blocks = [(int(size), int(runs)) for size, runs in re.findall(r" (\d+) (\d+)$", profile.read_text(), re.MULTILINE)]
    total, covered = sum(size for size, _ in blocks), sum(size for size, runs in blocks if runs)
    return (
        f"Go coverage: {covered / total:.1%} of {total} statements, "
        f"from {counted(exits, 'clean exit')} of the operator.\n"
        f"A killed process leaves no counts. In its source folder, run:\ngo tool cover -html={profile}"
    )


def _writes_counters(spec: Obj) -> bool:
    return any(volume["name"] == _NAME for volume in dig(spec, "volumes", []))
