"""Every change that could be tried on one resource, and why the other fields get none."""

import difflib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seatrial.model.errors import UsageError
from seatrial.model.merging import leaves_of, merged
from seatrial.model.objects import Obj
from seatrial.profile.profile import Profile, custom_resource, example_spec
from seatrial.profile.support import supports
from seatrial.search.changes.schema import Field, fields_of
from seatrial.search.changes.values import Change, is_whole, values_of

EXCLUDED, NO_VALUE, REFUSED = "excluded by the profile", "with no known value", "refused by a dry run"
_OWN_SCENARIOS = "left to the scenarios that scale and upgrade"
_LEFT_ALONE = {
    _OWN_SCENARIOS: r"\.(replicas|instances)$",
    "that stop the database": r"\.(pause|suspend|hibernat|stop(ped)?($|\.)|standby($|\.))|^spec\.replica($|\.)",
    "that give rights on a node": r"securityContext|\.(host(Network|PID|IPC|Users)|privileged)$",
    "that call a cloud or a directory": r"\.(s3|aws|azure|google|gcs|gcp|gke|ldap)|IAMRole",
    "that could outlast the test": r"(termination|deletion|reclaim|retention)(Policy|Protection)",
}


_OF_THEIR_CLUSTER = re.compile(r"(?i)image|storage|claim|\.resources\.|affinity|nodeSelector|ClassName|\.type$")
"""An example's value for these fits its authors' registry, disks, nodes or load balancers."""


@dataclass(frozen=True)
class Catalogue:
    fields: Sequence[Field]
    changes: Sequence[Change]
    left_out: Mapping[str, str]
    """The reason for each field that has no change, by its name."""

    @classmethod
    def of(cls, spec: Field, profile: Profile, parts: Sequence[tuple[str, Any]] = ()) -> "Catalogue":
        offered = profile.field_values
        fields = list(fields_of(spec, lambda field: field.name in offered or is_whole(field)))
        names = [field.name for field in fields]
        for name in (name for name in offered if name not in names):
            raise _no_such_field(f"{type(profile).__name__}.field_values", name, names)
        for name in (name for name in profile.excluded_fields if not any(field.is_under(name) for field in fields)):
            raise _no_such_field(f"{type(profile).__name__}.excluded_fields", name, names)
        reason_to_leave, changes, left_out = reasons_to_leave(profile), [], {}
        for field in fields:
            values = _offered(field, offered[field.name]) if field.name in offered else values_of(field)
            if (reason := reason_to_leave(field)) or not values:
                left_out[field.name] = reason or NO_VALUE
            else:
                changes += [Change(field, value) for value in values]
        mined = list(mined_changes(spec, profile, parts))
        return cls([*fields, *(c.field for c in mined if c.field.name not in names)], changes + mined, left_out)

    def without_the_refused(self, refusal: Callable[[Sequence[Change]], str]) -> "Catalogue":
        accepted = [change for change in self.changes if not refusal([change])]
        refused = {change.field.name for change in self.changes} - {change.field.name for change in accepted}
        return replace(self, changes=accepted, left_out={**self.left_out, **dict.fromkeys(sorted(refused), REFUSED)})

    def replayed(self, values: Obj) -> list[Change]:
        by_name = {field.name: field for field in self.fields}
        for name in (name for name in values if name not in by_name):
            raise _no_such_field("--seatrial-replay", name, list(by_name))
        return [Change(by_name[name], value) for name, value in values.items()]


def reasons_to_leave(profile: Profile) -> Callable[[Field], str]:
    """The function gives an empty text for a field that may change."""
    sized = set(_set_by_the_profile(profile))

    def reason(field: Field) -> str:
        reasons = [EXCLUDED for pattern in profile.excluded_fields if field.is_under(pattern)]
        reasons += [_OWN_SCENARIOS] if field.path in sized else []
        if field.name not in profile.field_values:
            reasons += [why for why, names in _LEFT_ALONE.items() if re.search(names, field.name, re.IGNORECASE)]
        return reasons[0] if reasons else ""

    return reason


def mined_changes(spec: Field, profile: Profile, parts: Sequence[tuple[str, Any]]) -> Iterator[Change]:
    """A part of an example is taken whole or not at all."""
    reason_to_leave = reasons_to_leave(profile)
    fields = {field.key: field for field in spec.children()}
    for key, value in parts:
        leaves = [Field(path, {}) for path, _ in leaves_of(value, "spec", key)]
        if key in fields and not any(reason_to_leave(leaf) or _OF_THEIR_CLUSTER.search(leaf.name) for leaf in leaves):
            yield from (Change(fields[key], whole) for whole in _offered(fields[key], [value]))


def as_text(changes: Sequence[Change]) -> str:
    return json.dumps({change.field.name: change.value for change in changes}, separators=(",", ":"))


def from_text(text: str) -> Obj:
    """The values, by the names of their fields."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict) or not values:
        example = """'changes:{"spec.logLevel":"debug"}'"""
        raise UsageError(f"--seatrial-replay: {text} is not a JSON object of fields and values. Write {example}.")
    return values


def _offered(field: Field, values: Sequence[Any]) -> list[Any]:
    """A map is merged into the present one, as in a patch."""
    whole = (merged({field.key: field.current}, {field.key: value})[field.key] for value in values)
    return [value for value in whole if value != field.current]


def _no_such_field(where: str, name: str, names: Sequence[str]) -> UsageError:
    nearest = " or ".join(difflib.get_close_matches(str(name), names, n=2, cutoff=0))
    return UsageError(f"{where}: the CRD has no field {name} that can be changed by itself. Did you mean {nearest}?")


def _set_by_the_profile(profile: Profile) -> Iterator[tuple[str | int, ...]]:
    """The paths that a size or a version decides. `ready` goes by those, so no other change may touch them."""
    first = example_spec(profile)
    others = [example_spec(profile, version) for version in profile.versions[1:]]
    others += [replace(first, replicas=first.replicas + profile.scale_by)] if supports(profile, "scaling") else []
    for other in others:
        yield from _differing(custom_resource(profile, first), custom_resource(profile, other))


def _differing(one: object, other: object, *path: str | int) -> Iterator[tuple[str | int, ...]]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one.keys() | other.keys():
            yield from _differing(one.get(key), other.get(key), *path, key)
    elif isinstance(one, list) and isinstance(other, list):
        for place, pair in enumerate(zip(one, other, strict=False)):
            yield from _differing(*pair, *path, place)
    elif one != other:
        yield path
