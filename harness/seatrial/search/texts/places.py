"""The fields that take free text, each in surroundings in which the operator may really use it."""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from seatrial.profile.profile import Profile
from seatrial.search.changes.catalogue import reasons_to_leave
from seatrial.search.changes.examples import texts_in
from seatrial.search.changes.schema import Field, Path, fields_of, name_of_path
from seatrial.search.changes.values import Change, is_of_a_pod, is_whole

_NOT_OURS_TO_JUDGE = re.compile("image|storage|volume|claim|version|affinity|seccomp", re.IGNORECASE)
"""Kubernetes acts on these, and often for good."""


@dataclass(frozen=True, eq=False)
class Place:
    around: Change
    """Sets the field, or a part of the spec that holds it."""
    path: Path

    @property
    def name(self) -> str:
        return name_of_path(self.path)

    @property
    def family(self) -> Path:
        """Neighbours below the top tend to be alike, as the names of several Secrets are."""
        return self.path[: max(len(self.path) - 1, 2)]

    def holding(self, text: str) -> Change:
        value: Any = {"": copy.deepcopy(self.around.value)}
        inner, (*parents, last) = value, ("", *self.path[len(self.around.field.path) :])
        for key in parents:
            inner = inner[key]
        inner[last] = text
        return Change(self.around.field, value[""])


def places_in(spec: Field, profile: Profile, mined: Sequence[Change], existing: Collection[str]) -> list[Place]:
    """Those near the top come first. Of the examples that have a field, the one that names most `existing` objects."""
    reason_to_leave = reasons_to_leave(profile)

    def resolved(change: Change) -> int:
        return sum(text in existing for _, text in texts_in(change.value))

    every = [
        *(place for change in sorted(mined, key=resolved, reverse=True) for place in _inside(change)),
        *(Place(Change(f, ""), f.path) for f in fields_of(spec, is_whole) if _is_free(f) and not reason_to_leave(f)),
    ]
    distinct: dict[Path, Place] = {}
    for place in every:
        if not _NOT_OURS_TO_JUDGE.search(place.name) and not is_of_a_pod(place.around.field):
            distinct.setdefault(tuple(key for key in place.path if isinstance(key, str)), place)
    return [distinct[path] for path in sorted(distinct, key=len)]


def _inside(change: Change) -> Iterator[Place]:
    return (Place(change, path) for path, _ in texts_in(change.value, *change.field.path))


def _is_free(field: Field) -> bool:
    return field.type == "string" and not field.schema.keys() & {"enum", "format"}
