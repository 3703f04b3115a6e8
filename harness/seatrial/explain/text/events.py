"""Events as `kubectl describe`, `kubectl get events` and `kubectl events` print them."""

import re
from collections.abc import Iterator, Sequence

from seatrial.explain.text.commands import CLUSTER_SCOPED, Command, kind_named
from seatrial.explain.text.values import AGE, NOT_SHOWN, ago, pod_named_in
from seatrial.model.events import WARNING_TYPES, Event
from seatrial.model.objects import Ref

_WHEN = rf"(?P<last>{AGE})(?: \(x(?P<count>\d{{1,9}}) over (?P<first>{AGE})\))?"
_WHAT = r"(?P<type>Normal|Warning|Info|Error)\s+(?P<reason>\S+(?: \S+){0,4}?)"
_DESCRIBED = re.compile(
    rf"\s*{_WHAT}\s+{_WHEN}(?:\s+(?P<source>[a-zA-Z][\w./-]*(?:,? [\w.-]+(?=  ))?))?(?:\s+(?P<message>.*))?$"
)
_LISTED = re.compile(
    rf"\s*(?:(?P<namespace>[a-z0-9-]+)\s+)?{_WHEN}\s+{_WHAT}\s+(?P<kind>[\w.-]+)/(?P<name>\S+)(?:\s+(?P<message>.*))?$"
)
_WIDE = re.compile(
    rf"(?:spec\.\S+  +)?(?:\S+(?:, \S+)?  +)?(?P<message>\S.*?)  +(?P<first>{AGE}) +(?P<count>\d{{1,9}}) +\S+$"
)
_HEADER = re.compile(r"\s*(?:(?:NAMESPACE\s+)?LAST SEEN\s+TYPE\s+REASON\s+OBJECT|Type\s+Reason\s+Age\s+From\s+Message)")
_FIELD = re.compile(r"spec\.\w+\{[^}]*\}: ")
_SOURCES = {"kubelet": "Pod", "scheduler": "Pod", "persistentvolume": "PersistentVolumeClaim"}
_SOURCES |= {"statefulset": "StatefulSet", "replicaset": "ReplicaSet", "job-controller": "Job"}


def is_header(line: str) -> bool:
    return bool(_HEADER.match(line))


def is_row(line: str) -> bool:
    return _row(line) is not None


def begins(line: str, following: Sequence[str]) -> bool:
    return is_header(line) or is_row(line) or (line.startswith("Events:") and any(map(is_header, following)))


def read_events(lines: Sequence[str], command: Command, about: Ref | None = None) -> Iterator[Event]:
    """Their times count back from 0, the moment at which the text was printed."""
    rows: list[dict[str, str]] = []
    for line in lines:
        if found := _row(line):
            row = found.groupdict("")
            if "kind" in row and (wide := _WIDE.match(row["message"][:2000].rstrip())):
                row |= wide.groupdict()
            rows.append(row)
        elif rows:
            rows[-1]["message"] += f"\n{line}"
    about = about or _subject(rows, command)
    oldest = max((age for row in rows for age in (row["first"], row["last"])), key=ago, default="")
    for position, row in enumerate(rows):
        ref = about
        if "kind" in row:
            kind = kind_named(row["kind"]).name
            ref = Ref(kind, "" if kind in CLUSTER_SCOPED else row["namespace"] or command.namespace, row["name"])
        # Ages are rounded. Of two events of one age, kubectl prints the later one last.
        last = -ago(row["last"].replace("<unknown>", oldest)).seconds - (len(rows) - position) * 1e-5
        yield Event(
            about=ref,
            uid="",
            field="",
            warning=row["type"] in WARNING_TYPES,
            reason=row["reason"],
            message=_FIELD.sub("", row["message"], count=1).strip(),
            repeats=int(row["count"] or 1),
            first=min(-ago(row["first"]).seconds, last),
            last=last,
        )


def _row(line: str) -> re.Match[str] | None:
    has_type = "Normal" in line or "Warning" in line or "Info  " in line or "Error  " in line
    return (_DESCRIBED.match(line) or _LISTED.match(line)) if has_type else None


def _subject(rows: list[dict[str, str]], command: Command) -> Ref:
    """People paste the end of a description alone."""
    if command.verb == "describe" and command.kind and command.name:
        return Ref(command.kind.name, command.namespace, command.name)
    for row in rows:
        if pod := pod_named_in(row["message"]):
            return pod
    sources = " ".join(row.get("source", "") for row in rows)
    return Ref(
        next((kind for word, kind in _SOURCES.items() if word in sources), "Resource"), command.namespace, NOT_SHOWN
    )
