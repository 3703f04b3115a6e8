"""Chooses the values that a field is changed to."""

import copy
import functools
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from seatrial.model.merging import merged
from seatrial.model.objects import Obj
from seatrial.search.changes.logins import OWN_SECRET
from seatrial.search.changes.schema import Field
from seatrial.search.changes.shapes import shape_of, word_of
from seatrial.search.changes.switched_off import switched_off

_MOST_OF_AN_ENUM = 3
_OPENS_IT_UP = ("LoadBalancer", "NodePort", "ExternalName")
_WAITS_FOR_A_PERSON = ("supervised", "Manual", "manual", "OnDelete")
_A_TIME = re.compile("seconds|timeout|delay|period|interval|duration", re.IGNORECASE)
_NOT_AN_AMOUNT = re.compile(r"(^|[a-z])(Port|UID|GID|ID|Id|User|Group|Version|Mode)$|^(port|uid|gid|id|version|mode)$")
_A_SECRET = re.compile("secret(name|ref|keyref)?$", re.IGNORECASE)
_OF_A_LOGIN = re.compile("user|admin|root|password|credential", re.IGNORECASE)
# The plain fields of a pod and a container. Operators pass them on under the same names.
_OF_A_POD = re.compile(
    "(activeDeadline|terminationGracePeriod)Seconds|(dns|imagePull|preemption|restart|terminationMessage)Policy"
    "|(priorityClass|runtimeClass|scheduler|serviceAccount)Name|automountServiceAccountToken|enableServiceLinks"
    "|setHostnameAsFQDN|shareProcessNamespace"
)
_SAYS_NOTHING = {"secret", "name", "ref", "key", "enable", "enabled"}


@dataclass(frozen=True, eq=False)
class Change:
    field: Field
    value: Any

    def __str__(self) -> str:
        return f"{self.field.name} = {json.dumps(self.value, sort_keys=True)}"

    @property
    def word(self) -> str:
        """A word of its value that no other change has, if there is one."""
        return word if (word := word_of(self.field)) in json.dumps(self.value) else ""

    @functools.cached_property
    def sort(self) -> Literal["switched off", "login", "pods", "setting"]:
        if self.value in _with_an_idle_item(self.field):
            return "switched off"
        if is_login_secret(self.field):
            return "login"
        return "pods" if is_of_a_pod(self.field) else "setting"

    def likeness_to(self, text: str) -> tuple[bool, int]:
        """Whether the text names it, and else how many words the two share."""
        names = filter(None, [self.word, self.field.name.removeprefix("spec.")])
        if any(re.search(rf"\b{re.escape(name)}\b", text) for name in names):
            return True, 0
        return False, len(_words(self.field.name) & _words(text))

    def companions(self) -> Iterator["Change"]:
        """What must be set with it: the required parts of a new object, and the switch that goes with a Secret."""
        field = self.field
        if is_login_secret(field) and field.parent:
            switches = (other for other in field.parent.children() if other.type == "boolean" and not other.current)
            yield from (Change(other, True) for other in switches if _words(other.key) & _words(field.key))
        while (parent := field.parent) and parent.current is None:
            for key in sorted(parent.properties.intersection(parent.schema.get("required", ())) - {field.key}):
                if "default" not in (other := parent.child(key)).schema:
                    yield from (Change(other, value) for value in values_of(other)[:1])
            field = parent


def changed(resource: Obj, changes: Iterable[Change]) -> Obj:
    result, changes = copy.deepcopy(resource), list(changes)
    companions = [other for change in changes for other in change.companions()]
    for change in (*companions, *changes):
        *parents, last = change.field.path
        place: Any = result
        for key in parents:
            place = place[key] if isinstance(key, int) else place.setdefault(key, {})
        place[last] = copy.deepcopy(change.value)
    return result


def is_whole(field: Field) -> bool:
    return bool(shape_of(field)) or is_login_secret(field)


def is_of_a_pod(field: Field) -> bool:
    return bool(shape_of(field) or _OF_A_POD.fullmatch(field.key))


def is_login_secret(field: Field) -> bool:
    is_reference = field.type == "string" or "name" in field.properties
    return is_reference and bool(_A_SECRET.search(field.key) and _OF_A_LOGIN.search(field.key))


def values_of(field: Field) -> list[Any]:
    """Each differs from the present one. Free text gets none: its meaning cannot be guessed."""
    present = field.schema.get("default") if field.current is None else field.current
    values: list[Any] = []
    if shape := shape_of(field):
        more = shape.value(word_of(field))
        values = [[*(present or ()), *more] if isinstance(more, list) else merged(present or {}, more)]
    elif is_login_secret(field):
        reference = {"name": OWN_SECRET} | ({"key": "password"} if "key" in field.properties else {})
        values = [OWN_SECRET if field.type == "string" else reference]
    elif "enum" in field.schema:
        values = [
            value for value in field.schema["enum"] if value not in (None, "", *_OPENS_IT_UP, *_WAITS_FOR_A_PERSON)
        ]
    elif field.type == "boolean":
        values = [True, False]
    elif field.type == "integer" and not _NOT_AN_AMOUNT.search(field.key):
        values = _numbers(field, present)
    elif field.type == "array":
        values = _with_an_idle_item(field)
    return [value for value in values if value != present][:_MOST_OF_AN_ENUM]


def _with_an_idle_item(field: Field) -> list[list[Obj]]:
    return [[item] for item in switched_off(field.schema.get("items", {}), word_of(field))]


def _numbers(field: Field, present: int | None) -> list[int]:
    """The nearest one that the schema allows. A time of a second or two would break a sound database."""
    schema = field.schema
    low = schema.get("minimum", 0) + bool(schema.get("exclusiveMinimum"))
    high = schema.get("maximum", math.inf) - bool(schema.get("exclusiveMaximum"))
    near = [present + 1, present - 1] if present is not None else [45 if _A_TIME.search(field.key) else 2]
    return [number for number in (int(min(max(each, low), high)) for each in near) if number != present][:1]


def _words(key: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key)} - _SAYS_NOTHING
