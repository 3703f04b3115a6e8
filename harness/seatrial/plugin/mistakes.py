"""Finds the mistakes in the collected tests: in their classes, their markers, and the options that steer them."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated

import pytest

from seatrial.host.declared import declared_attributes, mismatches
from seatrial.model.constraints import Must
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.plugin.fixtures import SCENARIOS
from seatrial.plugin.sharing import shares
from seatrial.profile.declarations import bases_of
from seatrial.profile.profile import Profile
from seatrial.profile.unused_names import misplaced_promises, place_of, unused_values
from seatrial.provision.providers.base import Capability
from seatrial.scenarios.base import Scenarios
from seatrial.search.changes import catalogue
from seatrial.search.kernel.options import split_replay
from seatrial.search.random_faults.check import replayed_schedule
from seatrial.search.related.check import courses_from
from seatrial.search.settings.check import assignments_from
from seatrial.search.texts.check import texts_from
from seatrial.session.lanes import LaneKind

Profiles = Mapping[pytest.Item, Profile | None]


def _disruptive(*, alone: bool = True, lane: LaneKind | None = None) -> None: ...
def _needs(*capabilities: Annotated[str, Must("strings, each an argument of its own", bool)]) -> None: ...


_MARKERS = {
    "disruptive": (inspect.signature(_disruptive), "alone=..., lane=..."),
    "seatrial_needs": (inspect.signature(_needs), "*capabilities"),
}


def refuse_mistakes(config: pytest.Config, settings: Settings, profiles: Profiles) -> None:
    registered = {re.split(r"[:(]", line)[0].strip() for line in config.getini("markers")}
    classes = {cls: profile for item, profile in profiles.items() if (cls := getattr(item, "cls", None))}
    problems = [problem for cls, profile in classes.items() for problem in _in_class(cls, profile)]
    for item in profiles:
        if shares(item) and item.get_closest_marker("disruptive"):
            problems.append(f"{item.nodeid}: a disruptive test needs a `database` of its own, not `shared_database`.")
        for holder, mark in item.iter_markers_with_node():
            problems += (f"{holder.nodeid}: {problem}" for problem in _in_marker(mark, registered))
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    if settings.replay:
        _check_replay(settings.replay, profiles)
    for point in settings.crash_point:
        _check_crash_point(point, list(profiles))


def _in_class(cls: type, profile: Profile | None) -> Iterator[str]:
    place = place_of(None, cls)
    for base in bases_of(cls).values():
        yield f"{place}: {cls.__name__} extends {base.__name__}, which is a base class for its profile. Move it there."
        return
    if not issubclass(cls, Scenarios):
        return
    for name, hint in declared_attributes(cls).items():
        value = getattr(cls, name, None)
        if name != "profile" or not (value is None or (isinstance(value, type) and issubclass(value, Profile))):
            yield from mismatches(f"{place}: {cls.__name__}.{name}", value, hint)
    if profile:
        for name, _ in unused_values(cls, declared_attributes(type(profile)), profile):
            yield f"{place}: Nothing uses {cls.__name__}.{name}. Set it in the profile."
        yield from misplaced_promises(cls, profile.promises)


def _in_marker(mark: pytest.Mark, registered: set[str]) -> Iterator[str]:
    if mark.name not in registered and (alike := difflib.get_close_matches(mark.name, _MARKERS, cutoff=0.9)):
        yield f"there is no marker {mark.name}. Did you mean {alike[0]}?"
    if mark.name not in _MARKERS:
        return
    signature, usage = _MARKERS[mark.name]
    try:
        bound = signature.bind(*mark.args, **mark.kwargs)
    except TypeError:
        given = ", ".join([*map(repr, mark.args), *(f"{key}={value!r}" for key, value in mark.kwargs.items())])
        yield f"the marker {mark.name}({given}) is wrong. Write {mark.name}({usage})."
        return
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        for each in value if parameter.kind is parameter.VAR_POSITIONAL else [value]:
            yield from mismatches(f"{mark.name}'s {name}", each, parameter.annotation)


_READERS: dict[str, Callable[[str], object]] = {
    "changes": catalogue.from_text,
    "settings": assignments_from,
    "related": courses_from,
    "texts": texts_from,
}


def _check_replay(option: str, profiles: Profiles) -> None:
    search, text = split_replay(option)
    searchers = [profile for item, profile in profiles.items() if item.get_closest_marker("search")]
    if not searchers and all(map(_is_shipped, profiles)):
        raise UsageError("--seatrial-replay is for a search, and none is selected. Run a subclass of Searches.")
    if read := _READERS.get(search):
        read(text)
    else:
        for profile in searchers or [None]:
            replayed_schedule(text, profile, set(Capability))  # the provider is not known yet


def _check_crash_point(option: str, items: Sequence[pytest.Item]) -> None:
    if not re.fullmatch(r"[^:]+:[a-z]+:.+/.*", option):
        raise UsageError(f"--seatrial-crash-point={option}: write OPERATION:WRITE, as the failure printed it.")
    cases = (getattr(item, "callspec", None) for item in items if item.get_closest_marker("crash_points"))
    operations = sorted({str(case.params["operation"]) for case in cases if case and "operation" in case.params})
    if operations and option.partition(":")[0] not in operations:
        raise UsageError(f"--seatrial-crash-point={option}: a name begins with one of {', '.join(operations)}.")
    if not operations and all(map(_is_shipped, items)):
        raise UsageError("--seatrial-crash-point is for test_crash_points, which is not selected.")


def _is_shipped(item: pytest.Item) -> bool:
    """A test of the user's may call any search."""
    return isinstance(item, pytest.Function) and item.function.__module__.startswith(SCENARIOS)
