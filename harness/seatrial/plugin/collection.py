"""What is decided about the tests before any cluster is made."""

import warnings
from collections import Counter
from collections.abc import Generator
from typing import NamedTuple

import pytest

from seatrial.model.errors import UsageError
from seatrial.model.wording import counted
from seatrial.plugin.mistakes import Profiles
from seatrial.profile.declarations import CAPABILITIES, extends
from seatrial.profile.profile import Profile
from seatrial.profile.support import supports
from seatrial.profile.unused_names import likely_mistakes, place_of
from seatrial.scenarios.base import Scenarios
from seatrial.scenarios.operations import WithOperations


class _Lack(NamedTuple):
    capability: str
    reason: str
    is_chosen: bool
    """The profile does not extend its class, so even strict skips expect this one."""


_LACK = pytest.StashKey[_Lack]()


def skip_the_unsupported(profiles: Profiles) -> None:
    for item, profile in profiles.items():
        names = [name for mark in item.iter_markers("seatrial_needs") for name in mark.args]
        try:
            lacks = [_lack(profile, name) for name in names] if profile else []
        except UsageError:
            raise
        except Exception:  # the profile's own code broke: that test then fails alone, with the traceback
            continue
        if lack := max(filter(None, lacks), key=lambda lack: lack.is_chosen, default=None):
            item.stash[_LACK] = lack
            item.add_marker(pytest.mark.skip(reason=lack.reason))


def is_skipped_by_choice(item: pytest.Item) -> bool:
    return _LACK in item.stash and item.stash[_LACK].is_chosen


def _lack(profile: Profile, name: str) -> _Lack | None:
    verdict, base = supports(profile, name), CAPABILITIES[name].base
    return None if verdict else _Lack(name, verdict.seen, bool(base and not extends(type(profile), base)))


class Lacking:
    """Lists, once for the run, the capabilities for want of which tests were skipped."""

    def __init__(self) -> None:
        self._skipped = Counter[tuple[str, str]]()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.skipped and (lack := item.stash.get(_LACK, None)):
            vars(report)["seatrial_lack"] = [lack.capability, lack.reason]  # which pytest-xdist carries along
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lack := getattr(report, "seatrial_lack", None):
            self._skipped[tuple(lack)] += 1

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for (name, reason), count in sorted(self._skipped.items()):
            terminalreporter.line(f"not checked: {name} ({counted(count, 'test')}): {reason}", yellow=True)


def warn_of_likely_mistakes(config: pytest.Config, profiles: Profiles) -> None:
    """Only warnings: a suite may hold such a name on purpose, or for another subclass."""
    mistakes = {mistake for profile in set(profiles.values()) if profile for mistake in likely_mistakes(profile)}
    for cls in {item.cls for item in profiles if isinstance(item, pytest.Function) and item.cls}:
        if issubclass(cls, Scenarios) and getattr(cls, "operations", None) and not issubclass(cls, WithOperations):
            text = f"{cls.__name__}.operations is not used: only the crash points run them. Subclass Lifecycle."
            mistakes.add((place_of(None, cls), text))
    for (file, line), text in sorted(mistakes):
        try:
            warnings.warn_explicit(text, pytest.PytestCollectionWarning, file, line)
        except pytest.PytestCollectionWarning as warning:  # under `-W error`, it would end a run that works
            message = warnings.WarningMessage(warning, type(warning), file, line)
            recorded = {"warning_message": message, "when": "collect", "nodeid": "", "location": None}
            config.hook.pytest_warning_recorded.call_historic(kwargs=recorded)
