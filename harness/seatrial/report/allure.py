"""Everything that goes into Allure's results."""

import hashlib
import importlib.metadata
import json
import platform
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import allure
import allure_commons
import pytest
import yaml
from allure_commons.model2 import Attachment, Label, Parameter, StatusDetails, TestStepResult

from seatrial.diagnose.logs import clip
from seatrial.diagnose.screen import event_lines, finding_lines, printable
from seatrial.model.errors import Unsupported
from seatrial.model.objects import Ref
from seatrial.model.steps import Listener, Step
from seatrial.model.wording import counted
from seatrial.observe.record.redaction import Redactor
from seatrial.observe.wait.evidence import Evidence
from seatrial.report import categories, log_excerpts
from seatrial.report.blame import with_blame
from seatrial.report.executor import describe_executor, variant
from seatrial.report.story import Story

ATTACHMENT_LIMIT = 256_000
_MOST_NOTES, _MOST_OBJECTS = 30, 100
_FAILED, _NOT_CHECKED = re.compile(r"(It has )?failed: "), "not checked: "


class AllureReport(Listener):
    """Does nothing unless pytest was given --alluredir."""

    def __init__(self, results: str | None, redactor: Redactor) -> None:
        self._results = Path(results).resolve() if results else None
        self._steps: dict[Step, str] = {}
        self._notes = 0
        self._ran: tuple[float, float] | None = None
        self._failure: tuple[str, bool, str] | None = None
        self._labels: dict[str, str] = {}
        self._redactor = redactor
        self._failed_attempts: dict[str, Any] = {}
        if self._results:
            allure_commons.plugin_manager.register(self)

    def close(self) -> None:
        if allure_commons.plugin_manager.is_registered(self):
            allure_commons.plugin_manager.unregister(self)

    def started(self, step: Step) -> None:
        self._steps[step], self._notes = str(uuid.uuid4()), 0
        parameters = {name: str(value) for name, value in step.details.items()}
        allure_commons.plugin_manager.hook.start_step(uuid=self._steps[step], title=step.title, params=parameters)

    def finished(self, step: Step, error: BaseException | None) -> None:
        if isinstance(error, Unsupported):
            error = pytest.skip.Exception(str(error))
        allure_commons.plugin_manager.hook.stop_step(
            uuid=self._steps.pop(step), exc_type=type(error) if error else None, exc_val=error, exc_tb=None
        )

    def noted(self, text: str, details: Mapping[str, object]) -> None:
        self._notes += 1
        if self._notes > _MOST_NOTES and not details and not _FAILED.match(text):
            if self._notes > _MOST_NOTES + 1:
                return
            text = "... the recording has this step's further notes"
        with allure_commons._allure.StepContext(clip(printable(text), 300), {}):  # noqa: SLF001  (it has no public name)
            pass

    def failed(self, message: str, cause: str, role: str, infrastructure: bool, again: str = "") -> None:
        """Without a cause the error is not ours, so Allure's own message stays, and `again` follows it."""
        if self._failure is None:  # a failed teardown does not replace the test's own failure
            whole = f"{message}\n\n{categories.cause_line(cause, role)}" if cause else ""
            self._failure = whole, infrastructure, again
            self._labels |= {"cause": cause} if cause else {}

    def tag(self, name: str) -> None:
        allure.dynamic.tag(name)

    def attach_evidence(self, evidence: Evidence, error: BaseException, whose: str = "") -> None:
        """`whose` names another namespace than the test's, and follows the name of each attachment."""
        first = [("Failure", self._redactor.text(str(error)))] if whose else []
        for name, text in (*first, *_attachments(evidence, error)) if self._results else ():
            allure.attach(_bounded(text), name + whose, allure.attachment_type.TEXT)

    def attach_logs(self, evidence: Evidence, whose: str = "") -> None:
        """From the recording, which must be closed: a snapshot has only each log's end."""
        if self._results:
            blamed = {f"{ref.namespace}/{ref.name}" for found in evidence.findings for ref in found.chain}
            text = log_excerpts.as_text(Story(evidence.folder), ATTACHMENT_LIMIT, blamed)
            allure.attach(_bounded(text), f"Logs{whose}", allure.attachment_type.TEXT)

    def attach_timeline(self, page: Path, whose: str = "") -> None:
        allure.attach.file(page, f"Timeline{whose}", allure.attachment_type.HTML)

    def concluded(self, operator: str, scenario: str, checks: Sequence[str]) -> None:
        story = scenario.removeprefix("test_").replace("_", " ")
        self._labels |= {"story": story, "scenario": story} | (
            {"feature": operator, "operator": operator} if operator else {}
        )
        if any(line.startswith(_NOT_CHECKED) for line in checks):
            self.tag("not all checked")
        allure.attach(_bounded(self._redactor.text("\n".join(checks))), "Checks", allure.attachment_type.TEXT)

    def timed(self, lines: Sequence[str], began: float, ended: float) -> None:
        """These times become the test's duration. Allure's own clock stops before the closing exam."""
        self._ran = began, ended
        allure.attach(_bounded("\n".join(lines)), "Where the time went", allure.attachment_type.TEXT)

    def describe_run(self, run_id: str, environment: Mapping[str, str]) -> None:
        if not self._results:
            return
        executor, commit = describe_executor(run_id)
        facts = {**environment, "Python": platform.python_version(), "commit": commit}
        facts["seatrial"] = importlib.metadata.version("pytest-seatrial")
        properties = "".join(f"{key}={value}\n" for key, value in sorted(facts.items()) if value)
        self._results.mkdir(parents=True, exist_ok=True)
        (self._results / "environment.properties").write_text(properties, encoding="utf-8")
        (self._results / "executor.json").write_text(json.dumps(executor, indent=1))
        (self._results / "categories.json").write_text(json.dumps(categories.for_allure_2(), indent=1))

    @allure_commons.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
    def report_result(self, result: Any) -> None:
        """The last word on a result, just before it is written."""
        if self._failure and result.statusDetails and result.status in ("failed", "broken"):
            message, infrastructure, again = self._failure
            if message:
                result.statusDetails.message, result.statusDetails.trace = message, None
                _shorten_repeats(result.steps, message)
            elif again:
                result.statusDetails.message = f"{result.statusDetails.message}\n\n{again}"
            result.status = "broken" if infrastructure else result.status
        present = {label.name for label in result.labels}
        result.labels += [Label(name, value) for name, value in self._labels.items() if name not in present]
        if name := variant():
            # Allure 3 tells tests apart by their parameters, Allure 2 by this id, and a reader by the name.
            result.parameters.append(Parameter("variant", name))
            result.historyId = hashlib.sha256(f"{result.historyId} {name}".encode()).hexdigest()[:32]
            result.name += f" ({', '.join(filter(None, [self._labels.get('operator'), name]))})"
        if self._ran:
            result.start, result.stop = (round(moment * 1000) for moment in self._ran)
        self._failure, self._labels, self._ran = None, {}, None
        self._mark_flaky(result)
        self.report_container(result)

    @allure_commons.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
    def report_container(self, container: Any) -> None:
        if afters := getattr(container, "afters", None):  # pytest's own finalizers would show as "unknown"
            container.afters = [after for after in afters if after.status or not after.name.endswith("::<lambda>")]
        details = getattr(container, "statusDetails", None)
        for field in ("message", "trace"):
            if text := getattr(details, field, None):
                setattr(details, field, self._redactor.text(text))
        if container.name:
            container.name = self._redactor.text(container.name)
        for parameter in getattr(container, "parameters", None) or ():
            parameter.value = self._redactor.text(str(parameter.value))
        for part in ("steps", "befores", "afters"):
            for child in getattr(container, part, None) or ():
                self.report_container(child)
        if isinstance(container, TestStepResult) and container.status == "passed":
            container.status = _status_of(container)

    def _mark_flaky(self, result: Any) -> None:
        """Allure shows only the last attempt, and does not count a pass on rerun as flaky."""
        if result.status in ("failed", "broken"):
            self._failed_attempts[result.historyId] = result
        elif result.status == "passed" and (earlier := self._failed_attempts.pop(result.historyId, None)):
            reason = earlier.statusDetails.message if earlier.statusDetails else ""
            result.statusDetails = StatusDetails(flaky=True, message=f"Passed on a rerun. Before that: {reason}")
            result.labels.append(Label("tag", "flaky"))
            # Allure 3 shows no message on a passed test.
            title = clip(f"The attempt before has failed: {reason}".partition("\n")[0], 300)
            result.steps.insert(0, TestStepResult(title, earlier.status, start=earlier.start, stop=earlier.stop))
            for attached in earlier.attachments:
                copy = f"{uuid.uuid4()}-attachment{Path(attached.source).suffix}"
                allure_commons.plugin_manager.hook.report_attached_file(
                    source=self._results / attached.source, file_name=copy
                )
                result.attachments.append(Attachment(f"Failed attempt: {attached.name}", copy, attached.type))


def _status_of(step: Any) -> str:
    """Of a step that raised nothing. A green tick must not stand beside a failed check, nor fold one away."""
    if _holds_a_failed_check(step):
        return "failed"
    return "skipped" if step.name.startswith(_NOT_CHECKED) else "passed"


def _holds_a_failed_check(step: Any) -> bool:
    return bool(_FAILED.match(step.name)) or any(map(_holds_a_failed_check, step.steps))


def _shorten_repeats(steps: Sequence[Any], message: str) -> None:
    """Each step around the failure would show the whole first screen once more."""
    for step in steps:
        first_line = (getattr(step.statusDetails, "message", None) or "").partition("\n")[0]
        if first_line.endswith(message.partition("\n")[0]):
            step.statusDetails.message = first_line
        _shorten_repeats(step.steps, message)


def _attachments(evidence: Evidence, error: BaseException) -> Iterator[tuple[str, str]]:
    snapshot = evidence.snapshot
    yield "Diagnosis", with_blame(error, "\n".join(finding_lines(evidence.findings, in_full=20, in_brief=0)))
    yield "Events", "\n".join(event_lines(snapshot.events)) or "No events."
    blamed = {ref for finding in evidence.findings for ref in finding.chain}
    own = [obj for obj in snapshot.objects if Ref.of(obj) in blamed or Ref.of(obj).namespace == evidence.namespace]
    own.sort(key=lambda obj: (Ref.of(obj) not in blamed, obj["kind"] == "ConfigMap"))
    rest = f"# The recording has {counted(len(own) - _MOST_OBJECTS, 'more object')}.\n" if own[_MOST_OBJECTS:] else ""
    yield "Objects", rest + yaml.safe_dump_all(own[:_MOST_OBJECTS], sort_keys=False)


def _bounded(text: str) -> str:
    text = printable(text)
    return text if len(text) <= ATTACHMENT_LIMIT else f"{text[:ATTACHMENT_LIMIT]}\n... the recording has the rest."
