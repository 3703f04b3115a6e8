"""What was known about a cluster at one moment: the input of every diagnosis."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, namespace_of, parse_time, uid_of


class LogSource(NamedTuple):
    namespace: str
    pod: str
    container: str


class LogLine(NamedTuple):
    time: float | None
    """When the kubelet received it, where that is known."""
    text: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: float
    now_is_exact: bool = True
    """False for a dump that does not say when it was taken: `now` is then only the latest time in it."""
    objects: list[Obj] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    logs: dict[LogSource, list[LogLine]] = field(default_factory=dict)
    complete: frozenset[tuple[str, str]] = frozenset()
    """The (kind, namespace) pairs that were listed in full. Of any other, an absent object is unknown."""
    operator_namespace: str = ""
    api_error: str = ""
    api_down_since: float = 0.0
    faults: tuple[str, ...] = ()
    """Titles of the faults that the test had injected and not yet healed."""

    def all(self, kind: str, namespace: str | None = None) -> list[Obj]:
        return self._by_kind.get((kind, namespace), [])

    def get(self, ref: Ref) -> Obj | None:
        return self._by_ref.get(ref) or self._by_ref.get(ref._replace(namespace=""))

    def knows(self, kind: str, namespace: str = "") -> bool:
        return (kind, namespace) in self.complete

    def lacks(self, ref: Ref) -> bool:
        """True only if the object is known not to exist."""
        return self.knows(ref.kind, ref.namespace) and self.get(ref) is None

    def events_about(self, obj: Obj, *reasons: str) -> list[Event]:
        """Newest first, and never those of an earlier object of the same name."""
        uid = uid_of(obj)
        return [
            event
            for event in self._events_by_ref.get(Ref.of(obj), ())
            if (not reasons or event.reason in reasons) and (not uid or event.uid in ("", uid, event.about.name))
        ]

    def age(self, obj: Obj) -> float:
        return self.since(dig(obj, "metadata.creationTimestamp"))

    def since(self, timestamp: object) -> float:
        moment = parse_time(timestamp)
        return 0.0 if moment is None else max(self.now - moment, 0.0)

    def has_lasted(self, timestamp: object, seconds: float) -> bool:
        """A stuck cluster is silent, so where the time of a dump is unknown, what it shows counts as lasting."""
        return not self.now_is_exact or self.since(timestamp) >= seconds

    def is_older(self, obj: Obj, seconds: float) -> bool:
        return self.has_lasted(dig(obj, "metadata.creationTimestamp"), seconds)

    @functools.cached_property
    def _by_ref(self) -> dict[Ref, Obj]:
        return {Ref.of(obj): obj for obj in self.objects}

    @functools.cached_property
    def _by_kind(self) -> dict[tuple[str, str | None], list[Obj]]:
        index: dict[tuple[str, str | None], list[Obj]] = defaultdict(list)
        for obj in self.objects:
            index[obj["kind"], None].append(obj)
            index[obj["kind"], namespace_of(obj)].append(obj)
        return index

    @functools.cached_property
    def _events_by_ref(self) -> dict[Ref, list[Event]]:
        index = defaultdict(list)
        for event in sorted(self.events, key=lambda event: -event.last):
            index[event.about].append(event)
        return index
