"""Runs on every node: makes, grows and removes the volumes of the claims that are scheduled here."""

import json
import math
import os
import re
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any

Obj = dict[str, Any]

NAME = "seatrial.dev/disk"
PROGRAM = "/usr/local/bin/seatrial-disk"
MIB = 2**20
SMALLEST, LARGEST = 32 * MIB, 2**40
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
UNITS = {"": 1, "m": 1e-3} | {
    unit: base**power
    for base, units in ((1000, "k M G T P E"), (1024, "Ki Mi Gi Ti Pi Ei"))
    for power, unit in enumerate(units.split(), 1)
}


class Refused(Exception):
    """Its text becomes an event of the claim."""


def size_for(request: str) -> tuple[int, str]:
    """The bytes of the volume, and its capacity as the claim will show it."""
    number, unit = re.findall(r"([\d.]+(?:[eE][-+]?\d+)?)(\w*)", request)[0]
    asked = float(number) * UNITS[unit]
    if asked > LARGEST:
        raise Refused(f"{request} is more than the 1Ti that a volume of this class can have. Ask for less")
    return max(math.ceil(asked / MIB) * MIB, SMALLEST), request if asked >= SMALLEST else f"{SMALLEST // MIB}Mi"


def on_node(*arguments: object) -> None:
    command = ["chroot", "/proc/1/root", "/usr/bin/nsenter", "--target=1", "--mount", PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(" ".join(done.stderr.split()) or f"{PROGRAM} {arguments[0]} exited with {done.returncode}")


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Provisioner:
    def __init__(self, node: str) -> None:
        self._node, self._tls = node, ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        self._affinity = {"required": {"nodeSelectorTerms": [here]}}

    def follow(self, resource: str, handle: Callable[[str, Obj], None]) -> None:
        """A watch without a version begins with every object that exists, so each new one retries what failed."""
        while True:
            try:
                with self._open("GET", f"{resource}?watch=true&timeoutSeconds=15") as changes:
                    for change in map(json.loads, changes):
                        try:
                            if change["type"] != "ERROR":
                                handle(change["type"], change["object"])
                        except (urllib.error.HTTPError, Refused) as error:
                            if getattr(error, "code", 0) not in (404, 409):
                                print(f"{change['object']['metadata']['name']}: {error}")
            except (OSError, HTTPException, ValueError) as error:
                print(f"{resource}: {error}")
                time.sleep(1)

    def on_claim(self, change: str, claim: Obj) -> None:
        notes = claim["metadata"].get("annotations", {})
        asked_of = [notes.get(f"volume.kubernetes.io/{key}") for key in ("storage-provisioner", "selected-node")]
        if asked_of != [NAME, self._node] or change == "DELETED" or "deletionTimestamp" in claim["metadata"]:
            return
        is_new, held = not claim["spec"].get("volumeName"), claim["status"].get("capacity", {}).get("storage")
        try:
            size, capacity = size_for(claim["spec"]["resources"]["requests"]["storage"])
            if is_new:
                self._provision(claim, size, capacity)
            elif held and capacity != held and size >= size_for(held)[0]:
                self._expand(claim, size, capacity)
        except Refused as error:
            self._tell(claim, "Warning", "ProvisioningFailed" if is_new else "VolumeResizeFailed", str(error))

    def on_volume(self, change: str, volume: Obj) -> None:
        name, spec = volume["metadata"]["name"], volume["spec"]
        maker = volume["metadata"].get("annotations", {}).get("pv.kubernetes.io/provisioned-by")
        if (maker, spec.get("nodeAffinity")) != (NAME, self._affinity):
            return
        if change == "DELETED":
            on_node("remove", name)
        elif (volume["status"].get("phase"), spec["persistentVolumeReclaimPolicy"]) == ("Released", "Delete"):
            on_node("remove", name)
            self._send("DELETE", f"persistentvolumes/{name}")

    def _provision(self, claim: Obj, size: int, capacity: str) -> None:
        spec, name = claim["spec"], f"pvc-{claim['metadata']['uid']}"
        if spec.get("volumeMode") == "Block" or spec.get("dataSourceRef"):
            raise Refused("this class has only empty file systems: no block devices, clones or snapshots")
        on_node("create", name, size)
        volume = {
            "capacity": {"storage": capacity},
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": reference_to(claim),
            "hostPath": {"path": f"/var/lib/seatrial-disks/volumes/{name}/data", "type": "Directory"},
            "nodeAffinity": self._affinity,
        }
        metadata = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}}
        self._send("POST", "persistentvolumes", {"metadata": metadata, "spec": volume})

    def _expand(self, claim: Obj, size: int, capacity: str) -> None:
        metadata, name = claim["metadata"], claim["spec"]["volumeName"]
        status = f"namespaces/{metadata['namespace']}/persistentvolumeclaims/{metadata['name']}/status"
        if not any(condition["type"] == "Resizing" for condition in claim["status"].get("conditions", [])):
            resizing = {"conditions": [{"type": "Resizing", "status": "True", "lastTransitionTime": now()}]}
            unchanged = {"resourceVersion": metadata["resourceVersion"]}
            self._send("PATCH", status, {"metadata": unchanged, "status": resizing})
            return  # the watch brings the claim back
        on_node("grow", name, size)
        self._send("PATCH", f"persistentvolumes/{name}", {"spec": {"capacity": {"storage": capacity}}})
        self._send("PATCH", status, {"status": {"capacity": {"storage": capacity}, "conditions": None}})
        self._tell(claim, "Normal", "FileSystemResizeSuccessful", f"the volume {name} has grown to {capacity}")

    def _tell(self, claim: Obj, level: str, reason: str, message: str) -> None:
        event = {
            "metadata": {"generateName": f"{claim['metadata']['name']}."},
            "involvedObject": reference_to(claim),
            "source": {"component": NAME, "host": self._node},
            "lastTimestamp": now(),
        }
        content = {"type": level, "reason": reason, "message": message}
        self._send("POST", f"namespaces/{claim['metadata']['namespace']}/events", event | content)

    def _send(self, method: str, path: str, body: Obj | None = None) -> None:
        self._open(method, path, body).close()

    def _open(self, method: str, path: str, body: Obj | None = None) -> Any:
        headers = {
            "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/api/v1/{path}"
        request = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers, method=method)
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        return direct.open(request, timeout=20)


def reference_to(claim: Obj) -> Obj:
    names = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | names


if __name__ == "__main__":
    provisioner = Provisioner(os.environ["NODE"])
    threading.excepthook = lambda failure: (print(repr(failure.exc_value), file=sys.stderr), os._exit(1))
    threading.Thread(target=provisioner.follow, args=("persistentvolumes", provisioner.on_volume), daemon=True).start()
    provisioner.follow("persistentvolumeclaims", provisioner.on_claim)
