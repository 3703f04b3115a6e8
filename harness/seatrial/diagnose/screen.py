"""The text of a red test. It fits one screen, however long the wait was."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import age_of, clip, parse, template_of
from seatrial.model import kinds
from seatrial.model.errors import BrokenPromise, LostWrites
from seatrial.model.events import Event
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, Ref, clock_time, dig, labels_of, listed_conditions, name_of, namespace_of
from seatrial.model.pods import is_ready, node_of, restarts_of, state_of
from seatrial.model.snapshot import Snapshot
from seatrial.model.wording import counted

_WIDTH = 220
_RECENT = 120
"""Outside the test's namespace, an older warning is most likely another test's."""
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a cluster must not move the cursor or recolour the terminal."""
    return _CONTROL.sub("", text)


def first_screen(snapshot: Snapshot, findings: Sequence[Finding], namespace: str, course: Sequence[str] = ()) -> str:
    """At most 50 lines."""
    causes, room = list(finding_lines(findings, in_full=1, in_brief=3)), (14 - len(course)) // 3
    sections = [
        *([course, causes] if course_leads(findings) else [causes, course]),
        _section("Objects", _object_lines(snapshot, namespace), 5 + room),
        _section(
            "Events (Warning first, repeats folded)", event_lines(_relevant_events(snapshot, namespace)), 6 + room
        ),
        _section("Last log lines", _log_lines(snapshot, findings, namespace, 3 if room > 2 else 2), 9),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def course_leads(findings: Sequence[Finding]) -> bool:
    """What was seen to change goes before a cause that a rule has inferred, but not before a failed check."""
    top = findings[0] if findings else None
    return bool(top and top.depth != Depth.SYMPTOM and top.cause not in (LostWrites.cause, BrokenPromise.cause))


def finding_lines(findings: Sequence[Finding], *, in_full: int, in_brief: int) -> Iterator[str]:
    if not findings:
        yield "Cause unknown: nothing in the objects, events or logs explains it."
    for number, finding in enumerate(findings[: in_full + in_brief]):
        lead = "Also:" if number else "Cause unknown, but" if finding.depth == Depth.SYMPTOM else "Likely cause:"
        yield fit(f"{lead} {finding.summary}", 400)
        if number < in_full:
            if len(finding.chain) > 1:
                yield fit("  " + " > ".join(map(str, finding.chain)))
            yield from (fit(f"  {line}", 400) for line in finding.evidence[:5] if line)
            if finding.advice:
                yield fit(f"  try: {finding.advice}", 400)


def event_lines(events: Iterable[Event]) -> list[str]:
    folded: dict[object, Event] = {}
    for event in sorted(events, key=lambda event: event.last):
        key = event.about, event.reason, template_of(event.message)
        folded[key] = event._replace(repeats=event.repeats + (folded[key].repeats if key in folded else 0))
    return [
        f"{clock_time(event.last)}  {f'x{event.repeats}' if event.repeats > 1 else '':<4} "
        f"{'Warning' if event.warning else 'Normal '}  {event.reason}  {event.about}  {' '.join(event.message.split())}"
        for event in sorted(folded.values(), key=lambda event: (not event.warning, -event.last))
    ]


def fit(line: str, width: int = _WIDTH) -> str:
    return clip(printable(line).replace("\n", " "), width)


def _section(title: str, lines: Sequence[str], most: int) -> list[str]:
    shown = lines if len(lines) <= most else [*lines[: most - 1], f"... and {len(lines) - most + 1} more"]
    return [title, *(fit(f"  {line}") for line in shown)] if lines else []


def _is_quiet_helper(obj: Obj | None) -> bool:
    return bool(obj and HELPER_LABEL in labels_of(obj) and is_ready(obj))


def _relevant_events(snapshot: Snapshot, namespace: str) -> Iterator[Event]:
    for event in snapshot.events:
        is_own = event.about.namespace == namespace and not event.about.name.startswith("seatrial-")
        if is_own or (event.warning and (event.about.namespace == namespace or snapshot.now - event.last < _RECENT)):
            yield event


def _object_lines(snapshot: Snapshot, namespace: str) -> list[str]:
    custom = [obj for obj in snapshot.objects if namespace_of(obj) == namespace and obj["kind"] not in kinds.BUILT_IN]
    pods = [pod for pod in snapshot.all("Pod") if namespace_of(pod) == namespace or not is_ready(pod)]
    pods = sorted((pod for pod in pods if not _is_quiet_helper(pod)), key=lambda pod: (is_ready(pod), name_of(pod)))
    return [f"{Ref.of(obj)}  {_status_of(obj)}" for obj in custom[:3]] + [
        f"{Ref.of(pod)}  {state_of(pod)}  {counted(restarts_of(pod), 'restart')}  on {node_of(pod) or 'no node'}"
        for pod in pods
    ]


def _status_of(obj: Obj) -> str:
    conditions = listed_conditions(obj)
    main = [c for c in conditions if c.get("type") == "Ready"] or conditions[-1:]
    parts = [f"{c.get('type')}={c.get('status')} {c.get('message') or c.get('reason') or ''}" for c in main]
    usual = "  ".join(filter(None, [str(dig(obj, "status.phase", "")), *parts]))
    return usual or (json.dumps(obj["status"], ensure_ascii=False, default=str) if obj.get("status") else "no status")


def _log_lines(snapshot: Snapshot, findings: Sequence[Finding], namespace: str, each: int) -> list[str]:
    """Of the pod to blame, of those that are not ready, and of those that last spoke of this test's namespace."""
    blamed, found = {finding.object for finding in findings[:1]}, []
    for source, lines in snapshot.logs.items():
        pod = snapshot.get(ref := Ref("Pod", source.namespace, source.pod))
        if lines and pod and source.namespace in (namespace, snapshot.operator_namespace):
            own = lines if source.namespace == namespace else [line for line in lines if namespace in line.text]
            is_aside = not own or HELPER_LABEL in labels_of(pod)
            found.append(((ref not in blamed, is_aside, is_ready(pod), -((own or lines)[-1].time or 0)), source))
    return [
        f"{source.pod}/{source.container}{age_of(line.time, snapshot.now)}: {parse(line.text).message}"
        for _, source in sorted(found)[:3]
        for line in snapshot.logs[source][-each:]
    ]
