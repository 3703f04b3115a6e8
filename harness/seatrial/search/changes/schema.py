"""Lists the fields of a custom resource's spec from its CRD."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from seatrial.model.objects import Kind, Obj, dig

Path = tuple[str | int, ...]


def name_of_path(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]


@dataclass(frozen=True, eq=False)
class Field:
    path: Path
    schema: Obj
    current: Any = None
    """Its value in the resource, if it has one."""
    parent: "Field | None" = None

    @property
    def name(self) -> str:
        """Such as `spec.components[0].labels`."""
        return name_of_path(self.path)

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def type(self) -> str:
        return str(self.schema.get("type", ""))

    @property
    def properties(self) -> set[str]:
        return set(self.schema.get("properties") or ())

    def child(self, key: str) -> "Field":
        return Field((*self.path, key), self.schema["properties"][key], (self.current or {}).get(key), self)

    def children(self) -> list["Field"]:
        """Of a list, the objects that the resource has in it: a new one would need a name that means something."""
        if dig(self.schema, "items.properties"):
            items = enumerate(self.current or ())
            return [Field((*self.path, place), self.schema["items"], item, self) for place, item in items]
        return [self.child(key) for key in sorted(self.properties)]

    def is_under(self, pattern: str) -> bool:
        """Whether this is the field that a pattern names, or lies below it. A `*` stands for any one key."""
        return bool(re.match(re.escape(pattern).replace(r"\*", "[^.]*") + r"($|[.\[])", self.name))


def spec_of(crd: Obj, resource: Obj) -> Field:
    """In the version that the resource has. Its schema is empty if the CRD describes no spec."""
    version = Kind.of(resource).api_version.rpartition("/")[2]
    served = next(each for each in crd["spec"]["versions"] if each["name"] == version)
    return Field(("spec",), dig(served, "schema.openAPIV3Schema.properties.spec", {}), resource.get("spec"))


def fields_of(field: Field, is_whole: Callable[[Field], bool]) -> Iterator[Field]:
    """The fields below one that have no parts, or that `is_whole` says to change as one."""
    if not is_whole(field) and (children := field.children()):
        for child in children:
            yield from fields_of(child, is_whole)
    else:
        yield field
