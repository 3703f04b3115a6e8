"""Runs on every node: makes a folder and a volume for each claim scheduled here, and removes them after use."""

import json
import os
import shutil
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any

NAME = "seatrial.dev/local-path"
NODE = os.environ["NODE"]
VOLUMES = Path("/var/local-volumes")
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
    request = urllib.request.Request(
        f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/api/v1/{path}",
        json.dumps(body).encode() if body else None,
        {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": "application/json"},
        method=method,
    )
    return urllib.request.urlopen(request, timeout=30, context=TLS)


def provision(claim: dict[str, Any]) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    notes = metadata.get("annotations", {})
    ours = notes.get("volume.kubernetes.io/storage-provisioner") == NAME
    if not ours or notes.get("volume.kubernetes.io/selected-node") != NODE or spec.get("volumeName"):
        return
    folder = VOLUMES / f"pvc-{metadata['uid']}"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
    volume = {
        "metadata": {"name": folder.name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
            | {key: metadata[key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": str(folder), "type": "DirectoryOrCreate"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
        },
    }
    call("POST", "persistentvolumes", volume).close()


def reclaim(volume: dict[str, Any]) -> None:
    folder = VOLUMES / volume["metadata"]["name"]
    released = volume["status"].get("phase") == "Released"
    if released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" and folder.exists():
        call("DELETE", f"persistentvolumes/{folder.name}").close()
        shutil.rmtree(folder)


def follow(resource: str, handle: Callable[[dict[str, Any]], None]) -> None:
    """A watch without a version begins with every object that exists, so reconnecting misses nothing."""
    while True:
        try:
            with call("GET", f"{resource}?watch=true&timeoutSeconds=25") as changes:
                for change in map(json.loads, changes):
                    try:
                        if change["type"] in ("ADDED", "MODIFIED"):
                            handle(change["object"])
                    except urllib.error.HTTPError as error:
                        if error.code not in (404, 409):
                            raise
        except (OSError, HTTPException, ValueError) as error:
            print(f"{resource}: {error}")
            time.sleep(1)


if __name__ == "__main__":
    threading.Thread(target=follow, args=("persistentvolumes", reclaim), daemon=True).start()
    follow("persistentvolumeclaims", provision)
