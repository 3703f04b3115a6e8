"""A profile's skeleton, guessed from an operator's CRD and one example resource."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.host.documents import parse_objects, read_text
from seatrial.install.parts import Helm, Installed, Kustomize, Manifests, with_source
from seatrial.install.plan import manifest_objects
from seatrial.model.errors import UsageError
from seatrial.model.images import REFERENCE
from seatrial.model.objects import Obj, dig, name_of, namespace_of
from seatrial.scaffold.project import render

_PROTOCOLS = (("postgres", 5432, r"postgres|\bpg|cockroach"), ("mysql", 3306, r"mysql|maria|tidb|xtradb"))
_REPLICAS = ("replicas", "instances", "size", "members", "numberOfInstances", "clusterSize")


class _Code(str):
    """Written into the skeleton as it is, without quotes."""


def skeleton_files(folder: Path, crd_file: Path, example_file: Path, install: Path | None) -> dict[Path, str]:
    definitions = [
        obj for obj in parse_objects(read_text(crd_file), crd_file) if obj["kind"] == "CustomResourceDefinition"
    ]
    if not definitions:
        raise UsageError(f"{crd_file} holds no CustomResourceDefinition.")
    defined = {(dig(crd, "spec.group"), dig(crd, "spec.names.kind")) for crd in definitions}
    objects = parse_objects(read_text(example_file), example_file)
    example = next((obj for obj in objects if (obj["apiVersion"].rpartition("/")[0], obj["kind"]) in defined), None)
    if not example:
        raise UsageError(
            f"{example_file} holds no {' or '.join(sorted(str(kind) for _, kind in defined)[:5])}, "
            f"which {crd_file} defines."
        )
    name = re.sub(r"\W", "", example["kind"])
    protocol, port = next(
        ((p, n) for p, n, words in _PROTOCOLS if re.search(words, json.dumps(example), re.I)), ("", 0)
    )
    facts = _parametrise(example)
    others = [{**obj, "metadata": {"name": name_of(obj)}} for obj in objects if obj is not example]
    resource = {
        "apiVersion": example["apiVersion"],
        "kind": example["kind"],
        "metadata": {"name": _Code("spec.name")},
        "spec": example.get("spec", {}),
    }
    suite = render(
        "skeleton.py",
        name=name,
        example=example,
        resource=_literal([*others, resource] if others else resource, 8),
        protocol=protocol,
        port=port,
        **facts,
        **_installation(folder, crd_file, install, name),
    )
    files = {folder / f"test_{name.lower()}.py": suite}
    return files if protocol else files | {folder / "client.py": render("client.py")}


def _parametrise(example: Obj) -> Obj:
    """Put the spec's fields where the example has its count, its image and its version."""
    facts: Obj = {"replicas": 1, "version": "", "image": ""}
    fields = list(_fields(example.get("spec") or {}))
    if counted := next(((h, k) for h, k in fields if k in _REPLICAS and type(h[k]) is int), None):
        facts["replicas"], counted[0][counted[1]] = counted[0][counted[1]], _Code("spec.replicas")
    for holder, key in fields:
        found = (
            REFERENCE.fullmatch(holder[key])
            if key.lower().endswith(("image", "imagename")) and type(holder[key]) is str
            else None
        )
        if found and found["tag"] and not facts["image"]:
            facts["image"], facts["version"], holder[key] = (
                f"{found['repository']}:{{version}}",
                found["tag"],
                _Code("spec.image"),
            )
    for holder, key in fields:
        if (
            key.lower().endswith("version")
            and key != "apiVersion"
            and type(holder[key]) is str
            and facts["version"] in ("", holder[key])
        ):
            facts["version"], holder[key] = holder[key], _Code("spec.version")
    return facts


def _fields(spec: Obj) -> Iterator[tuple[Obj, str]]:
    """Shallow ones first."""
    level: list[Any] = [spec]
    while level:
        yield from (
            (holder, key) for holder in level if isinstance(holder, dict) for key in holder if isinstance(key, str)
        )
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]


def _installation(folder: Path, crd_file: Path, install: Path | None, name: str) -> Obj:
    def near(path: Path) -> str:
        return f"HERE / {json.dumps(os.path.relpath(path.resolve(), folder.resolve()))}"

    if install and not install.exists():
        raise UsageError(f"--install: there is no {install}.")
    part = with_source(Installed(), str(install)) if install else None
    objects = list(manifest_objects(part)) if isinstance(part, Manifests) else []
    namespaces = [namespace_of(obj) for obj in objects if obj["kind"] == "Deployment" and namespace_of(obj)]
    parts = [f'Manifests({near(crd_file)}, name="crds")'] if not isinstance(part, Helm | Kustomize) else []
    parts += [f"{type(part).__name__}({near(install)})"] if install else []
    imports = sorted({"Connection", "Essentials", "Kind", "Profile", *(text.partition("(")[0] for text in parts)})
    return {
        "parts": parts,
        "imports": imports,
        "installs": bool(install),
        "namespace": (*namespaces, f"{name.lower()}-system")[0],
        "namespace_is_known": bool(namespaces),
    }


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
