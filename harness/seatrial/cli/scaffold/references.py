"""The Secrets and ConfigMaps that an example resource names, and the login among them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from seatrial.cli.scaffold.passwords import TEST_PASSWORD
from seatrial.model.objects import Obj, name_of

SIDECARS = re.compile(r"helper|sidecar|exporter|metrics|monitor|backup|^init|^pmm", re.I)
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")
_NOT_A_NAME = re.compile(r"(key|namespace|type|policy|password)$", re.I)
_PASSWORD = re.compile(r"pass|pwd|^root$", re.I)
_LOGIN = re.compile(r"pass|pwd|auth|login|credential", re.I)
_NOT_A_LOGIN = re.compile(r"tls|ssl|cert|pull|licen[sc]e|s3|encrypt|replicat", re.I)
_ADMIN = re.compile(r"root|admin|super", re.I)
_NO_DATA = re.compile(r"(cluster|user).?admin", re.I)  # MongoDB's roles of these names may not write


class Reference(NamedTuple):
    path: tuple[str, ...]
    kind: str
    name: str
    key: str


def references(value: Any, path: tuple[str, ...] = ("spec",)) -> Iterator[Reference]:
    """Judged by the fields' names, which is all that most CRDs offer."""
    if isinstance(value, list):
        for item in value:
            yield from references(item, path)
    elif isinstance(value, dict):
        kind = value["kind"] if value.get("kind") in ("Secret", "ConfigMap") else _kind_of(path[-1])
        name = next((value[key] for key in ("name", "secretName") if isinstance(value.get(key), str)), "")
        if kind and name:
            yield Reference(path, kind, name, str(value.get("key") or ""))
        else:
            for key, item in value.items():
                for found in references(item, (*path, key)):
                    # As in {secretName: login, secretKey: password}.
                    beside = (value.get(k) for k in ("key", "secretKey", "passwordKey") if isinstance(item, str))
                    yield found._replace(key=found.key or next((k for k in beside if isinstance(k, str)), ""))
    elif isinstance(value, str) and _NAME.fullmatch(value) and not _NOT_A_NAME.search(path[-1]):
        is_config = path[-1].lower().endswith("config") and "-" in value
        if kind := _kind_of(path[-1]) or ("ConfigMap" if is_config else ""):
            yield Reference(path, kind, value, "")


def missing(named: list[Reference], objects: list[Obj]) -> list[Reference]:
    present = {(obj["kind"], name_of(obj)) for obj in objects}
    return list({(ref.kind, ref.name): ref for ref in named if (ref.kind, ref.name) not in present}.values())


def password_secrets(named: list[Reference], objects: list[Obj]) -> list[Obj]:
    """A missing Secret can be made if all that the example reads from it is passwords, under keys that it names."""
    secrets = []
    for absent in missing(named, objects):
        uses = [ref for ref in named if (ref.kind, ref.name) == (absent.kind, absent.name)]
        if absent.kind == "Secret" and all(ref.key and _PASSWORD.search(f"{ref.path} {ref.key}") for ref in uses):
            content = {"stringData": {ref.key: TEST_PASSWORD for ref in uses}}
            secrets.append({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": absent.name}, **content})
    return secrets


def login(spec: Any, named: list[Reference], objects: list[Obj]) -> dict[str, str]:
    """The `password` of a Connection as code, and its `user` if the example says whose it is."""
    keys = {name_of(obj): _keys_of(obj) for obj in objects if obj["kind"] == "Secret"}
    secrets = [ref for ref in named if ref.kind == "Secret"]
    secrets += [Reference((), "Secret", name, "") for name in keys if all(ref.name != name for ref in secrets)]
    found = []
    for ref in secrets:
        if not any(map(_is_for_something_else, (*ref.path, ref.name))):
            offered = [ref.key] if ref.key else keys.get(ref.name, ["password"])
            is_login = len(offered) == 1 and _LOGIN.search(str(ref.path))
            found += [ref._replace(key=key) for key in offered if is_login or _PASSWORD.search(key)]
    if not found:
        return next(({"password": json.dumps(text)} for text in _written_passwords(spec)), {})
    best = min(found, key=lambda ref: (not _ADMIN.search(f"{ref.path} {ref.key}"), bool(_NO_DATA.search(ref.key))))
    chosen = {"password": best.key}
    twins = {best.key.lower().replace("password", word) for word in ("user", "username")} - {best.key.lower()}
    if users := [key for key in keys.get(best.name, ()) if key.lower() in twins]:
        chosen["user"] = max(users)
    listed = next(({"user": json.dumps(name)} for name in _users_of(spec, best)), {})
    return listed | {field: f"SecretKey({json.dumps(best.name)}, {json.dumps(key)})" for field, key in chosen.items()}


def _users_of(spec: Any, password: Reference) -> Iterator[str]:
    """As in `users: [{name: app, passwordSecretRef: {name: login}}]`."""
    users = spec.get("users") if isinstance(spec, dict) else None
    for user in users if isinstance(users, list) else ():
        is_named = isinstance(user, dict) and isinstance(user.get("name"), str)
        if is_named and any(ref[:3] == password[:3] for ref in references(user, ("spec", "users"))):
            yield user["name"]


def _kind_of(field: str) -> str:
    return "Secret" if "secret" in field.lower() else "ConfigMap" if "configmap" in field.lower() else ""


def _keys_of(secret: Obj) -> list[str]:
    return [key for field in ("stringData", "data") if isinstance(secret.get(field), dict) for key in secret[field]]


def _is_for_something_else(name: str) -> bool:
    return bool(SIDECARS.search(name) or _NOT_A_LOGIN.search(name))


def _written_passwords(holder: Any) -> Iterator[str]:
    for key, value in holder.items() if isinstance(holder, dict) else ():
        if isinstance(value, str) and key.lower().endswith("password") and not _is_for_something_else(key):
            yield value
        elif not _is_for_something_else(key):
            yield from _written_passwords(value)
