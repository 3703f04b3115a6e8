"""YAML in the dialects of the files that we read.

That of kubectl and Helm is neither version 1.1 nor 1.2: `22:30` is text, `y` true, `1e3` a number.
"""

import base64
import functools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import yaml

_UNQUOTED = "unquoted"
_TYPED = {_UNQUOTED, *(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))}
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~ "))
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0b[01]+|0o[0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,18})", re.I)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[-+]?[0-9]+)?", re.I)
_NOT_IN_JSON = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


class Dialect(NamedTuple):
    like_kubectl: bool
    """If not, `n`, `08` and `1e3` are text too, as a name or a token may be."""
    unique_levels: float
    """In this many levels from a document's top, a key may not come again with another value."""


MANIFEST = Dialect(like_kubectl=True, unique_levels=math.inf)
RENDERED = Dialect(like_kubectl=True, unique_levels=1)
"""What a chart or a download holds, and the user cannot mend."""
SETTINGS = Dialect(like_kubectl=False, unique_levels=math.inf)
DUMP = Dialect(like_kubectl=False, unique_levels=1)
KUBECONFIG = Dialect(like_kubectl=False, unique_levels=0)
"""Scripts append to it, and kubectl takes a key's last value."""


class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def resolve(self, kind: type, value: str, implicit: tuple[bool, bool]) -> str:
        return _UNQUOTED if kind is yaml.ScalarNode and implicit[0] else ""


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if _scalar(text) == text else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def load_all(text: str, dialect: Dialect) -> Iterator[Any]:
    return (_value(node, dialect, 0) for node in yaml.compose_all(text, Loader))


def dump_all(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper)


def _value(node: yaml.Node, dialect: Dialect, level: int) -> Any:
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, dialect, level + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, dialect, level + 1) for item in node.value]
    if node.tag == "tag:yaml.org,2002:binary":
        return base64.b64decode(node.value).decode(errors="replace")
    if node.tag not in _TYPED:
        return node.value
    if dialect == MANIFEST and _NOT_IN_JSON.fullmatch(node.value):
        raise _mistake(node, f"Kubernetes has no number {node.value}; put it in quotes")
    value = _scalar(node.value)
    return value if dialect.like_kubectl or isinstance(value, str) else _standard_scalar(node.value)


def _mapping(node: yaml.MappingNode, dialect: Dialect, level: int) -> dict[str, Any]:
    content: dict[str, Any] = {}
    first: dict[str, yaml.Node] = {}
    unique = level <= dialect.unique_levels
    for key_node, value_node in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            raise _mistake(key_node, "a key must be text; is this a template that was not rendered")
        key, value = _value(key_node, dialect, level), _value(value_node, dialect, level)
        if key == "<<" and key_node.tag == _UNQUOTED:
            for merged in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise _mistake(value_node, "<< merges only mappings")
                content |= merged
            continue
        key = key if isinstance(key, str) else json.dumps(key)
        if unique and first.setdefault(key, key_node) is not key_node and content[key] != value:
            raise _mistake(
                key_node,
                f"the key {key_node.value!r} repeats that of line {first[key].start_mark.line + 1}, and would "
                "replace it. Remove one, or add the `-` or `---` that is missing between them",
            )
        content[key] = value
    return content


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        return int(digits, 8 if found["octal"] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


@functools.lru_cache(1024)
def _standard_scalar(text: str) -> Any:
    return yaml.safe_load(text)


def _mistake(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
