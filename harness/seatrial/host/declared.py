"""Holds the values in a user's code to their declared types, which Python does not.

Nothing is converted. A number is at least 0, unless a `Must` says otherwise.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

import pydantic

from seatrial.model.constraints import Must

_STRICT = pydantic.ConfigDict(strict=True, arbitrary_types_allowed=True)
_WORDS = {
    bool: "True or False",
    int: "a whole number of at least 0",
    float: "a number of at least 0",
    str: "a string",
    Path: "a Path",
    NoneType: "None",
}


def mismatches(name: str, value: object, hint: Any) -> Iterator[str]:
    """A sentence for each: of the value itself, or of the fields of the dataclasses and named tuples in it."""
    if fits(value, hint):
        yield from _in_fields(name, value)
    else:
        yield f"{name} must be {in_words(hint)}, not {_shown(name, value)}."


def fits(value: object, hint: Any) -> bool:
    try:
        _adapter(hint).validate_python((value,))
    except pydantic.ValidationError:
        return False
    return True


def declared_attributes(cls: type) -> dict[str, Any]:
    """The types of those that seatrial's own classes declare. An attribute of the user's may be anything."""
    found: dict[str, Any] = {}
    for base in (base for base in cls.__mro__ if base.__module__.startswith("seatrial.")):
        hints = get_type_hints(base, include_extras=True)
        found |= {name: type(value) for name, value in vars(base).items() if isinstance(value, int | float | str)}
        found |= {name: get_args(hint)[0] if get_origin(hint) is ClassVar else hint for name, hint in hints.items()}
    return {name: hint for name, hint in found.items() if not name.startswith("_")}


def takes(function: Any, count: int) -> bool:
    """Whether a call with this many arguments runs it."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return not inspect.iscoroutinefunction(function)


def in_words(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return next((part.words for part in parts if isinstance(part, Must)), "") or in_words(parts[0])
    if origin in (Union, UnionType):
        return f"{', '.join(map(in_words, parts[:-1]))}, or {in_words(parts[-1])}"
    if origin is Literal:
        return ", ".join(map(repr, parts)).replace("'", '"')
    if origin is Callable:
        return "a function" if parts[0] is ... else f"a function of ({', '.join(p.__name__.lower() for p in parts[0])})"
    if origin in (dict, Mapping):
        return "a dict" if parts[1] is Any else "a dict, each key {} and each value {}".format(*map(in_words, parts))
    if origin is tuple and parts[-1] is not ...:
        return f"({', '.join(map(in_words, parts))})"
    if origin:
        container = f"a {origin.__name__.lower().replace('sequence', 'list')}"
        return container if parts[0] is Any else f"{container}, each item {in_words(parts[0])}"
    return _WORDS.get(hint) or f"{hint.__name__}(...)"


@functools.cache
def _adapter(hint: Any) -> pydantic.TypeAdapter[Any]:
    """In a tuple, since pydantic takes no config for a bare dataclass."""
    return pydantic.TypeAdapter(tuple[_exact(hint)], config=_STRICT)  # type: ignore[arg-type, misc]


def _exact(hint: Any) -> Any:
    """The type as pydantic needs it. It would take any pair for a named tuple, and any function for a Callable."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        base = parts[0] if parts[0] in (int, float) else _exact(parts[0])
        return Annotated[base, *(_requiring(part.holds) if isinstance(part, Must) else part for part in parts[1:])]
    if origin is Callable and parts[0] is not ...:
        return Annotated[Any, _requiring(lambda function: takes(function, len(parts[0])))]
    if origin is Sequence and parts[0] is Any:
        return Annotated[hint, _requiring(lambda items: not isinstance(items, str))]
    if origin and origin is not Literal:
        return (Union if origin is UnionType else origin)[tuple(map(_exact, parts))]
    if _fields_of(hint) or hint is Path:
        return pydantic.InstanceOf[hint]  # type: ignore[misc]
    return Annotated[hint, pydantic.Field(ge=0)] if hint in (int, float) else hint


def _requiring(holds: Callable[[Any], object]) -> pydantic.AfterValidator:
    def check(value: object) -> object:
        if not holds(value):
            raise ValueError
        return value

    return pydantic.AfterValidator(check)


def _fields_of(cls: Any) -> dict[str, Any]:
    return declared_attributes(cls) if dataclasses.is_dataclass(cls) or hasattr(cls, "_fields") else {}


def _in_fields(name: str, value: object) -> Iterator[str]:
    for field, hint in _fields_of(type(value)).items():
        yield from mismatches(f"{name}.{field}", getattr(value, field), hint)
    for place, item in enumerate(value if isinstance(value, list | tuple) else ()):
        yield from _in_fields(f"{name}[{place}]", item)


def _shown(name: str, value: object) -> str:
    if inspect.isclass(value) or inspect.isroutine(value):
        return f"the {'class' if inspect.isclass(value) else 'function'} {value.__name__}"
    if value is not None and "password" in f"{name} {value!r}".lower():
        return f"this {type(value).__name__}"
    return text if len(text := repr(value)) <= 80 else f"{text[:76]} ..."
