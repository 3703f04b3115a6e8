"""Events in one form, whichever API version or component they came from."""

from typing import NamedTuple

from seatrial.model.objects import Obj, Ref, dig, namespace_of, parse_time

WARNING_TYPES = ("Warning", "Error")
"""The core API takes any type, and some operators write Error and Info."""


class Event(NamedTuple):
    about: Ref
    uid: str
    """The UID of the object that the event is about. It tells a pod from an earlier one with the same name."""
    field: str
    warning: bool
    reason: str
    message: str
    repeats: int
    first: float
    last: float

    @property
    def pause(self) -> float:
        """The mean time between two repeats."""
        return (self.last - self.first) / max(self.repeats - 1, 1)

    @classmethod
    def of(cls, obj: Obj) -> "Event":
        about = obj.get("involvedObject") or obj.get("regarding") or {}
        began = _first_time(
            obj, "firstTimestamp", "deprecatedFirstTimestamp", "eventTime", "metadata.creationTimestamp"
        )
        last = _first_time(obj, "series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp") or began
        kind = str(about.get("kind", ""))
        namespace = about.get("namespace") or ("" if kind in ("Node", "PersistentVolume") else namespace_of(obj))
        return cls(
            about=Ref(kind, str(namespace), str(about.get("name", ""))),
            uid=str(about.get("uid", "")),
            field=str(about.get("fieldPath", "")),
            warning=obj.get("type") in WARNING_TYPES,
            reason=str(obj.get("reason") or ""),
            message=str(obj.get("message") or obj.get("note") or "").strip(),
            repeats=int(dig(obj, "series.count") or obj.get("count") or obj.get("deprecatedCount") or 1),
            first=began or last,
            last=last,
        )


def _first_time(obj: Obj, *paths: str) -> float:
    return next((moment for path in paths if (value := dig(obj, path)) and (moment := parse_time(value))), 0.0)
