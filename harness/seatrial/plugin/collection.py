"""What is decided about the tests before any cluster is made."""

from collections.abc import Iterator, Mapping

import pytest

from seatrial.api.capabilities import supports
from seatrial.api.configure import slips_of
from seatrial.api.profile import Profile
from seatrial.scenarios.base import Scenarios

_NEEDS = "seatrial_needs"

Profiles = Mapping[pytest.Item, Profile | None]


def skip_the_unsupported(profiles: Profiles) -> None:
    for item, profile in profiles.items():
        verdicts = [supports(profile, name) for mark in _needs_of(item) for name in mark.args] if profile else []
        if reasons := [verdict.seen for verdict in verdicts if not verdict]:
            item.add_marker(pytest.mark.skip(reason=reasons[0]))


def warn_of_slips(profiles: Profiles) -> None:
    """Only warnings: a suite may hold such a name on purpose, or for another subclass."""
    warnings = {text: item for profile, item in _one_item_each(profiles).items() for text in slips_of(profile)}
    for cls, item in {getattr(item, "cls", None): item for item in profiles}.items():
        has_operations = cls and issubclass(cls, Scenarios) and getattr(cls, "operations", None)
        if cls and has_operations and not hasattr(cls, "test_crash_points"):
            text = f"{cls.__name__}.operations is not used: only the crash points run them. Subclass Lifecycle."
            warnings[text] = item
    for text, item in warnings.items():
        item.warn(pytest.PytestCollectionWarning(text))


def _one_item_each(profiles: Profiles) -> dict[Profile, pytest.Item]:
    return {profile: item for item, profile in profiles.items() if profile}


def _needs_of(item: pytest.Item) -> Iterator[pytest.Mark]:
    """A test that calls the one it overrides needs what that one needs."""
    yield from item.iter_markers(_NEEDS)
    if isinstance(item, pytest.Function) and item.cls and item.originalname in item.function.__code__.co_names:
        for base in item.cls.__mro__:
            marks = getattr(vars(base).get(item.originalname), "pytestmark", ())
            yield from (mark for mark in marks if mark.name == _NEEDS)
