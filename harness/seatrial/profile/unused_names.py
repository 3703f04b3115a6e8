"""Finds the names in a user's class that nothing uses, and the places in the user's files that errors name."""

import ast
import difflib
import inspect
import re
import sysconfig
import textwrap
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.host.declared import declared_attributes, fits
from seatrial.model.promises import Promises
from seatrial.profile.declarations import bases_of
from seatrial.profile.profile import Profile
from seatrial.profile.support import supports

_NOT_THE_USERS = ("<", str(Path(__file__).parents[1] / "_")[:-1], *map(sysconfig.get_path, ("stdlib", "purelib")))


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


def raised(who: str, error: BaseException) -> str:
    """With the deepest line of the user's own code."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    places += [(error.filename or "<", error.lineno)] if isinstance(error, SyntaxError) else []
    own = [f"{file}:{line}: " for file, line in places if not file.startswith(_NOT_THE_USERS)]
    return f"{''.join(own[-1:])}{who} raised {error!r}."


def declaring_classes(profile: Profile) -> list[type]:
    return list(dict.fromkeys([*Profile.__mro__, *bases_of(type(profile)).values()]))


def unused_values(holder: object, hints: Mapping[str, Any], owner: object) -> Iterator[tuple[str, object]]:
    """Those that `holder` sets and never reads, and that would change `owner` if they were set there."""
    cls = holder if isinstance(holder, type) else type(holder)
    own = [base for base in cls.__mro__ if not base.__module__.startswith("seatrial.")]
    for name, hint in hints.items():
        value = getattr(holder, name, getattr(owner, name))
        if value != getattr(owner, name) and fits(value, hint) and not _is_read(name, own):
            yield name, value


def misplaced_promises(holder: object, promises: Promises) -> Iterator[str]:
    cls = holder if isinstance(holder, type) else type(holder)
    for name, value in unused_values(holder, declared_attributes(Promises), promises):
        advice = f"Write promises = Promises({name}={value!r}) in the profile."
        yield f"{place_of(None, cls)}: Nothing uses {cls.__name__}.{name}. {advice}"


def likely_mistakes(profile: Profile) -> Iterator[tuple[Place, str]]:
    """Those that may be meant, or that leave most scenarios working."""
    cls = type(profile)
    for name, right in _misspellings(profile):
        yield place_of(getattr(cls, name), cls), f"Nothing uses {cls.__name__}.{name}. Did you mean {right}?"
    obstacles = [supports(profile, name).seen for name in bases_of(cls)]
    for obstacle in dict.fromkeys(filter(None, obstacles)):
        yield place_of(None, cls), f"Scenarios will be skipped: {obstacle}."


def _names_of(*bases: type) -> list[str]:
    names = {name for base in bases for name in (*dir(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_"))


def _misspellings(profile: Profile) -> Iterator[tuple[str, str]]:
    """Pairs of a name that nothing uses, and the nearest right one, which its class does not define."""
    bases = declaring_classes(profile)
    known, classes = _names_of(*bases), [cls for cls in type(profile).__mro__ if cls not in bases]
    for cls in classes:
        for name in (name for name in vars(cls) if not name.startswith("_") and name not in known):
            alike = difflib.get_close_matches(name, known, cutoff=0.8)
            alike += [right for right in known if name.startswith(f"{right}_") or name.endswith(f"_{right}")]
            if alike and alike[0] not in vars(cls) and not _is_read(name, classes):
                yield name, alike[0]


def _is_read(name: str, classes: Iterable[type]) -> bool:
    for cls in classes:
        with suppress(OSError, TypeError, SyntaxError):
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
                is_load = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
                if is_load and re.fullmatch(rf"(.*\b(self|cls|profile|{cls.__name__})\.)?{name}", ast.unparse(node)):
                    return True
    return False
