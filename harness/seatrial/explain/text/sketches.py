"""Joins what descriptions, table rows and events show of each object. None of them shows all of it."""

import enum
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from seatrial.explain.text.commands import CLUSTER_SCOPED, KINDS, Command
from seatrial.explain.text.documents import past_times
from seatrial.explain.text.outlined_pods import add_what_events_tell, pod_of_events
from seatrial.explain.text.values import Ago, pod_named_in
from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, format_time, parse_time
from seatrial.model.pods import is_ready, restarts_of

_PRECISE = 3 * 3600
"""kubectl gives an age below this to the minute or better."""
_NO_SUCH_CLASS = re.compile(r'storageclass\S* "([^"]+)" not found')


class Detail(enum.IntEnum):
    """How much of an object the input shows."""

    EVENTS = enum.auto()
    ROW = enum.auto()
    DESCRIPTION = enum.auto()


class _Output(NamedTuple):
    detail: Detail
    objects: list[Obj]
    events: list[Event]
    command: Command


class Sketches:
    def __init__(self) -> None:
        self.objects: dict[Ref, Obj] = {}
        self.details: dict[Ref, Detail] = {}
        self.events: list[Event] = []
        self.listed: set[tuple[str, str]] = set()
        self.namespace = "default"
        """The one that the input is mostly about."""
        self._outputs: list[_Output] = []
        self._ages: dict[Ref, float] = {}

    def add(self, detail: Detail, objects: list[Obj], events: list[Event], command: Command) -> None:
        self._outputs.append(_Output(detail, objects, events, command))

    def join(self, whole: Sequence[Ref]) -> None:
        """`whole` are the objects that the input also holds in full, and that need no sketch."""
        self._respell(whole)
        homes = self._homes(whole)
        events: dict[object, Event] = {}
        for output in sorted(self._outputs, key=lambda output: output.detail):
            refs = [*map(Ref.of, output.objects), *(event.about for event in output.events)]
            guess = next((homes[ref.kind, ref.name] for ref in refs if (ref.kind, ref.name) in homes), self.namespace)
            for obj in output.objects:
                obj["metadata"]["namespace"] = _placed(Ref.of(obj), guess).namespace
                self._merge(obj, output.detail)
            for event in output.events:
                about = _placed(event.about, guess)
                events[about, event.reason, event.message, event.repeats > 1] = event._replace(about=about)
            self.listed |= set(_listed_by(output, guess))
        self.events = list(events.values())
        fuller = [*whole, *(ref for ref, detail in self.details.items() if detail == Detail.DESCRIPTION)]
        # A table knows a custom kind only by the name that was typed, which may be a short one.
        custom = {(ref.namespace, ref.name) for ref in fuller if ref.kind not in KINDS}
        repeated = [r for r, d in self.details.items() if d == Detail.ROW and r.kind not in KINDS and r[1:] in custom]
        for ref in (*whole, *repeated):
            self.objects.pop(ref, None)
            self.details.pop(ref, None)

    def printed_at(self) -> float | None:
        """A time and an age of the same moment tell when the text was printed.

        A transcript can take minutes, and what counts is when the pods in trouble were described.
        """
        ages = self._ages | {event.about: -event.first for event in self.events if event.reason == "Scheduled"}
        found: dict[int, list[float]] = defaultdict(list)
        for ref, obj in self.objects.items():
            began = parse_time(dig(obj, "status.startTime" if ref.kind == "Pod" else "metadata.creationTimestamp"))
            if began and ages.get(ref, _PRECISE) < _PRECISE:
                rank = 0 if ref.kind != "Pod" else 1 if is_ready(obj) and not restarts_of(obj) else 2
                found[rank] += [began + ages[ref], *past_times(obj)]
        return max(found[max(found)]) if found else None

    def settle(self, now: float, others: Sequence[Event], known: Sequence[Ref], complete: set[tuple[str, str]]) -> None:
        """Turns ages into times, and lets events stand in for what is not shown."""
        self.events = [e._replace(first=max(now + e.first, 0), last=max(now + e.last, 0)) for e in self.events]
        about: dict[Ref, list[Event]] = defaultdict(list)
        for event in sorted([*self.events, *others], key=lambda event: event.last):
            about[event.about].append(event)
        present, listed = {*self.objects, *known}, complete | self.listed
        for ref, events in about.items():
            is_open = ref not in present and (ref.kind, ref.namespace) not in listed
            if is_open and (obj := _of_events(ref, events, now)):
                self.objects[ref], self.details[ref] = obj, Detail.EVENTS
        # Without its object, only a later event shows that a refusal is over.
        made = {e.about: e.last for events in about.values() for e in events if e.reason == "SuccessfulCreate"}
        self.events = [
            event
            for event in self.events
            if event.reason != "FailedCreate" or event.about in present or event.last > made.get(event.about, 0)
        ]
        for ref, obj in self.objects.items():
            if ref.kind == "Pod":
                add_what_events_tell(obj, about[ref][::-1])
                if started := obj["status"].get("startTime"):
                    obj["metadata"]["creationTimestamp"] = started
            if about[ref]:
                obj["metadata"].setdefault("creationTimestamp", Ago(now - min(event.first for event in about[ref])))
            obj["metadata"].setdefault("creationTimestamp", Ago(_PRECISE))  # its events have expired
            self.objects[ref] = _dated(obj, now)

    def _respell(self, whole: Sequence[Ref]) -> None:
        """A table of events gives a kind in lower case. The object itself tells `TidbCluster` or `postgresql`."""
        described = (obj for output in self._outputs if output.detail == Detail.DESCRIPTION for obj in output.objects)
        kinds = {ref.kind.lower(): ref.kind for ref in (*map(Ref.of, described), *whole)}
        for output in self._outputs:
            output.events[:] = [
                event._replace(about=event.about._replace(kind=kinds.get(event.about.kind.lower(), event.about.kind)))
                for event in output.events
            ]

    def _homes(self, whole: Sequence[Ref]) -> dict[tuple[str, str], str]:
        """A table names no namespace, so it is taken to be that of the same objects elsewhere."""
        refs = [*whole, *(Ref.of(obj) for output in self._outputs for obj in output.objects)]
        for event in (event for output in self._outputs for event in output.events):
            named = pod_named_in(event.message)
            refs.append(event.about._replace(namespace=named.namespace) if named else event.about)
        refs = [ref for ref in refs if ref.namespace and ref.kind not in CLUSTER_SCOPED]
        self.namespace = statistics.mode(ref.namespace for ref in refs) if refs else self.namespace
        return {(ref.kind, ref.name): ref.namespace for ref in refs}

    def _merge(self, obj: Obj, detail: Detail) -> None:
        """The fuller or later one counts, and takes from the other what it lacks."""
        ref = Ref.of(obj)
        if isinstance(age := obj["metadata"].get("creationTimestamp"), Ago):
            self._ages[ref] = age.seconds
        if self.details.get(ref, detail) < detail:
            for part in ("metadata", "status"):
                if isinstance(obj.get(part), dict) and (part == "metadata" or ref.kind != "Pod"):
                    obj[part] = self.objects[ref].get(part, {}) | obj[part]
        self.objects[ref], self.details[ref] = obj, detail


def _placed(ref: Ref, guess: str) -> Ref:
    return ref._replace(namespace="" if ref.kind in CLUSTER_SCOPED else ref.namespace or guess)


def _listed_by(output: _Output, guess: str) -> Iterator[tuple[str, str]]:
    command = output.command
    asked = [kind.name for kind in command.kinds] if command.lists_all else []
    if not output.objects and not output.events:  # "No resources found"
        yield from ((kind, _placed(Ref(kind, command.namespace, ""), guess).namespace) for kind in asked)
    for ref in map(Ref.of, output.objects):
        if ref.kind in asked:
            yield ref.kind, ref.namespace


def _of_events(ref: Ref, events: Sequence[Event], now: float) -> Obj | None:
    if ref.kind == "Pod":
        return pod_of_events(ref, events, now)
    if ref.kind == "PersistentVolumeClaim" and (found := _NO_SUCH_CLASS.search(events[-1].message)):
        identity = {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name, "namespace": ref.namespace}}
        return identity | {"spec": {"storageClassName": found[1]}, "status": {"phase": "Pending"}}
    return None


def _dated(value: Any, now: float) -> Any:
    if isinstance(value, dict):
        return {key: _dated(item, now) for key, item in value.items()}
    if isinstance(value, list):
        return [_dated(item, now) for item in value]
    return format_time(max(now - value.seconds, 0)) if isinstance(value, Ago) else value
