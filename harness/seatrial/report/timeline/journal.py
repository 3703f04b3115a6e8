"""The lines under a timeline's chart: what the test did, the events and the logs, in one order of time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seatrial.model.events import Event
from seatrial.model.objects import dig
from seatrial.observe.record import files
from seatrial.observe.record.lines import shortened
from seatrial.report.log_excerpts import excerpts
from seatrial.report.story import Story, time_of

TEST, EVENTS = "test", "event"
_PER_LINE = 100
_LONGEST_MESSAGE = 2000


class Line(NamedTuple):
    time: float
    source: str
    text: str
    look: str = ""


def journal_of(stories: Sequence[Story], room: int) -> tuple[list[Line], int]:
    """The lines, and how many are left out of the logs, which get `room` characters."""
    entries, left_out = excerpts(stories, room, _PER_LINE)
    own = f"{stories[0].recording.header['namespace']}/"
    lines = [Line(e.time, e.source.removeprefix(own), e.text, "idle" if e.is_remark else "") for e in entries]
    events: dict[object, Line] = {}
    for story in stories:
        lines += _of_the_test(story, "" if story is stories[0] else f"{story.title}: ")
        events = dict(_events(story)) | events  # each recording has those of the nodes and the operator
    return sorted([*lines, *events.values()], key=lambda line: line.time), left_out


def _of_the_test(story: Story, prefix: str) -> Iterator[Line]:
    for deed in story.deeds:
        is_fault = deed.kind == "fault"
        yield Line(deed.start, TEST, f"{prefix}{'fault began: ' * is_fault}{deed.title}", "fault" if is_fault else "")
        if is_fault and deed.released < math.inf:
            yield Line(deed.released, TEST, f"{prefix}fault ended: {deed.title}", "fault")
        if deed.error:
            yield Line(deed.end, TEST, f"{prefix}{deed.title}: {deed.error}", "bad")
    for note in story.of_type("note"):
        look = {"failed": "bad", "allowed": "warn", "not checked": "warn"}.get(dig(note, "details.check"), "")
        if not dig(note, "details.fault_ended"):
            yield Line(time_of(note), TEST, prefix + shortened(note["text"], _LONGEST_MESSAGE), look)
    for step in story.of_type("primary"):
        text = f"{prefix}the primary of {step['database']} is {step['pod'] or 'nobody'}"
        yield Line(time_of(step), TEST, text, "primary")


def _events(story: Story) -> Iterator[tuple[object, Line]]:
    for record in filter(None, story.recording.records(files.EVENTS)):
        event = Event.of(record["object"])
        if not 0 < event.last < story.began - 1:
            text = f"{event.reason} {event.about}: {shortened(event.message, _LONGEST_MESSAGE)}"
            line = Line(time_of(record), EVENTS, "Warning " * event.warning + text, "event" if event.warning else "")
            yield event, line
