"""Compares a failed test with its own past: what is new since its database was last ready, and what the test did.

Nothing here knows an operator's words. The resource while it was well is the measure.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence

from seatrial.diagnose.clues import goes_on
from seatrial.diagnose.logs import ERROR, INFO, WARNING, Entry, clip, fold, template_of
from seatrial.diagnose.passages import passages
from seatrial.diagnose.rules.members import REFUSED_LOGIN
from seatrial.diagnose.status import fields_of
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, Ref, clock_time, dig, labels_of, parse_time
from seatrial.model.snapshot import Snapshot
from seatrial.observe.record.playback import Recording

_READY_WAIT = re.compile(r"Wait for (\w+)/(\S+) to be ready")
_RESTLESS = 4
"""A field that has had this many values since is a counter or a position."""
_REFUSED_OBJECT = re.compile("permission denied to create|already exists")
_STARTING = 10
"""Seconds before it was ready in which a database may still have complained of its start."""
_FIELDS, _LINES, _DEEDS = 4, 3, 5

Versions = Sequence[tuple[str, Obj]]


def course_of(recording: Recording, snapshot: Snapshot, subject: Ref | None) -> list[str]:
    """At most 14 lines, about the recording's last marked moment, of which `snapshot` is."""
    steps = recording.steps()
    ready_at, database = _last_ready(steps, str(recording.header.get("namespace")), subject)
    versions = recording.versions(database, steps[-1]["time"]) if database else []
    lines = []
    if database and (new := [*_fields(versions, ready_at)[:_FIELDS], *_lines(recording, snapshot, ready_at)[:_LINES]]):
        lines += [f"New since {database} was last ready, at {_clock(ready_at)}", *(f"  {line}" for line in new)]
    if deeds := sorted([*_deeds(steps), *_edits(versions)], key=lambda deed: deed[0]):
        title = "What led up to it" + (f" (the last {_DEEDS} of {len(deeds)})" if deeds[_DEEDS:] else "")
        lines += [title, *(f"  {_clock(moment)}  {text}" for moment, text in deeds[-_DEEDS:])]
    return lines


def _clock(moment: str) -> str:
    return clock_time(parse_time(moment) or 0)


def _last_ready(steps: Sequence[Obj], namespace: str, subject: Ref | None) -> tuple[str, Ref | None]:
    """That of the subject, or else of any database. A recording without `ready` steps shows it by its waits."""
    started: dict[object, Obj] = {}
    databases = {subject.name: subject} if subject else {}
    waited: list[tuple[str, str]] = []
    for step in steps:
        if step.get("type") == "start":
            started[step.get("id")] = step
        elif step.get("type") == "finish":
            title = started.pop(step.get("id"), {}).get("title")
            if (wait := _READY_WAIT.fullmatch(str(title))) and not step.get("error"):
                databases[wait[2]] = Ref(wait[1], namespace, wait[2])
                waited += [] if any(it.get("kind") == "fault" for it in started.values()) else [(step["time"], wait[2])]
    marks = [(step["time"], str(step.get("database"))) for step in steps if step.get("type") == "ready"] or waited
    own = [mark for mark in marks if subject and mark[1] == subject.name]
    moment, name = (own or marks or [("", "")])[-1]
    return moment, databases.get(name)


def _fields(versions: Versions, ready_at: str) -> list[str]:
    """Those of the status that changed and stayed so. The fields of one condition or member share a line."""
    well = [obj for moment, obj in versions if moment <= ready_at][-1:]
    states = [fields_of(obj) for obj in [*well, *(obj for moment, obj in versions if moment > ready_at)]]
    changes: dict[str, list[str]] = {}
    for path in states[-1] | states[0] if well else ():
        values = [_shown(state.get(path)) for state in states]
        is_restless = len(set(values)) > _RESTLESS and any(map(str.isdigit, values[-1])) and " " not in values[-1]
        is_time = parse_time(states[-1].get(path) or states[0].get(path))
        if values[0] != values[-1] and not is_restless and not is_time and not path.endswith("observedGeneration"):
            item, bracket, field = path.rpartition("].")
            change = f"{values[-1]} (was {clip(values[0], 40)})"
            changes.setdefault(f"{item}]" if bracket else path, []).append(f"{field} {change}" if bracket else change)
    return [f"{path}: {', '.join(parts)}" for path, parts in changes.items()]


def _shown(value: object) -> str:
    return "unset" if value is None else " ".join((value if isinstance(value, str) else json.dumps(value)).split())


def _lines(recording: Recording, snapshot: Snapshot, ready_at: str) -> list[str]:
    """The kinds of log line that no container had then: warnings and errors, and whatever else is still repeated."""
    began = parse_time(ready_at) or 0
    before = [entry for lines in recording.logs(ready_at).values() for entry in passages(lines, began)]
    known = {template_of(entry.message) for entry in before}
    known_when_well = {template_of(entry.message) for entry in before if (entry.time or 0) >= began - _STARTING}
    tries = [step for step in recording.steps() if step.get("type") == "refused"]
    found: dict[str, tuple[tuple[bool, int, bool, float], str]] = {}
    for source, lines in snapshot.logs.items():
        pod = snapshot.get(Ref("Pod", source.namespace, source.pod))
        if not pod or HELPER_LABEL in labels_of(pod):
            continue
        log = passages((line for line in lines if (line.time or 0) > began), snapshot.now)
        log = [entry for entry in log if not _is_provoked(entry, tries)]
        for line in fold(log, INFO):
            kind, lasts = template_of(line.example), goes_on(line, log, snapshot.now)
            is_back = lasts and line.level >= ERROR and kind not in known_when_well
            if is_back or (kind not in known and (lasts or line.level >= WARNING)):
                rank = lasts and line.level >= WARNING, line.level, lasts, -(line.first or 0)
                text = f"{source.pod}/{source.container}, from {clock_time(line.first or 0)}: {line.quoted()}"
                found[kind] = max(found.get(kind, (rank, text)), (rank, text))
    return [text for _, text in sorted(found.values(), reverse=True)]


def _is_provoked(entry: Entry, tries: Sequence[Obj]) -> bool:
    """The database refused a login or an object while seatrial itself tried one that need not work."""
    spans = ((parse_time(step.get("since")) or 0, parse_time(step["time"]) or 0) for step in tries)
    is_refusal = tries and (REFUSED_LOGIN.search(entry.text) or _REFUSED_OBJECT.search(entry.text))
    return bool(is_refusal) and any(began - 1 <= (entry.time or 0) <= ended + 1 for began, ended in spans)


def _deeds(steps: Sequence[Obj]) -> Iterator[tuple[str, str]]:
    """Faults, the test's own steps and changes of primary. Waits and the harness's chores are none."""
    ends = {step.get("id"): step["time"] for step in steps if step.get("type") == "finish"}
    primaries: dict[object, str] = {}
    for step in steps:
        if step.get("type") == "primary" and (pod := step.get("pod")):
            if (former := primaries.get(step.get("database"), pod)) != pod:
                yield step["time"], f"{pod} took over from {former} as the primary"
            primaries[step.get("database")] = pod
        elif step.get("type") == "start" and step.get("kind") == "fault":
            end = f"until {_clock(ends[step.get('id')])}" if step.get("id") in ends else "still in effect"
            yield step["time"], f"{step.get('title')} ({end})"
        elif step.get("kind") == "step" and not dig(step, "details.healing") and not dig(step, "details.teardown"):
            yield step["time"], str(step.get("title"))


def _edits(versions: Versions) -> Iterator[tuple[str, str]]:
    """A patch is no step, but shows in the spec."""
    for (_, earlier), (moment, later) in itertools.pairwise(versions):
        if earlier.get("spec") != later.get("spec"):
            old, new = fields_of(earlier, "spec"), fields_of(later, "spec")
            changed = (path for path in new | old if old.get(path) != new.get(path))
            yield moment, ", ".join(f"{path} became {_shown(new.get(path))}" for path in changed)
