"""What was known about a cluster at one moment: the input of every diagnosis."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, TypeVarTuple

from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, namespace_of, parse_time, uid_of

Result = TypeVar("Result")
Keys = TypeVarTuple("Keys")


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
    """The objects, events and logs of a cluster at one moment. A diagnosis rule gets one, and reads nothing else.

    It may be incomplete, as when it comes from a dump. Use `lacks` to ask whether an object really does not exist.

    Example::

        def lacks_licence(snapshot):
            for db in snapshot.all("AcmeDB"):
                if snapshot.lacks(Ref("Secret", db["metadata"]["namespace"], "licence")):
                    yield Finding(cause="acme.unlicensed", object=Ref.of(db), summary="it has no licence")
    """

    now: float
    now_is_exact: bool = True
    """False for a dump that does not say when it was taken: `now` is then only the latest time in it."""
    objects: list[Obj] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    logs: dict[LogSource, list[LogLine]] = field(default_factory=dict)
    complete: frozenset[tuple[str, str]] = frozenset()
    """The (kind, namespace) pairs that were listed in full. For any other pair, objects may be missing."""
    operator_namespace: str = ""
    api_error: str = ""
    api_down_since: float = 0.0
    faults: tuple[str, ...] = ()
    """Titles of the faults that the test had injected and not yet healed."""

    def all(self, kind: str, namespace: str | None = None) -> list[Obj]:
        """The objects of a kind, such as `Pod`, in one namespace or in all."""
        return self._by_kind.get((kind, namespace), [])

    def get(self, ref: Ref) -> Obj | None:
        """The object, or None if the snapshot does not have it."""
        return self._by_ref.get(ref) or self._by_ref.get(ref._replace(namespace=""))

    def knows(self, kind: str, namespace: str = "") -> bool:
        """Whether the snapshot has every object of this kind in the namespace."""
        return (kind, namespace) in self.complete

    def lacks(self, ref: Ref) -> bool:
        """True only if the object is known not to exist."""
        return self.knows(ref.kind, ref.namespace) and self.get(ref) is None

    def events_about(self, obj: Obj, *reasons: str) -> list[Event]:
        """The object's events, newest first. Those of an earlier object with the same name are left out."""
        uid = uid_of(obj)
        return [
            event
            for event in self._events_by_ref.get(Ref.of(obj), ())
            if (not reasons or event.reason in reasons) and (not uid or event.uid in ("", uid, event.about.name))
        ]

    def age(self, obj: Obj) -> float:
        """Seconds since the object was created."""
        return self.since(dig(obj, "metadata.creationTimestamp"))

    def since(self, timestamp: object) -> float:
        moment = parse_time(timestamp)
        return 0.0 if moment is None else max(self.now - moment, 0.0)

    def has_lasted(self, timestamp: object, seconds: float) -> bool:
        """Always true for a dump of unknown time: a stuck cluster stops changing, so the dump may be much later."""
        return not self.now_is_exact or self.since(timestamp) >= seconds

    def is_older(self, obj: Obj, seconds: float) -> bool:
        """Whether the object has existed for this long. Always true for a dump that does not say when it was taken."""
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


def per_snapshot(work: Callable[[Snapshot, *Keys], Result]) -> Callable[[Snapshot, *Keys], Result]:
    """Like `functools.cache`, but the results go away with their snapshot, and an argument may be an object.

    Callers must not change a result.
    """

    @functools.wraps(work)
    def cached(snapshot: Snapshot, *keys: *Keys) -> Result:
        results: dict[object, tuple[Result, object]] = vars(snapshot).setdefault("_derived", {})
        known_as = work, *(id(key) if isinstance(key, dict) else key for key in keys)
        if known_as not in results:
            results[known_as] = work(snapshot, *keys), keys  # while an object is held, no other gets its id
        return results[known_as][0]

    return cached
