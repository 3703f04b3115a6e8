"""What is decided about the tests before any cluster is made."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator

import pytest

from seatrial.model.errors import UsageError
from seatrial.plugin.mistakes import Profiles
from seatrial.plugin.options import settings_of
from seatrial.profile.capabilities import NAMED
from seatrial.profile.capability import supports
from seatrial.profile.profile import Profile
from seatrial.profile.unused_names import place_of, slips_of
from seatrial.scenarios.base import Scenarios
from seatrial.session.profiles import load_profile

_NEEDS = "seatrial_needs"


def is_for_another_profile(marks: Iterable[pytest.Mark], suite: pytest.Class) -> bool:
    """An inherited test that needs a capability class is not even collected unless the profile extends that."""
    if not (needed := [NAMED[name][0] for mark in marks for name in mark.args if str(name) in NAMED]):
        return False
    given = [getattr(holder, "profile", None) for holder in (suite.obj, suite.module)]
    with contextlib.suppress(UsageError):  # the other scenarios report it
        given += [load_profile(option)] if (option := settings_of(suite.config).profile) else []
    classes = (each if isinstance(each, type) else type(each) for each in given)
    profile = next((cls for cls in classes if issubclass(cls, Profile)), Profile)
    return not all(issubclass(profile, capability) for capability in needed)


def skip_the_unsupported(profiles: Profiles) -> None:
    for item, profile in profiles.items():
        try:
            verdicts = [supports(profile, name) for mark in _needs_of(item) for name in mark.args] if profile else []
        except UsageError:
            raise
        except Exception:  # the profile's own code broke: that test then fails alone, with the traceback
            continue
        if reasons := [verdict.seen for verdict in verdicts if not verdict]:
            item.add_marker(pytest.mark.skip(reason=reasons[0]))


def warn_of_slips(config: pytest.Config, profiles: Profiles) -> None:
    """Only warnings: a suite may hold such a name on purpose, or for another subclass."""
    slips = {slip for profile in set(profiles.values()) if profile for slip in slips_of(profile)}
    for cls in {item.cls for item in profiles if isinstance(item, pytest.Function) and item.cls}:
        if issubclass(cls, Scenarios) and getattr(cls, "operations", None) and not hasattr(cls, "test_crash_points"):
            text = f"{cls.__name__}.operations is not used: only the crash points run them. Subclass Lifecycle."
            slips.add((place_of(None, cls), text))
    for (file, line), text in sorted(slips):
        try:
            warnings.warn_explicit(text, pytest.PytestCollectionWarning, file, line)
        except pytest.PytestCollectionWarning as warning:  # under `-W error`, it would end a run that works
            message = warnings.WarningMessage(warning, type(warning), file, line)
            recorded = {"warning_message": message, "when": "collect", "nodeid": "", "location": None}
            config.hook.pytest_warning_recorded.call_historic(kwargs=recorded)


def _needs_of(item: pytest.Item) -> Iterator[pytest.Mark]:
    """A test that calls the one it overrides needs what that one needs."""
    yield from item.iter_markers(_NEEDS)
    if isinstance(item, pytest.Function) and item.cls and item.originalname in item.function.__code__.co_names:
        for base in item.cls.__mro__:
            marks = getattr(vars(base).get(item.originalname), "pytestmark", ())
            yield from (mark for mark in marks if mark.name == _NEEDS)
