"""Compares the objects that two runs end with, ignoring whatever differs between undisturbed runs."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from seatrial.model.objects import Kind, Obj, dig, is_terminating, name_of
from seatrial.model.pods import is_finished, ready_endpoints

EndState = dict[tuple[str, str], list[str]]
"""For each family of objects and each field, the values of all its members, sorted."""

# Kubernetes derives these from the others.
_DERIVED = {"Endpoints", "EndpointSlice", "ControllerRevision", "ReplicaSet", "Lease", "PodMetrics"}
_BOOKKEEPING = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "name", "generateName")
# Two runs can agree on these by chance, so comparing them would not reveal that they vary.
_BY_CHANCE = (
    (re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f-]{22}"), "<uid>"),
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(Z|[-+]\d\d:?\d\d)?|\d{8}T\d{6}"), "<time>"),
    (re.compile(r"\b\d+\.\d+\.\d+\.\d+\b"), "<address>"),
    (re.compile(r"\b[0-9A-F]{1,8}/[0-9A-F]{7,8}\b|\b[0-9A-F]{24}\b"), "<place in the log>"),
    (re.compile(r"^(\d+ ){1,2}\* \* \* \*$"), "<schedule>"),
    (re.compile(r"kube-api-access-\w+"), "kube-api-access"),
    (re.compile(r"-[a-z0-9]{8,10}-[a-z0-9]{5}\b|-(?=[a-z]*\d)[0-9a-f]{6,}\b"), "-<hash>"),
    (re.compile(r"(?<=[a-z])-\d+\b"), "-N"),
)
_SHOWN = 100
EXISTS = "(exists)"


class Difference(NamedTuple):
    object: str
    field: str
    expected: Sequence[str]
    found: Sequence[str]

    def __str__(self) -> str:
        return self.against("undisturbed")

    def against(self, other: str) -> str:
        """`other` names the run that the expected values come from."""
        if self.field == EXISTS:
            return f"{self.object}: {len(self.found)} exist; {other}, {len(self.expected)}"
        found, expected = _where_they_part(_tally(self.found), _tally(self.expected))
        return f"{self.object} {self.field}: {found}; {other}, {expected}"


def end_state(objects: Sequence[Obj], namespace: str, nodes: Sequence[str], primary: str = "") -> EndState:
    """Members form one family, so it does not matter which of them became the primary, or where each one runs."""

    def plain(text: str) -> str:
        text = text.replace(namespace, "<namespace>")
        for node in sorted(nodes, key=len, reverse=True):
            text = text.replace(node, "<node>")
        for pattern, mask in _BY_CHANCE:
            text = pattern.sub(mask, text)
        return text

    state: EndState = defaultdict(list)
    for obj in objects:
        if obj["kind"] in _DERIVED or (obj["kind"] == "Pod" and is_finished(obj)):
            continue
        prefix = dig(obj, "metadata.generateName", "")
        is_random = prefix and not name_of(obj).removeprefix(prefix).isdigit()
        family = f"{obj['kind']}/{plain(prefix) + '*' if is_random else plain(name_of(obj))}"
        state[family, EXISTS].append("terminating" if is_terminating(obj) else "yes")
        for path, value in _fields(_comparable(obj)):
            state[family, plain(path)].append(plain(value))
        if obj["kind"] == "Service":
            ends = ready_endpoints(name_of(obj), (each for each in objects if each["kind"] == "EndpointSlice"))
            pods = {dig(end, "targetRef.name", "") for end in ends}
            state[family, "leads to"] += (
                "the primary" if primary and pod == primary else "another pod" for pod in pods
            )
    return {key: sorted(values) for key, values in state.items() if values}


def differences(undisturbed: Sequence[EndState], found: EndState) -> list[Difference]:
    first, *others = undisturbed
    steady = (
        key for key in sorted(first.keys() | found.keys()) if all(other.get(key) == first.get(key) for other in others)
    )
    varying = {
        family
        for state in undisturbed
        for family, _ in state
        if any(s.get((family, EXISTS)) != first.get((family, EXISTS)) for s in others)
    }
    different = [
        Difference(*key, first.get(key, []), found.get(key, []))
        for key in steady
        if first.get(key) != found.get(key) and key[0] not in varying
    ]
    miscounted = {entry.object for entry in different if entry.field == EXISTS}
    return [entry for entry in different if entry.field == EXISTS or entry.object not in miscounted]


def _tally(values: Sequence[str]) -> str:
    return ", ".join(f"{value} ({count} times)" if count > 1 else value for value, count in Counter(values).items())


def _where_they_part(*texts: str) -> list[str]:
    """Long values that begin alike must not be cut down to the same text."""
    alike = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))
    start = alike - _SHOWN // 3 if alike > _SHOWN * 2 // 3 else 0
    return [("..." if start else "") + text[start : start + _SHOWN] or "absent" for text in texts]


def _comparable(obj: Obj) -> Obj:
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    content["metadata"] = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    group = Kind.of(obj).group
    if "." not in group or group.endswith(".k8s.io"):
        content.pop("status", None)  # only a custom resource's status is the operator's work
    if obj["kind"] == "Secret":
        content["data"] = {key: "set" if value else "empty" for key, value in (obj.get("data") or {}).items()}
    return content


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            # A generation counts writes, and two undisturbed runs can make equally many by chance.
            if not key.lower().endswith(("generation", "kubectl.kubernetes.io/last-applied-configuration")):
                yield from _fields(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:  # by name where there is one; the order of the rest does not count
            key = item.get("name") or item.get("type") or "" if isinstance(item, dict) else ""
            yield from _fields(item, f"{path}[{key}]")
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
