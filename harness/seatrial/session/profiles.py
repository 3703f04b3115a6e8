"""Applies the run's options to a profile, and finds its mistakes before any cluster is made."""

import copy
import os
import pkgutil
import sys
import traceback
from pathlib import Path

from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.profile.assignments import assign
from seatrial.profile.parts import PREVIOUS, parts_of
from seatrial.profile.profile import Profile
from seatrial.profile.unused_names import likely_mistakes, place_of, raised
from seatrial.profile.validation import problems_of
from seatrial.provision.install.parts import split_assignment
from seatrial.workload.client_file import client_problems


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
    if problems := problems_of(profile) or _client_problems(profile):
        mistakes = [
            f"{place}: {text}" for place, text in likely_mistakes(profile)
        ]  # a misspelt name is why one is missing
        raise UsageError("\n".join([*dict.fromkeys(problems), *mistakes]))
    if PREVIOUS in dict(map(split_assignment, settings.source)):
        vars(profile)["previous_install"] = profile.install  # with that source in place of the main part's
        parts_of(profile, settings, release=PREVIOUS)
    for part in parts_of(profile, settings):
        paths = (p for value in vars(part).values() for p in (value if isinstance(value, list | tuple) else [value]))
        if absent := next((path for path in paths if isinstance(path, Path) and not path.exists()), None):
            place = f"{place_of(type(profile).install, type(profile))}: {type(profile).__name__}"
            raise UsageError(f"{place}.install() names {absent}, which does not exist.")
    return profile


def _client_problems(profile: Profile) -> list[str]:
    connection = profile.connection("example")
    return list(client_problems(connection.protocol, connection.image)) if isinstance(connection.protocol, Path) else []
