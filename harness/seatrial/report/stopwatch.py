"""Turns steps into spans of time, as they are announced or from recordings."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from seatrial.model.objects import parse_time
from seatrial.model.steps import Heading, Listener, Step
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording
from seatrial.report.time_spent import Item, Span, time_spent

TOOK_EFFECT = "It has taken effect"


class Stopwatch(Listener):
    def __init__(self) -> None:
        self._spans: dict[Step, Span] = {}

    def reset(self) -> None:
        self._spans = {}

    def between(self, began: float, ended: float) -> list[Item]:
        return time_spent(list(self._spans.values()), began, ended)

    def started(self, step: Step) -> None:
        self._spans[step] = Span(step.kind, step.title, step.began, details=step.details)

    def finished(self, step: Step, error: BaseException | None) -> None:
        if span := self._spans.get(step):
            span.ended = time.time()

    def noted(self, text: str, details: Mapping[str, object]) -> None:
        _note(list(self._spans.values()), text, time.time())

    def counted(self, step: Step, heading: Heading) -> None:
        self._spans[step] = Span(step.kind, step.title, step.began, time.time(), heading=heading)


def recorded_time(test: Path, *inner: Path) -> list[Item]:
    """Of a test's recording. `inner` are those that it made on the way, such as one for each crash point."""
    spans, began, ended = _read(test)
    return time_spent([*spans, *(span for folder in inner for span in _read(folder)[0])], began, ended)


def _read(folder: Path) -> tuple[list[Span], float, float]:
    """The spans, and when the recording began and ended."""
    recording = Recording(folder)
    spans: dict[int, Span] = {}
    began = now = parse_time(recording.header["began"]) or 0
    for record in filter(None, recording.records(files.STEPS)):
        now = parse_time(record["time"]) or now
        if record["type"] == "start":
            spans[record["id"]] = Span(record["kind"], record["title"], now, details=record["details"])
        elif record["type"] == "finish" and record["id"] in spans:
            spans[record["id"]].ended = now
        elif record["type"] == "note":
            _note(spans.values(), record["text"], now)
    for span in spans.values():  # a recording can be cut short
        span.ended = min(span.ended, now)
    return list(spans.values()), began, now


def _note(spans: Iterable[Span], text: str, now: float) -> None:
    if text.startswith(TOOK_EFFECT):
        for fault in [span for span in spans if span.kind == "fault"][-1:]:
            fault.took_effect = now
