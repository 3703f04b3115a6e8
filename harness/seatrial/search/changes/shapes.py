"""The shapes of Kubernetes that operators embed in their CRDs, and a value for each that any cluster can run."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from seatrial.model.objects import Obj
from seatrial.search.changes.schema import Field

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_BY_NODE = "kubernetes.io/hostname"


class Shape(NamedTuple):
    """A CRD may leave a shape's parts undescribed, so it is known by its name and its type."""

    key: str
    """A pattern for the whole of the field's key, in any case."""
    type: str
    value: Callable[[str], Any]
    """Gets a word that is this field's own, by which its effect can be told from the others'."""
    parts: frozenset[str] = frozenset()
    """If the CRD describes its parts, these are among them."""


def _node_affinity(word: str) -> Obj:
    preference = {"matchExpressions": [{"key": word, "operator": "DoesNotExist"}]}
    return {_PREFERRED: [{"weight": 1, "preference": preference}]}


def _near(word: str) -> Obj:
    return {"topologyKey": _BY_NODE, "labelSelector": {"matchLabels": {word: "yes"}}}


# A limit alone would become the request too, and then the members might not fit on the nodes.
_RESOURCES = {"requests": {"cpu": "13m", "memory": "67Mi"}, "limits": {"memory": "4099Mi"}}

_SHAPES = (
    Shape("(?!match|.*selector).*(labels|annotations)", "object", lambda word: {word: "yes"}),
    Shape(".*resources", "object", lambda _: _RESOURCES, frozenset({"requests", "limits"})),
    Shape("requests", "object", lambda _: {"cpu": "13m"}),
    Shape(".*tolerations", "array", lambda word: [{"key": word, "operator": "Exists", "effect": "NoSchedule"}]),
    Shape(".*env(s|vars)?", "array", lambda word: [{"name": word, "value": "yes"}]),
    Shape("nodeSelector", "object", lambda _: {"kubernetes.io/os": "linux"}, frozenset({"(a plain map)"})),
    Shape("affinity", "object", lambda word: {"nodeAffinity": _node_affinity(word)}, frozenset({"(undescribed)"})),
    Shape("nodeAffinity", "object", _node_affinity, frozenset({_PREFERRED})),
    Shape(
        ".*pod(anti)?affinity",
        "object",
        lambda word: {_PREFERRED: [{"weight": 1, "podAffinityTerm": _near(word)}]},
        frozenset({_PREFERRED}),
    ),
    Shape(
        "topologySpreadConstraints",
        "array",
        lambda word: [_near(word) | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
    ),
    Shape(
        ".*probe|liveness|readiness|startup",
        "object",
        lambda _: {"failureThreshold": 37, "timeoutSeconds": 17},
        frozenset({"failureThreshold", "timeoutSeconds"}),
    ),
    Shape(".*(budget|pdb)", "object", lambda _: {"maxUnavailable": 1}, frozenset({"maxUnavailable"})),
)


def shape_of(field: Field) -> Shape | None:
    if field.key in ("resources", "requests") and re.search("claim|pvc|volume|storage", field.name, re.IGNORECASE):
        return None  # those of a volume are its size
    for shape in _SHAPES:
        has_parts = not field.properties or shape.parts <= field.properties
        if shape.type == field.type and has_parts and re.fullmatch(shape.key, field.key, re.IGNORECASE):
            return shape
    return None


def word_of(field: Field) -> str:
    """Such as `tryPodLabels`. It is valid as a label, a taint and a variable, and no comparison masks it."""
    keys = re.findall("[A-Za-z0-9]+", field.name)[1:]
    return "try" + "".join(key[0].upper() + key[1:] for key in keys)[-56:]
