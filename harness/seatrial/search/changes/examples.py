"""Mines an operator's own examples for the parts of a spec that belong together."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seatrial.handles.cluster import Cluster
from seatrial.host.documents import parse_objects, read_text
from seatrial.model.checks import Check
from seatrial.model.errors import Refused, UsageError
from seatrial.model.merging import leaves_of
from seatrial.model.objects import Kind, Obj, name_of
from seatrial.model.wording import counted
from seatrial.profile.profile import Profile

NAME = "db"
"""Of the database that the searches change."""


@dataclass
class Examples:
    parts: list[tuple[str, Any]] = field(default_factory=list)
    """Each is a key at the top of the spec, with a value."""
    named: list[Obj] = field(default_factory=list)
    """The Secrets and ConfigMaps that the parts name."""
    unread: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, profile: Profile) -> "Examples":
        if not profile.examples:
            return cls()
        found, objects = cls(), list[Obj]()
        for file in sorted(Path(profile.examples).expanduser().rglob("*")):
            if file.suffix.lower() in (".yaml", ".yml", ".json") and file.is_file():
                try:
                    objects += parse_objects(read_text(file), file, exact=False)
                except UsageError as error:  # such folders also hold templates and values files
                    found.unread.append(str(error))
        if not (own := [obj for obj in objects if Kind.of(obj) == profile.kind and isinstance(obj.get("spec"), dict)]):
            where = f"{type(profile).__name__}.examples: no manifest under {profile.examples}"
            advice = found.unread[0] if found.unread else "Name the folder of the operator's example manifests."
            raise UsageError(f"{where} holds a {profile.kind.name} of {profile.kind.api_version}. {advice}")
        # An example names what the operator makes for its database, or for a neighbour, such as `NAME-ca`.
        names = "|".join(map(re.escape, sorted(map(name_of, own), key=len, reverse=True)))

        def renamed(value: Any) -> Any:
            return json.loads(re.sub(rf'(?<=[ \[]")({names})(?=[-.]|"(?!:))', NAME, json.dumps(value)))

        for example in own:
            found.parts += [part for part in renamed(example["spec"]).items() if part not in found.parts]
        texts = {text for _, value in found.parts for _, text in texts_in(value)}
        for obj in (obj for obj in objects if obj["kind"] in ("Secret", "ConfigMap")):
            metadata = renamed({"name": name_of(obj)})
            if metadata["name"] in texts - {name_of(each) for each in found.named}:
                found.named.append(obj | {"metadata": metadata})
        return found

    def checks(self) -> Iterator[Check]:
        if not self.parts:
            yield Check("not checked", "the operator's own examples: the profile names no folder in `examples`")
        if self.unread:
            yield Check("not checked", f"{counted(len(self.unread), 'file')} among the examples", tuple(self.unread))


def offer(cluster: Cluster, named: Sequence[Obj]) -> None:
    for obj in named:
        with contextlib.suppress(UsageError, Refused):  # an example may hold a placeholder for its data
            cluster.apply(obj)


def texts_in(value: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], str]]:
    yield from ((where, leaf) for where, leaf in leaves_of(value, *path) if isinstance(leaf, str))
