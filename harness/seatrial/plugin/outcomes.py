"""Turns what a test did into its report: the failure's text, the checks of a pass, and Allure's attachments."""

import contextlib
import os
import warnings
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pytest

from seatrial.diagnose.diagnosis import role_of
from seatrial.diagnose.findings import Depth
from seatrial.diagnose.screen import finding_lines, printable
from seatrial.host import tools
from seatrial.model.errors import BrokenPromise, Inconclusive, InfrastructureError, Refused, SeatrialError
from seatrial.model.known_bugs import KnownBugs
from seatrial.model.outcome import Outcome, wrongs_in
from seatrial.model.steps import Listener
from seatrial.observe.record.redaction import Redactor
from seatrial.observe.wait.evidence import Evidence, evidence_of
from seatrial.plugin.accepted import note_known_bugs
from seatrial.plugin.options import command_to_repeat
from seatrial.plugin.verdicts import Line, condensed, ending_of, summary_lines, tally
from seatrial.report.allure import AllureReport
from seatrial.report.blame import with_blame
from seatrial.report.timeline import write_timeline
from seatrial.session.sandbox import DEPARTURES, Sandbox

_PROOF = "seatrial"
_MOST_LINES = 54
_MOST_NAMESPACES = 5


class _Failure(NamedTuple):
    headline: str
    evidence: Evidence | None = None
    whose: str = ""
    """Follows the names of its attachments, if it is from another namespace than the test's."""


class Outcomes(Listener):
    def __init__(self, config: pytest.Config) -> None:
        self.redactor = Redactor()
        """Knows the secrets of the current test. All that leaves the process passes it."""
        self.allure = AllureReport(config.getoption("allure_report_dir", None), self.redactor)
        self.environment: dict[str, str] = {}
        self._config = config
        self._sandbox: Sandbox | None = None
        self._is_ours = False
        self._failures: dict[Path, _Failure] = {}
        """By the recording that shows each."""
        self._endings: dict[str, list[Line]] = {}
        """By test, since those of several workers come mixed."""
        self._proofs: list[Line] = []
        self._summary: list[tuple[str, dict[str, bool]]] = []

    def begin(self, sandbox: Sandbox) -> None:
        self._sandbox, self._proofs, self._failures, self._is_ours = sandbox, [], {}, True

    def pytest_runtest_logstart(self) -> None:
        self._is_ours = False

    def noted(self, text: str, details: Mapping[str, object]) -> None:
        if details.get("summary"):
            status, lines = details.get("check"), details.get("lines")
            said = self.redactor.text("; ".join(lines)) if isinstance(lines, list) else text
            self._proofs.append(Line(str(status or ""), said, "workload" in details))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Innermost, so that every other plugin sees the report only after it has been redacted."""
        report = yield
        sandbox = self._sandbox
        error = call.excinfo.value if call.excinfo and report.failed else None
        if error and (sandbox or isinstance(error, SeatrialError)):
            self._explain(item, report, error)
        if sandbox:
            report.sections = [(title, self.redactor.text(text)) for title, text in report.sections]
            # A collector's failure must never hide the test's.
            with contextlib.suppress(Exception):
                self._conclude(item, report, sandbox)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        text = str(warning_message.message)
        if self._is_ours and (safe := self.redactor.text(text)) != text:
            warning_message.message = safe

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """First, since the terminal, JUnit XML and pytest-xdist all take the report from here."""
        if self._is_ours:
            _redact(report, self.redactor)
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and report.failed and (gist := getattr(report, "seatrial_gist", None)):
            terminal.write_line("")  # the full screen comes at the end of the run, which may be an hour away
            terminal.write_line(printable("\n  ".join([f"{report.nodeid} has failed:", *gist])), red=True)
        if report.when == "setup":
            self._endings.pop(report.nodeid, None)  # of an attempt before this one
        if ending := ending_of(report):
            self._endings.setdefault(report.nodeid, []).append(ending)
        if report.when == "teardown":
            self.environment |= getattr(report, "seatrial_environment", {})
            endings = self._endings.pop(report.nodeid, [])
            if lines := [Line(*line) for line in getattr(report, "seatrial_summary", ())]:
                self._summary += summary_lines(report.nodeid.rpartition(".py::")[2], [*endings, *lines])

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._summary:
            terminalreporter.section("seatrial")
            for name, text in self.environment.items():
                if name.endswith(DEPARTURES):
                    terminalreporter.line(printable(f"{name}: {text}"), yellow=True)
            for line, markup in self._summary:
                terminalreporter.line(printable(line), **markup)

    def pytest_unconfigure(self) -> None:
        self.allure.close()

    def _explain(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
        known = self._known_bugs(item, report, error)
        error = Outcome.of(error).error or error
        sandbox, evidence, redactor = self._sandbox, evidence_of(error), self.redactor
        elsewhere = sandbox.failures_behind(error)[:_MOST_NAMESPACES] if sandbox else []
        explained = evidence is not None or any(failure is not error for failure, _ in elsewhere)
        evidence = elsewhere[0][1] if elsewhere else evidence
        if sandbox:
            sandbox.failed = True
            sandbox.failed_on_infrastructure |= _is_infrastructure(error)
            if not evidence and sandbox.access and report.when == "call":
                evidence = sandbox.access.evidence.collect(sandbox.subject)
        own = isinstance(error, SeatrialError)
        lines = printable(redactor.text(str(error) if own else report.longreprtext)).splitlines()
        if evidence and not explained and own:
            lines += ["", *_screen_under(error, evidence).splitlines()]
        elif evidence and not explained and evidence.findings:
            lines += ["", *finding_lines(evidence.findings, in_full=1, in_brief=2)]
        if evidence and evidence.course and evidence.course[0] not in lines:
            lines += ["", *evidence.course]
        # A search has cut each of its findings short already, and each ends in its replay.
        if isinstance(error, SeatrialError) and not error.recordings and len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = ["  ..."]
        again = redactor.text(f"Again: {command_to_repeat(item, report.start)}") if sandbox else ""
        programs = tools.whereabouts("\n".join(lines))
        footer = list(filter(None, [*known, *programs, *self._places(item, error, evidence), again]))
        text = "\n".join([*lines, "", *footer] if footer else lines)
        headline = lines[0] if own else redactor.text(f"{type(error).__name__}: {error}".partition("\n")[0])
        shown = pytest.ExceptionInfo.from_exception(_raised(text)).getrepr(style="value", chain=False)
        if shown.reprcrash:
            shown.reprcrash.path, shown.reprcrash.message = str(item.path), headline
        report.longrepr = shown
        report.__dict__["seatrial_gist"] = [headline, *(redactor.text(line) for line in _suspects(error, evidence))]
        self.allure.failed(text, *_signature(error, evidence), again)
        for earlier, found in elsewhere:
            failure = _Failure(redactor.text(Outcome.of(earlier).headline), found, f" ({found.folder.name})")
            self._failures.setdefault(found.folder, failure)
            self.allure.attach_evidence(found, earlier, failure.whose)
        if evidence and not elsewhere:
            self._failures.setdefault(evidence.folder, _Failure(headline, evidence))
            self.allure.attach_evidence(evidence, error)
        elif not evidence and sandbox and sandbox.recorder and not self._failures:
            self._failures[sandbox.recorder.folder] = _Failure(headline)

    def _known_bugs(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> list[str]:
        profile = self._sandbox.profile if self._sandbox else None
        if not profile or not profile.known_bugs:
            return []
        known, wrongs = KnownBugs(profile.known_bugs, item.nodeid), wrongs_in(error)
        remarks = [printable(self.redactor.text(remark)) for remark in known.remarks(wrongs)]
        note_known_bugs(report, remarks, is_accepted=known.accept(wrongs), is_damage=Outcome.of(error).is_damage)
        if known.accept(wrongs):
            self.allure.tag("known bug")
        return remarks

    def _places(self, item: pytest.Item, error: BaseException, evidence: Evidence | None) -> Iterator[str]:
        if isinstance(error, SeatrialError) and (place := _place_in_test(item, error)):
            yield f"At {self._short(place[0])}:{place[1]}"
        if evidence:
            yield f"Everything: {self._short(evidence.folder)}/"

    def _conclude(self, item: pytest.Item, report: pytest.TestReport, sandbox: Sandbox) -> None:
        if report.when == "call" and report.passed and sandbox.recorder:
            sandbox.recorder.mark(sandbox.recorder.snapshot(), sandbox.subject)
        if report.when != "teardown":
            return
        self._sandbox = None
        lines = condensed(self._proofs)
        count = tally(self._proofs, lines)
        lines += [Line("", f"its namespace is kept: {command}") for command in sandbox.kept]
        summary = [*lines, count] if any(line.status for line in lines) else lines
        report.__dict__["seatrial_summary"] = [(status, self.redactor.text(text)) for status, text, _ in summary]
        report.user_properties += [(_PROOF, str(line)) for line in summary]
        report.__dict__["seatrial_environment"] = sandbox.environment()
        operator = type(sandbox.profile).__name__ if sandbox.profile else ""
        self.allure.concluded(operator, getattr(item, "originalname", item.name), list(map(str, [count, *lines])))
        if not self._failures and sandbox.recorder and sandbox.disruptive:
            self._failures[sandbox.recorder.folder] = _Failure("")
        for folder, (headline, evidence, whose) in self._failures.items():
            if evidence:
                self.allure.attach_logs(evidence, whose)
            self.allure.attach_timeline(write_timeline(folder, headline), whose)

    def _short(self, path: Path) -> str:
        relative = os.path.relpath(path, self._config.invocation_params.dir)
        return str(path) if relative.startswith("..") else relative


def _redact(report: pytest.TestReport, redactor: Redactor) -> None:
    """What a skip, an expected failure or another plugin has put into the report."""
    if isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], redactor.text(report.longrepr[2]))
    elif report.longrepr and not report.failed:
        report.longrepr = redactor.text(report.longreprtext)
    elif isinstance(report.longrepr, str):
        report.longrepr = redactor.text(report.longrepr)
    if hasattr(report, "wasxfail"):
        report.wasxfail = redactor.text(report.wasxfail)
    report.user_properties = [
        (key, value if (safe := redactor.text(str(value))) == str(value) else safe)
        for key, value in report.user_properties
    ]


def _is_infrastructure(error: BaseException) -> bool:
    return isinstance(error, InfrastructureError) and not isinstance(error, Refused)


def _suspects(error: BaseException, evidence: Evidence | None) -> list[str]:
    """The diagnosis in one line, if it names a cause. A search knows better: its own guessed logins alarm a rule."""
    if isinstance(error, SeatrialError) and error.recordings:
        return []
    top = evidence.findings[0] if evidence and evidence.findings else None
    is_cause = top and top.depth != Depth.SYMPTOM and not Outcome.of(error).is_damage
    return list(finding_lines([top], in_full=0, in_brief=1)) if top and is_cause else []


def _screen_under(error: BaseException, evidence: Evidence) -> str:
    """The headline of an inconclusive test is its cause, so a mere symptom must not call that unknown."""
    if Outcome.of(error).is_damage or isinstance(error, BrokenPromise):
        return with_blame(error, evidence.screen)
    top = evidence.findings[0] if evidence.findings else None
    has_cause = top and not (isinstance(error, Inconclusive) and top.depth == Depth.SYMPTOM)
    return evidence.screen if has_cause else evidence.screen.partition("\n\n")[2]


def _raised(text: str) -> BaseException:
    try:
        raise AssertionError(text)
    except AssertionError as error:
        return error


def _place_in_test(item: pytest.Item, error: BaseException) -> tuple[Path, int] | None:
    """The deepest line of the test's own file, or of the shipped scenario."""
    place, frame = None, error.__traceback__
    while frame:
        path = Path(frame.tb_frame.f_code.co_filename)
        if path == item.path or path.parent.match("seatrial/scenarios"):
            place = path, frame.tb_lineno
        frame = frame.tb_next
    return place


def _signature(error: BaseException, evidence: Evidence | None) -> tuple[str, str, bool]:
    """The cause's id, the role of its object, and whether the infrastructure is to blame."""
    top = evidence.findings[0] if evidence and evidence.findings else None
    if not isinstance(error, SeatrialError):
        return "", "", False
    if top and top.cause == error.cause:
        return top.cause, role_of(top), top.infrastructure
    return error.cause, error.role, _is_infrastructure(error)
