"""A profile's skeleton, guessed from an operator's CRD and one example resource."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.cli.scaffold import references
from seatrial.cli.scaffold.passwords import without_secrets
from seatrial.cli.scaffold.project import render
from seatrial.host.documents import parse_objects, read_text
from seatrial.model.errors import SeatrialError, UsageError
from seatrial.model.images import REFERENCE
from seatrial.model.objects import Obj, dig, name_of, namespace_of
from seatrial.observe.record.redaction import LAST_APPLIED
from seatrial.provision.install.helm import Chart
from seatrial.provision.install.parts import Helm, Installed, Kustomize, Manifests, Part, with_source
from seatrial.provision.install.plan import kustomized, manifest_objects
from seatrial.provision.providers.kind.provider import likely_version

_PROTOCOLS = (
    ("postgres", 5432, r"postgres|\bpg|cockroach"),
    ("mysql", 3306, r"mysql|maria|tidb|xtradb"),
    ("redis", 6379, r"redis|valkey"),
    ("mongodb", 27017, r"mongo"),
    ("etcd", 2379, r'"kind": "etcd'),  # many other databases name an etcd of their own
)
_USUAL_USERS = {"postgres": '"postgres"', "mysql": '"root"', "mongodb": '"root"'}
_REPLICAS = ("replicas", "instances", "size", "members", "numberOfInstances", "clusterSize")
_READY = re.compile(r"""@\.type ?== ?\\?["']Ready\b|"type": "Ready\"""")
"""In a printer column of the CRD, or in the status of an example from a live cluster."""
_STORAGE = re.compile(r"storage|volume|persisten", re.I)
_OTHER_VERSIONS = ("apiVersion", "crVersion")


class _Code(str):
    """Written into the skeleton as it is, without quotes."""


def skeleton_files(folder: Path, crd_file: Path, example_file: Path, install: Path | None) -> dict[Path, str]:
    definitions = [obj for obj in manifest_objects(Manifests(crd_file)) if obj["kind"] == "CustomResourceDefinition"]
    if not definitions:
        raise UsageError(f"{crd_file} holds no CustomResourceDefinition.")
    defined = {(str(dig(crd, "spec.group")), str(dig(crd, "spec.names.kind"))) for crd in definitions}
    given = parse_objects(read_text(example_file), example_file)
    # Each test has a namespace of its own.
    objects, replaced = without_secrets([_portable(obj) for obj in given if obj["kind"] != "Namespace"])
    ours = [obj for obj in objects if (obj["apiVersion"].rpartition("/")[0], obj["kind"]) in defined]
    if not ours:
        wanted = sorted(f"{kind}.{group}" for group, kind in defined)
        raise UsageError(f"{example_file} holds no {' or '.join(wanted[:5])}, which {crd_file} defines.")
    example = ours[0]
    if sum(obj["kind"] == example["kind"] for obj in ours) > 1:
        raise UsageError(f"{example_file} holds more than one {example['kind']}. Keep the one to test.")
    name = re.sub(r"\W", "", example["kind"])
    protocol, port = _protocol_of(example)
    named = list(references.references(example.get("spec")))
    objects[:0] = references.password_secrets(named, objects)
    login = references.login(example.get("spec"), named, objects)
    user = {"user": _USUAL_USERS[protocol]} if protocol in _USUAL_USERS else {}
    installation = _installation(folder, crd_file, install, name)
    if any(code.startswith("SecretKey(") for code in login.values()):
        installation["imports"].append("SecretKey")
    facts = _parametrise(example.get("spec") or {})
    example["metadata"]["name"] = _Code("spec.name")
    suite = render(
        "skeleton.py",
        name=name,
        example=example,
        resource=_literal(objects if objects[1:] else example, 8),
        protocol=protocol,
        port=port,
        login=user | login,
        replaced=replaced,
        missing=references.missing(named, objects),
        readiness=_readiness(definitions, next(obj for obj in given if obj["kind"] == example["kind"])),
        **facts,
        **installation,
    )
    files = {folder / f"test_{name.lower()}.py": suite}
    return files if protocol else files | {folder / "client.py": render("client.py")}


def _protocol_of(example: Obj) -> tuple[str, int]:
    """The kind is better evidence than the rest, which may name another database in passing."""
    texts = json.dumps({"kind": example["kind"]}), json.dumps(example)
    found = ((name, port) for text in texts for name, port, words in _PROTOCOLS if re.search(words, text, re.I))
    return next(found, ("", 0))


def _readiness(definitions: list[Obj], example: Obj) -> str:
    """Whether the resource's condition Ready is `shown` by what was given, only `assumed`, or `absent`."""
    crd = next(crd for crd in definitions if dig(crd, "spec.names.kind") == example["kind"])
    if _READY.search(json.dumps([crd, dig(example, "status.conditions")])):
        return "shown"
    # A v1beta1 CRD may have one schema for all versions, or none, and keeps unknown fields unless it says otherwise.
    schemas = [dig(version, "schema.openAPIV3Schema") for version in dig(crd, "spec.versions", [])]
    keeps_unknown = dig(crd, "spec.preserveUnknownFields", crd["apiVersion"].endswith("/v1beta1"))
    for schema in [*filter(None, schemas)] or [dig(crd, "spec.validation.openAPIV3Schema", {})]:
        status = dig(schema, "properties.status", schema)
        if conditions := dig(status, "properties.conditions"):
            types = dig(conditions, "items.properties.type.enum", [])
            return "shown" if "Ready" in types else "assumed"
        is_undescribed = not dig(schema, "properties.status.properties")
        if status.get("x-kubernetes-preserve-unknown-fields") or (keeps_unknown and is_undescribed):
            return "assumed"
    return "absent"


def _portable(obj: Obj) -> Obj:
    """Without what ties it to one namespace or one cluster, in case it came from `kubectl get`."""
    metadata: Obj = {"name": name_of(obj)}
    for key in ("labels", "annotations"):
        given = obj["metadata"].get(key)
        if isinstance(given, dict) and (kept := {k: v for k, v in given.items() if k != LAST_APPLIED}):
            metadata[key] = kept
    return {key: metadata if key == "metadata" else value for key, value in obj.items() if key != "status"}


def _parametrise(spec: Obj) -> Obj:
    """Put the spec's fields where the example has its count, its image and its version."""
    facts: Obj = {"replicas": 1, "version": "", "image": ""}
    fields = list(_fields(spec))
    counts = [(h, k) for h, k in fields if k in _REPLICAS and type(h[k]) is int and h[k] > 0]
    facts["counts"] = len(counts)
    if counted := next((c for c in counts if _STORAGE.search(json.dumps(c[0]))), counts[0] if counts else None):
        facts["replicas"], counted[0][counted[1]] = counted[0][counted[1]], _Code("spec.replicas")
    for holder, key in fields:  # the first version is the database's; any other is something else's
        value = holder[key]
        if type(value) is not str:
            continue
        is_tag = key == "imageTag" or (key == "tag" and "repository" in holder)
        is_version = is_tag or (key.lower().endswith("version") and key not in _OTHER_VERSIONS)
        if is_version and facts["version"] in ("", value):
            facts["version"], holder[key] = value, _Code("spec.version")
        elif key.lower().endswith(("image", "imagename")) and (found := REFERENCE.fullmatch(value)) and found["tag"]:
            image = f"{found['repository']}:{{version}}"
            if facts["version"] in ("", found["tag"]) and facts["image"] in ("", image):
                facts["image"], facts["version"], holder[key] = image, found["tag"], _Code("spec.image")
    return facts


def _fields(spec: Obj) -> Iterator[tuple[Obj, str]]:
    """Shallow ones first, without those of sidecars."""
    level: list[Any] = [spec]
    while level:
        holders = [node for node in level if isinstance(node, dict)]
        own = [(h, key) for h in holders for key in h if isinstance(key, str) and not references.SIDECARS.search(key)]
        yield from own
        children = [holder[key] for holder, key in own] + [c for node in level if isinstance(node, list) for c in node]
        level = [child for child in children if isinstance(child, dict | list)]


def _installation(folder: Path, crd_file: Path, install: Path | None, name: str) -> Obj:
    def near(path: Path) -> str:
        return f"HERE / {json.dumps(os.path.relpath(path.resolve(), folder.resolve()))}"

    if install and not install.exists():
        raise UsageError(f"--install: there is no {install}.")
    part = with_source(Installed(), str(install.resolve())) if install else None
    guess = f"{name.lower()}-system"
    objects = _objects_of(part, guess)
    namespaces = _namespaces(objects)
    parts = [f'Manifests({near(crd_file)}, name="crds")'] if not _brings_crds(part, objects) else []
    parts += [f"{type(part).__name__}({near(install)})"] if install else []
    imports = sorted({"Connection", "Essentials", "Kind", "Profile", *(text.partition("(")[0] for text in parts)})
    return {
        "parts": _literal([_Code(text) for text in parts], 8),
        "imports": imports,
        "installs": bool(install),
        "namespace": (*namespaces, guess)[0],
        "namespace_is_known": bool(namespaces),
    }


def _objects_of(part: Part | None, namespace: str) -> list[Obj]:
    if isinstance(part, Manifests):
        return list(manifest_objects(part))
    with contextlib.suppress(SeatrialError):  # a chart may need values first; a run says so
        if isinstance(part, Kustomize):
            return kustomized(part)
        if isinstance(part, Helm):
            return Chart(part, namespace).render(likely_version(""), ()).objects
    return []


def _namespaces(objects: list[Obj]) -> list[str]:
    """Where the operator runs, best evidence first. A binding names it even where the Deployment does not."""
    deployments = [obj for obj in objects if obj["kind"] == "Deployment"]
    accounts = [dig(obj, "spec.template.spec.serviceAccountName") for obj in deployments]
    subjects = [s for obj in objects if obj["kind"].endswith("RoleBinding") for s in obj.get("subjects") or ()]
    found = [
        *map(namespace_of, deployments),
        *(dig(subject, "namespace") for subject in subjects if dig(subject, "name") in accounts),
        *(name_of(obj) for obj in objects if obj["kind"] == "Namespace"),
    ]
    return [name for name in found if name]


def _brings_crds(part: Part | None, objects: list[Obj]) -> bool:
    if isinstance(part, Helm) and Path(part.chart).is_dir():  # many charts leave them out, for their size
        return any(b"CustomResourceDefinition" in file.read_bytes() for file in Path(part.chart).rglob("*.y*ml"))
    return isinstance(part, Helm | Kustomize) or any(obj["kind"] == "CustomResourceDefinition" for obj in objects)


def _literal(value: Any, indent: int) -> str:
    if isinstance(value, dict | list) and value:
        items = (
            [f"{_literal(k, 0)}: {_literal(v, indent + 4)}" for k, v in value.items()]
            if isinstance(value, dict)
            else [_literal(v, indent + 4) for v in value]
        )
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        flat = f"{opening}{', '.join(items)}{closing}"
        if len(flat) + indent < 100 and "\n" not in flat:
            return flat
        return "\n".join([opening, *(f"{' ' * (indent + 4)}{item}," for item in items), " " * indent + closing])
    return (
        str(value)
        if isinstance(value, _Code)
        else json.dumps(value, ensure_ascii=False)
        if isinstance(value, str)
        else repr(value)
    )
