"""Keeps a known flake running and reported without failing the job, and fails a skip that nobody expected."""

import datetime
import re
from collections.abc import Generator
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

from seatrial.host.documents import read_mapping, validate
from seatrial.host.stored import refuse_newer
from seatrial.model.errors import LostWrites, UsageError
from seatrial.plugin.options import settings_of

FORMAT_VERSION = 1


def _iso_date(value: object) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(value).strip().replace("/", "-")).date()
    except ValueError:
        raise ValueError(f"write the date as YYYY-MM-DD, not {value!r}") from None


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")
    test: _Text
    reason: _Text

    def matches(self, nodeid: str) -> bool:
        """The end of a test's id, with `*` as the only wildcard. Without parameters, it covers them all."""
        pattern = ".*".join(map(re.escape, self.test.split("*")))
        return bool(re.search(rf"(?:^|::|/){pattern}(?:\[.*\])?$", nodeid))


class _Flake(_Entry):
    expires: Annotated[datetime.date, BeforeValidator(_iso_date)]


class _Skip(_Entry):
    says: _Text | None = None
    """Part of the skip's message, so that what one provider lacks excuses no skip on another."""

    def expects(self, nodeid: str, message: str) -> bool:
        return self.matches(nodeid) and (self.says or "") in message


class _List(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1] = 1
    flaky: list[_Flake] | None = None
    skips: list[_Skip] | None = None


def _read(path: Path) -> _List:
    content = read_mapping(path)
    # Before the keys are checked, since a newer format's would be called misspelt.
    if isinstance(version := content.get("version"), int):
        refuse_newer(path, version, FORMAT_VERSION)
    return validate(_List, content, path)


class Quarantine:
    def __init__(self, config: pytest.Config) -> None:
        try:
            settings = settings_of(config)
            listed = _read(Path(settings.quarantine)) if settings.quarantine else _List()
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        today = datetime.datetime.now(datetime.UTC).date()
        self._flakes = [entry for entry in listed.flaky or () if entry.expires >= today]
        self._expired = [entry for entry in listed.flaky or () if entry.expires < today]
        self._skips = listed.skips or []
        self._is_strict = settings.strict_skips

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Outermost, so that Allure and the flake history still see the failure for what it is."""
        report = yield
        flake = next((entry for entry in self._flakes if entry.matches(item.nodeid)), None)
        lost_writes = call.excinfo and call.excinfo.errisinstance(LostWrites)
        if report.failed and flake and not lost_writes:
            report.outcome, report.wasxfail = "skipped", f"quarantined until {flake.expires}: {flake.reason}"
        elif report.skipped and self._is_strict and not hasattr(report, "wasxfail"):
            reason = str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""
            # "not run" follows a failure that has already turned the run red.
            if "not run:" not in reason and not any(entry.expects(item.nodeid, reason) for entry in self._skips):
                report.outcome = "failed"
                report.longrepr = f"Nobody expected this skip: list it under `skips` in the quarantine file. {reason}"
        return report

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for entry in self._expired:
            terminalreporter.line(
                f"The quarantine of {entry.test} ended on {entry.expires}: its failures count again.", yellow=True
            )
