"""Turns steps into spans of time, as they are announced."""

import time
from collections.abc import Mapping

from seatrial.model.steps import Heading, Listener, Step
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
        if text.startswith(TOOK_EFFECT):
            for fault in [span for span in list(self._spans.values()) if span.kind == "fault"][-1:]:
                fault.took_effect = time.time()

    def counted(self, step: Step, heading: Heading) -> None:
        self._spans[step] = Span(step.kind, step.title, step.began, time.time(), heading=heading)
