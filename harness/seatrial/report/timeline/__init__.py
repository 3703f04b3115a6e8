"""One page that shows a recording on one time axis, with its events and logs. It loads nothing."""

import base64
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from seatrial.diagnose.screen import printable
from seatrial.model.objects import clock_time, dig, format_time
from seatrial.model.wording import counted
from seatrial.observe.record.files import EVENTS, HEADER, OBJECTS, STEPS
from seatrial.observe.record.segments import read_segments
from seatrial.report.log_excerpts import precise_time
from seatrial.report.story import Story, time_of
from seatrial.report.timeline.journal import journal_of
from seatrial.report.timeline.lanes import LEGEND, Bar, finding_bars, lanes_of

_ROOM_FOR_LOGS, _ROOM_IF_ALL_WENT_WELL = 5_000_000, 1_000_000
"""In characters. One Allure page holds the timelines of a whole run."""


def allure_additions() -> str:
    """What the head of Allure's page needs for the timelines in it to zoom."""
    return _render("in_allure.html.jinja")


def write_timeline(folder: Path, failure: str = "") -> Path:
    """`failure` is the headline of the test's."""
    own = Story(folder)
    stories = [own, *(Story(other) for other in own.other_folders() if (other / HEADER).is_file())]
    findings = [bar for story in stories for bar in finding_bars(story)]
    has_trouble = failure or findings or any(deed.error for deed in own.deeds)
    journal, left_out = journal_of(stories, _ROOM_FOR_LOGS if has_trouble else _ROOM_IF_ALL_WENT_WELL)
    warnings = (Bar(line.time, line.time, "event", line.text) for line in journal if line.look == "event")
    lanes = lanes_of(stories, warnings)
    starts = (bar.start for lane in lanes for row in lane.rows for bar in row.bars)
    began, ended = own.began, max(own.began + 1, own.ended, *starts)
    page = _render(
        "page.html.jinja",
        title=own.title,
        failure=failure,
        day=format_time(began)[:10],
        began=began,
        ended=ended,
        focus=min((bar.end for bar in findings if bar.look == "bad"), default=own.last_look()),
        counts=_counts(stories),
        omissions=list(_omissions(stories, left_out)),
        legend=LEGEND,
        writes=_writes(stories),
        findings=findings,
        lanes=lanes,
        journal=journal,
        clock=clock_time,
        precise=precise_time,
        inside=lambda moment: min(max(moment, began), ended),
    )
    path = folder / "timeline.html"
    path.write_text(printable(page), encoding="utf-8")
    return path


def _render(template: str, **content: object) -> str:
    """The script holds no data, and the policy lets a page run nothing else and load nothing."""
    script = (files(__package__) / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(template).render(script=script, policy=policy, **content)


def _writes(stories: Sequence[Story]) -> dict[str, dict[int, int]]:
    """By database and second. Each exam counts from the start again, so a later count replaces an earlier one."""
    totals: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for story in stories:
        latest = {
            (dig(note, "details.workload", ""), int(second)): count
            for note in story.of_type("note")
            for second, count in dig(note, "details.per_second", {}).items()
        }
        for (name, second), count in latest.items():
            totals[name][second] += count
    return totals


def _counts(stories: Sequence[Story]) -> list[str]:
    """The last of each database."""
    notes = sorted(itertools.chain.from_iterable(story.of_type("note") for story in stories), key=time_of)
    counted = (note for note in notes if dig(note, "details.per_second") is not None)
    last = {dig(note, "details.workload"): note["text"] for note in counted}
    return [f"In the last namespace, {text}" if stories[1:] else text for text in last.values()]


def _omissions(stories: Sequence[Story], log_lines: int) -> Iterator[str]:
    own = stories[0]
    if log_lines:
        yield f"{counted(log_lines, 'log line')} far from any failure or fault, which the recording has"
    if missing := len(own.other_folders()) - len(stories[1:]):
        yield f"{counted(missing, 'other namespace')}, whose recordings are not beside this one"
    if not own.of_type("end"):
        yield "the end, for the recording stops early"
    for name in (STEPS, OBJECTS, EVENTS):
        if any(None in read_segments(story.recording.folder / name) for story in stories):
            yield f"some of the {Path(name).stem}, which the recording's size limit has dropped"
