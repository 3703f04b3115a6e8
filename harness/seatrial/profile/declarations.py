"""How a capability is declared, by seatrial and by its users alike."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from seatrial.host.declared import takes
from seatrial.model.errors import UsageError

Base = TypeVar("Base", bound=type)


class Declaration(NamedTuple):
    obstacle: Callable[[Any], str]
    """Why a profile does not have it. Empty if it does."""
    base: type | None = None
    """The class that a profile extends to have it. None if it follows from what `Profile` declares."""


CAPABILITIES: dict[str, Declaration] = {}
"""By its name in `seatrial_needs`."""


def capability(name: str, *, requires: Sequence[str] = ()) -> Callable[[Base], Base]:
    """Declare a class as a capability. A profile has it if it extends the class and overrides what it `requires`.

    A test that is marked `seatrial_needs(name)` is skipped for other profiles, and the run lists it as not checked.

    Example::

        @capability("pooling", requires=["add_pooler"])
        class Pooling:
            def add_pooler(self, database):
                raise NotImplementedError

    Raises:
        UsageError: the name is taken, or the class has no such method.
    """
    if not isinstance(name, str) or isinstance(requires, str):
        raise UsageError('Write @capability("name", requires=["method"]) above a class.')

    def declare(base: Base) -> Base:
        if (taken := CAPABILITIES.get(name)) and repr(taken.base) != repr(base):
            raise UsageError(f"There is a capability {name!r} already. Give {base.__name__} another name.")
        if absent := [method for method in requires if not callable(getattr(base, method, None))]:
            raise UsageError(f"The capability {name!r} requires {absent[0]}(), so {base.__name__} must declare it.")
        CAPABILITIES[name] = Declaration(functools.partial(_unless_extended, base, requires), base)
        return base

    return declare


def extends(cls: type, base: type) -> bool:
    """By name, since the module of a user's class may have been imported twice."""
    return repr(base) in map(repr, cls.__mro__)


def bases_of(cls: type) -> dict[str, type]:
    """The capability classes that it extends, by name."""
    return {name: base for name, (_, base) in CAPABILITIES.items() if base and extends(cls, base)}


def wrong_signatures(profile: object, base: type) -> Iterator[tuple[str, str]]:
    """The methods of this base class that seatrial could not call, each with a sentence on how to declare it."""
    for name, declared in inspect.getmembers(base, inspect.isfunction):
        parameters, method = list(inspect.signature(declared).parameters), getattr(profile, name)
        never_runs = inspect.isgeneratorfunction(method) and inspect.signature(declared).return_annotation is None
        if not name.startswith("_") and (never_runs or not takes(method, len(parameters) - 1)):
            yield name, f"{type(profile).__name__}.{name} cannot be called. Write def {name}({', '.join(parameters)})"


def lacks(profile: object, method: str) -> str:
    return f"the profile {type(profile).__name__} has no {method}()"


def unless_written(profile: object, base: type, method: str) -> str:
    is_inherited = getattr(getattr(profile, method), "__func__", None) is getattr(base, method)
    return lacks(profile, method) if is_inherited else ""


def _unless_extended(base: type, required: Sequence[str], profile: object) -> str:
    """A method of the right name is not enough: a profile may have one that means something else."""
    if not extends(type(profile), base):
        return f"the profile {type(profile).__name__} does not extend {base.__name__}"
    base = next(each for each in type(profile).__mro__ if repr(each) == repr(base))
    obstacles = [unless_written(profile, base, name) for name in sorted(required)]
    if base.__module__.startswith("seatrial."):  # only their user calls the methods of the others
        obstacles += dict(wrong_signatures(profile, base)).values()
    return next(filter(None, obstacles), "")
