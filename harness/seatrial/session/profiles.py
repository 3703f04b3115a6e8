"""Applies the run's options to a profile, and finds its mistakes before any cluster is made."""

import copy
import os
import pkgutil
import re
import sys
import traceback
from pathlib import Path

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.settings import Settings
from seatrial.profile.assignments import assign
from seatrial.profile.profile import Profile
from seatrial.profile.unused_names import place_of, raised, slips_of
from seatrial.profile.validation import problems_of
from seatrial.provision.install.parts import MAIN_PART, Installed, Part, split_assignment, with_source, with_values

PREVIOUS = "previous"
"""In `--seatrial-source`, names the main part of the operator's previous release."""


def name_of_profile(profile: Profile) -> str:
    return re.sub(r"[^a-z0-9]+", "-", type(profile).__name__.lower()).strip("-")


def load_profile(reference: str) -> object:
    sys.path.append(os.getcwd())  # neither `pytest` nor `seatrial` puts it there, as `python -m` does
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        option = f"--seatrial-profile={reference}"
        has_run = any(frame.name == "<module>" for frame in traceback.extract_tb(error.__traceback__))
        is_in_module = has_run or isinstance(error, SyntaxError)
        raise UsageError(raised(option, error) if is_in_module else f"{option}: {error}. Write module:Name.") from None


def configured(given: object, settings: Settings) -> Profile:
    cls = given if isinstance(given, type) else type(given)
    if not issubclass(cls, Profile):
        raise UsageError(f"`profile` must be an instance of a subclass of seatrial.Profile, not {given!r}.")
    try:
        return _checked(given if isinstance(given, Profile) else cls(), settings)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(raised(cls.__name__, error)) from None


def _checked(given: Profile, settings: Settings) -> Profile:
    profile = copy.copy(given)
    if settings.versions:
        profile.versions = tuple(version.strip() for version in settings.versions.split(","))
    for assignment in settings.set:
        assign(profile, assignment)
    profile._has_previous_source = PREVIOUS in dict(map(split_assignment, settings.source))
    if problems := problems_of(profile):
        slips = [f"{place}: {text}" for place, text in slips_of(profile)]  # a misspelt name is why one is missing
        raise UsageError("\n".join([*dict.fromkeys(problems), *slips]))
    if profile._has_previous_source:
        parts_of(profile, settings, previous=True)
    for part in parts_of(profile, settings):
        paths = (p for value in vars(part).values() for p in (value if isinstance(value, list | tuple) else [value]))
        if absent := next((path for path in paths if isinstance(path, Path) and not path.exists()), None):
            place = f"{place_of(type(profile).install, type(profile))}: {type(profile).__name__}"
            raise UsageError(f"{place}.install() names {absent}, which does not exist.")
    return profile


def parts_of(profile: Profile, settings: Settings, *, previous: bool = False) -> list[Part]:
    parts = {part.name: part for part in profile.install()}
    sources = dict(map(split_assignment, settings.source))
    earlier = sources.pop(PREVIOUS, None)
    values = [split_assignment(option) for option in settings.values]
    if sources.get(MAIN_PART) == "installed" and len(sources) == 1 and not previous:
        return [Installed(name) for name in parts]
    for name in (*sources, *dict(values)):
        if name not in parts:
            raise UsageError(f"{type(profile).__name__} installs no part {name!r}. Its parts: {', '.join(parts)}.")
    if previous and earlier:
        sources[MAIN_PART] = earlier
    elif previous:
        if sources.get(MAIN_PART) == "installed":
            raise Unsupported("the operator was installed by somebody else, so its version is not ours to change")
        older = {part.name: part for part in profile.previous_install()}
        parts |= older
        sources = {name: source for name, source in sources.items() if name not in older}
    for name, source in sources.items():
        parts[name] = with_source(parts[name], source)
    for name, file in values:
        parts[name] = with_values(parts[name], file)
    return list(parts.values())
