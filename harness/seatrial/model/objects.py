"""Kubernetes objects as plain dictionaries, and the functions that every layer uses to read them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

Obj = dict[str, Any]


class Kind(NamedTuple):
    """A type of object: the `apiVersion` and the `kind` of its manifest.

    Example::

        cluster.list(Kind("apps/v1", "StatefulSet"))
    """

    api_version: str
    name: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @classmethod
    def of(cls, obj: Obj) -> "Kind":
        return cls(obj.get("apiVersion", ""), obj["kind"])


class Ref(NamedTuple):
    """The kind, namespace and name of one object. The namespace of a cluster-scoped object is empty.

    Example::

        pod = snapshot.get(Ref("Pod", "shop", "db-0"))
        assert str(Ref.of(pod)) == "Pod/db-0"
    """

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @classmethod
    def of(cls, obj: Obj) -> "Ref":
        return cls(obj["kind"], namespace_of(obj), name_of(obj))


def dig(value: Any, path: str, default: Any = None) -> Any:
    """Follow a dotted path, giving `default` where any part is missing or null."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


def name_of(obj: Obj) -> str:
    return str(dig(obj, "metadata.name", ""))


def namespace_of(obj: Obj) -> str:
    return str(dig(obj, "metadata.namespace", ""))


def uid_of(obj: Obj) -> str:
    return str(dig(obj, "metadata.uid", ""))


def labels_of(obj: Obj) -> dict[str, str]:
    labels: dict[str, str] = dig(obj, "metadata.labels", {})
    return labels


def owner_refs(obj: Obj) -> list[Ref]:
    owners = dig(obj, "metadata.ownerReferences", [])
    return [Ref(str(owner.get("kind")), namespace_of(obj), str(owner.get("name"))) for owner in owners]


def created_at(obj: Obj) -> float:
    return parse_time(dig(obj, "metadata.creationTimestamp")) or 0


def is_terminating(obj: Obj) -> bool:
    return bool(dig(obj, "metadata.deletionTimestamp"))


def listed_conditions(obj: Obj) -> list[Obj]:
    """A custom resource may hold anything there."""
    conditions = dig(obj, "status.conditions")
    return [each for each in conditions if isinstance(each, dict)] if isinstance(conditions, list) else []


def condition_of(obj: Obj, condition_type: str) -> Obj:
    """The status condition of this type; empty if there is none."""
    return next((c for c in listed_conditions(obj) if c.get("type") == condition_type), {})


def is_true(obj: Obj, condition_type: str) -> bool:
    return condition_of(obj, condition_type).get("status") == "True"


def unobserved_generation(obj: Obj) -> str:
    """A message if the status describes an older spec. Empty if it is current, or has no `observedGeneration`."""
    observed, generation = dig(obj, "status.observedGeneration"), dig(obj, "metadata.generation")
    if isinstance(observed, int) and isinstance(generation, int) and observed < generation:
        return f"its status is about generation {observed}, and the spec is at {generation}"
    return ""


def has_labels(obj: Obj, wanted: Mapping[str, str]) -> bool:
    labels = labels_of(obj)
    return all(labels.get(key) == value for key, value in wanted.items())


def meets(requirement: Obj, values: Mapping[str, str]) -> bool:
    """Evaluate one entry of `matchExpressions`."""
    actual, listed = values.get(requirement.get("key", "")), requirement.get("values") or []
    match requirement.get("operator"):
        case "In":
            return actual in listed
        case "NotIn":
            return actual not in listed
        case "Exists":
            return actual is not None
        case "DoesNotExist":
            return actual is None
    return True


def selects(selector: Obj, obj: Obj) -> bool:
    """Evaluate a LabelSelector."""
    return has_labels(obj, selector.get("matchLabels") or {}) and all(
        meets(requirement, labels_of(obj)) for requirement in selector.get("matchExpressions") or []
    )


def format_labels(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def parse_time(value: object) -> float | None:
    """Seconds since the epoch of an RFC 3339 time; None if it is not one."""
    try:
        moment = datetime.fromisoformat(str(value))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def clock_time(seconds: float) -> str:
    return format_time(seconds)[11:19]


_SUFFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3}
_SUFFIXES |= {letter: 1000.0**power for power, letter in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}


def parse_quantity(value: object) -> float:
    """The number behind `500m` or `2Gi`; 0 if it is not a quantity."""
    found = re.fullmatch(r"(\d*\.?\d+(?:[eE][-+]?\d+)?)([A-Za-z]*)", str(value))
    return float(found[1]) * _SUFFIXES.get(found[2], 0) if found else 0
