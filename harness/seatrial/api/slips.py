"""Finds misspelt names and wrong signatures in a profile. Python takes either without a word."""

import difflib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from seatrial.api.capabilities import supports
from seatrial.api.maintenance import NAMED
from seatrial.api.profile import Profile

REQUIRED_METHODS = ("install", "resource", "member_labels", "connection")
ALWAYS_CALLED = (*REQUIRED_METHODS, "ready", "services", "member_count", "images", "runs")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def place_of(member: object, cls: type) -> Place:
    """Of a method, or else of its class."""
    definition = member if inspect.isfunction(member) else cls
    try:
        return Place(str(inspect.getsourcefile(definition)), inspect.getsourcelines(definition)[1])
    except (OSError, TypeError):
        return Place(definition.__module__, 0)


def slips_of(profile: Profile) -> Iterator[tuple[Place, str]]:
    """Those that may be meant, or that leave most scenarios working."""
    cls = type(profile)
    for name, right in _misspellings(profile):
        yield place_of(getattr(cls, name), cls), f"Nothing uses {cls.__name__}.{name}. Did you mean {right}?"
    for name, right in wrong_signatures(profile):
        if name not in ALWAYS_CALLED:
            yield place_of(getattr(cls, name), cls), f"{cls.__name__}.{name} cannot be called. Write {right}."
    obstacles = [supports(profile, name).seen for name, (base, _) in NAMED.items() if isinstance(profile, base)]
    for obstacle in dict.fromkeys(filter(None, obstacles)):
        yield place_of(None, cls), f"Scenarios will be skipped: {obstacle}."


def _names_of(*bases: type) -> list[str]:
    names = {name for base in bases for name in (*dir(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_"))


def _misspellings(profile: Profile) -> Iterator[tuple[str, str]]:
    """Pairs of a name that nothing uses, and the nearest right one, which its class does not define."""
    bases = [*Profile.__mro__, *(base for base, _ in NAMED.values() if isinstance(profile, base))]
    known, classes = _names_of(*bases), [cls for cls in type(profile).__mro__ if cls not in bases]
    source = ""
    for cls in classes:
        with suppress(OSError, TypeError):
            source += inspect.getsource(cls)
    for cls in classes:
        for name in (name for name in vars(cls) if not name.startswith("_") and name not in known):
            alike = difflib.get_close_matches(name, known, cutoff=0.8)
            alike += [right for right in known if name.startswith(f"{right}_") or name.endswith(f"_{right}")]
            if alike and alike[0] not in vars(cls) and not re.search(rf"\b(self|cls|profile)\.{name}\b", source):
                yield name, alike[0]


def wrong_signatures(profile: Profile) -> Iterator[tuple[str, str]]:
    """Pairs of a method that seatrial could not call, and how to declare it."""
    for name in _names_of(Profile):
        if inspect.isfunction(original := getattr(Profile, name, None)):
            parameters = list(inspect.signature(original).parameters)
            try:
                inspect.signature(getattr(profile, name)).bind(*parameters[1:])
            except TypeError:
                yield name, f"def {name}({', '.join(parameters)})"
