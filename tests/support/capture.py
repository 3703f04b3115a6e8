"""`python -m tests.support.capture [NAME...]` writes what real kubectl prints for each case that has no text yet.

A case's dump goes straight into the etcd of a real API server, which keeps its statuses and times.
The logs are the dump's own.
"""

import base64
import contextlib
import json
import lzma
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
from pathlib import Path

from seatrial.explain.explanation import explain_paths
from seatrial.host.documents import parse_documents
from seatrial.kube.client import Kube
from seatrial.model.errors import SeatrialError
from seatrial.model.objects import Kind, Ref, format_time, namespace_of, parse_time
from tests.support import cases
from tests.support.api_server import ApiServer
from tests.support.needs import eventually, programs

TEXTS = cases.FOLDER / "texts"
_KEYS = {"nodes": "minions", "services": "services/specs", "endpoints": "services/endpoints"}
_TIME = re.compile(r'"(20\d\d-\d\d-\d\dT[\d:]{8})(\.\d+)?Z"')
_STAMP = re.compile(r'20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d|(?<=^[IWEF])\d{4} \d\d:\d\d:\d\d|(?<="ts":)\d{10}', re.M)


def main(names):
    TEXTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(ApiServer(Path(scratch))) as api:
        for name in names or [name for name in cases.CASES if not (TEXTS / f"{name}.txt.xz").exists()]:
            if cases.dump_of(name).exists():
                (TEXTS / f"{name}.txt.xz").write_bytes(lzma.compress(transcript(api, name).encode()))
                print(name, flush=True)


def transcript(api, name):
    snapshot = explain_paths([str(cases.dump_of(name))]).snapshot
    objects = list(_objects_of(name))
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        resources = {kind: _resource(api, kube, kind) for kind in map(Kind.of, objects)}
    shift = int(time.time() - snapshot.now) + 1
    keys = [_store(api, obj, resources[Kind.of(obj)], shift) for obj in objects]
    commands = []
    for namespace in sorted(set(map(namespace_of, objects)), reverse=True):
        listed = dict.fromkeys(resources[Kind.of(obj)] for obj in objects if namespace_of(obj) == namespace)
        where = ["-n", namespace] if namespace else []
        names = ",".join(name for name in listed if name not in ("events", "namespaces", "controllerrevisions.apps"))
        commands += [["get", names, *where], ["describe", names, *where]] if names else []
        commands += (
            [["get", "pods", *where, "-o", "wide"], ["get", "events", *where], ["events", *where]] if where else []
        )
    text = "".join(f"$ kubectl {' '.join(command)}\n{_kubectl(api, *command)}" for command in commands)
    for (namespace, pod, container), lines in snapshot.logs.items():
        log = _STAMP.sub(
            lambda found: _later(found[0], shift, snapshot.now), "".join(f"{line.text}\n" for line in lines[-200:])
        )
        text += f"$ kubectl logs {pod} -c {container} -n {namespace}\n{log}"
    for key in keys:
        _etcd(api, "deleterange", key=key)
    return text


def _objects_of(name):
    with tarfile.open(cases.dump_of(name)) as archive:
        texts = [archive.extractfile(m).read().decode() for m in archive if m.name.endswith((".json", ".yaml"))]
    for document in (document for text in texts for document in parse_documents(text, name)):
        implied = {"apiVersion": document["apiVersion"], "kind": document["kind"].removesuffix("List")}
        yield from (implied | item for item in document.get("items", [document]) or [])


def _resource(api, kube, kind):
    """Its name for kubectl. A custom kind gets a definition that takes any content."""
    if "." not in kind.group or kind.group.endswith(".k8s.io"):
        return f"{kube.resource(kind).plural}.{kind.group}".rstrip(".")
    plural = f"{kind.name.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.api_version.rpartition("/")[2], "served": True, "storage": True, "schema": schema}
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind.name}}
    identity = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    kube.apply(identity | {"metadata": {"name": f"{plural}.{kind.group}"}, "spec": spec | {"versions": [version]}})

    def is_served():
        with contextlib.suppress(SeatrialError):
            return kube.request("GET", f"/apis/{kind.api_version}/{plural}")

    eventually(is_served)
    return f"{plural}.{kind.group}"


def _store(api, obj, resource, shift):
    plural, _, group = resource.partition(".")
    folder = f"{group}/{plural}" if "." in group and not group.endswith(".k8s.io") else _KEYS.get(plural, plural)
    key = "/".join(filter(None, ["/registry", folder, *Ref.of(obj)[1:]]))
    obj["metadata"].pop("resourceVersion", None)
    value = _TIME.sub(lambda found: f'"{_later(found[1], shift, 0)}{found[2] or ""}Z"', json.dumps(obj))
    _etcd(api, "put", key=key, value=value)
    return key


def _later(stamp, shift, now):
    if stamp.isdigit():
        return str(int(stamp) + shift)
    if stamp[4] == " ":  # klog's
        year = format_time(now)[:4]
        return time.strftime("%m%d %H:%M:%S", time.gmtime(parse_time(f"{year}-{stamp[:2]}-{stamp[2:]}") + shift))
    return format_time(parse_time(stamp) + shift)[:19].replace("T", stamp[10])


def _etcd(api, action, **fields):
    body = json.dumps({name: base64.b64encode(value.encode()).decode() for name, value in fields.items()})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{api._etcd_url}/v3/kv/{action}", body.encode()).close()


def _kubectl(api, *arguments):
    kubectl = programs("kubernetes-client==1.34.3") / "kubectl"
    command = [kubectl, f"--kubeconfig={api.kubeconfig}", f"--cache-dir={api.folder}/{time.time()}", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout


if __name__ == "__main__":
    main(sys.argv[1:])
