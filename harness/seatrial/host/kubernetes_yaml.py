"""YAML in the dialects of the files that we read.

That of kubectl and Helm is neither version 1.1 nor 1.2: `22:30` is text, `y` true, `1e3` a number.
"""

import base64
import copy
import functools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import yaml

MAX_NESTING = 200
MAX_ALIASED_NODES = 1_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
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


class TooManyAliases(Exception):
    """They would expand past MAX_ALIASED_NODES."""


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if _scalar(text) == text else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def load_all(text: str, dialect: Dialect) -> Iterator[Any]:
    """Raises RecursionError past MAX_NESTING."""
    return _Builder(yaml.parse(text, _Loader), dialect).documents()


def dump_all(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper)


class _Builder:
    """Makes values straight from the parser's events. A tree of nodes takes twice the time, and far more memory."""

    def __init__(self, events: Iterator[Any], dialect: Dialect) -> None:
        self._events, self._dialect = events, dialect
        self._anchors: dict[str, tuple[Any, float]] = {}
        self._nodes = self._aliased = 0.0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield self._value(event, 1)

    def _value(self, event: Any, level: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before, self._nodes = self._nodes, self._nodes + 1
        if event.anchor:
            self._anchors[event.anchor] = None, math.inf  # an alias inside its own anchor never ends
        if isinstance(event, yaml.ScalarEvent):
            value = self._typed(event)
        elif level > MAX_NESTING:
            raise RecursionError
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(level)
        else:
            value = [self._value(item, level + 1) for item in self._children()]
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _children(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _mistake(event, "found undefined alias")
        value, size = self._anchors[event.anchor]
        self._nodes, self._aliased = self._nodes + size, self._aliased + size
        if self._aliased > MAX_ALIASED_NODES:
            raise TooManyAliases
        return copy.deepcopy(value)

    def _typed(self, event: Any) -> Any:
        if not event.implicit[0] and event.tag not in _TYPED:
            is_binary = event.tag == "tag:yaml.org,2002:binary"
            return base64.b64decode(event.value).decode(errors="replace") if is_binary else event.value
        if self._dialect == MANIFEST and _NOT_IN_JSON.fullmatch(event.value):
            raise _mistake(event, f"Kubernetes has no number {event.value}; put it in quotes")
        value = _scalar(event.value)
        return value if self._dialect.like_kubectl or isinstance(value, str) else _standard_scalar(event.value)

    def _mapping(self, level: int) -> dict[str, Any]:
        content: dict[str, Any] = {}
        first: dict[str, Any] = {}
        unique = level <= self._dialect.unique_levels
        for key_event in self._children():
            if isinstance(key := self._value(key_event, level + 1), dict | list):
                raise _mistake(key_event, "a key must be text; is this a template that was not rendered")
            value = self._value(value_event := next(self._events), level + 1)
            if key == "<<" and isinstance(key_event, yaml.ScalarEvent) and key_event.implicit[0]:
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise _mistake(value_event, "<< merges only mappings")
                    content |= merged
                continue
            key = key if isinstance(key, str) else json.dumps(key)
            if unique and first.setdefault(key, key_event) is not key_event and content[key] != value:
                raise _mistake(
                    key_event,
                    f"the key {getattr(key_event, 'value', key)!r} repeats that of line "
                    f"{first[key].start_mark.line + 1}, and would replace it. "
                    "Remove one, or add the `-` or `---` that is missing between them",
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


def _mistake(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
