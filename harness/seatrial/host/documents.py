"""The one place that turns users' YAML and JSON files into data."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import webencodings  # type: ignore[import-untyped]
import yaml

from seatrial.host.kubernetes_yaml import (
    MANIFEST,
    MAX_ALIASED_NODES,
    MAX_NESTING,
    RENDERED,
    SETTINGS,
    Dialect,
    TooManyAliases,
    load_all,
)
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj

if TYPE_CHECKING:
    import pydantic

_SLIPS = (
    (r"^ *\t", "is indented with a tab: use spaces"),
    (r"(^ *-?|:)\xa0", "has a no-break space: type a plain one"),
    (r"^```", "is a Markdown fence: remove it"),
    (r"^\s*//", "is a // comment, which neither format has: remove it"),
)

Model = TypeVar("Model", bound="pydantic.BaseModel")


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark says, with plain line ends."""
    return "".join(decode_pieces([data]))


def decode_pieces(chunks: Iterable[bytes]) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(line_ends.decode, webencodings.iter_decode(chunks, "utf-8")[0])
    yield line_ends.decode("", final=True)


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def parse_documents(text: str, source: object, dialect: Dialect = RENDERED) -> list[Any]:
    """Every document that is not empty, from YAML or from one or more JSON values."""
    text = text.replace("\ufeff", "").rstrip("\x1a")  # joined files carry a byte order mark each
    try:
        if text.lstrip()[:1] in ("{", "["):
            try:
                return [value for value in _json_values(text, dialect.unique_levels > 1) if value is not None]
            except ValueError:
                pass  # YAML's flow style begins the same way
        return [document for document in load_all(text, dialect) if document is not None]
    except yaml.MarkedYAMLError as error:
        place = f"{source}:{error.problem_mark.line + 1}" if error.problem_mark else source
        hint = _hint(text, error.problem_mark.line) if error.problem_mark else ""
        raise UsageError(f"{place}: not valid YAML or JSON: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source}: not valid YAML or JSON: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise UsageError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels.") from None
    except TooManyAliases:
        raise UsageError(f"{source}: its YAML aliases expand past the limit of {MAX_ALIASED_NODES:,} nodes.") from None


def parse_objects(text: str, source: object, *, exact: bool = True) -> list[Obj]:
    """The Kubernetes objects in a manifest, with lists flattened. `exact` is for one that the user can mend."""
    objects: list[Obj] = []
    for number, document in enumerate(parse_documents(text, source, MANIFEST if exact else RENDERED), 1):
        is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document
        for obj in (document["items"] or []) if is_list else [document]:
            if problem := object_problem(obj):
                raise UsageError(f"{source}: document {number} {problem}.")
            objects.append(obj)
    return objects


def object_problem(obj: object) -> str:
    if not isinstance(obj, dict):
        return "is not a Kubernetes object"
    metadata = obj.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    needed = {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata.name": name}
    missing = [key for key, value in needed.items() if not value or not isinstance(value, str)]
    return f"needs {' and '.join(missing)}, as text" if missing else ""


def read_mapping(path: Path, dialect: Dialect = SETTINGS) -> Obj:
    """A file of one YAML mapping; an empty file gives an empty one."""
    documents = parse_documents(read_text(path), path, dialect) or [{}]
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise UsageError(f"{path} must hold one YAML mapping (key: value).")
    return documents[0]


def validate(model: type[Model], content: Obj, source: Path) -> Model:
    """Check a file's content against its model, and name every mistake with its place."""
    import pydantic  # slow to import, and most readers of documents never need it

    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        problems = []
        for problem in error.errors():
            place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"]).lstrip(".")
            text = "no such key; check its spelling" if problem["type"] == "extra_forbidden" else problem["msg"]
            problems.append(f"{source}: {place + ': ' if place else ''}{text.removeprefix('Value error, ')}.")
        raise UsageError("\n".join(problems)) from None


def _hint(text: str, line: int) -> str:
    """Names what the parser's own words do not, and an editor may not show. It may be noticed a few lines late."""
    lines = text.split("\n", line + 1)[: line + 1]
    for number in range(len(lines), max(len(lines) - 3, 0), -1):
        for pattern, advice in _SLIPS:
            if re.search(pattern, lines[number - 1]):
                return f" Line {number} {advice}."
    return ""


def _unique(pairs: list[tuple[str, Any]]) -> Obj:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError("a key repeats")  # the YAML parser then names its line
    return content


def _json_values(text: str, unique: bool) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(object_pairs_hook=_unique if unique else None), 0
    while True:
        while position < len(text) and text[position].isspace():
            position += 1
        if position == len(text):
            return
        value, position = decoder.raw_decode(text, position)
        yield value
