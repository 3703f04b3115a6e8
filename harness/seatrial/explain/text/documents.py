"""The objects in `-o yaml` and `-o json` output, and which kinds it lists in full."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from seatrial.explain.text.commands import KINDS, kind_named
from seatrial.explain.text.values import NOT_SHOWN
from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, namespace_of, parse_time

# An everyday dump lists these in full. Of other kinds it may hold only a few that somebody picked.
_LISTED_BY_CLUSTER_INFO = ("Pod", "Service", "Deployment", "ReplicaSet", "DaemonSet")
_PAST = (
    "lastTransitionTime",
    "lastHeartbeatTime",
    "state.running.startedAt",
    "state.terminated.finishedAt",
    "lastState.terminated.finishedAt",
)


class Documents:
    def __init__(self) -> None:
        self.objects: dict[tuple[str, Ref], Obj] = {}
        self.events: dict[Ref, Event] = {}
        self.complete: set[tuple[str, str]] = set()

    def add(self, document: Any, folder: str, *, is_narrowed: bool, depth: int = 0) -> Iterator[bool]:
        """For each object or empty list in it True, and for anything else False."""
        kind = str(dig(document, "kind", ""))
        if depth > 5 or not isinstance(document, dict | list):
            yield False
        elif isinstance(document, list):
            for item in document:
                yield from self.add(item, folder, is_narrowed=is_narrowed, depth=depth + 1)
        elif "items" not in document or not (kind.endswith("List") or not kind):
            yield self._add_object(document)
        else:
            item_kind = kind.removesuffix("List")
            for item in _listed(document["items"]):
                if item_kind and isinstance(item, dict):
                    item.setdefault("kind", item_kind)
                    item.setdefault("apiVersion", document.get("apiVersion", ""))
                added = list(self.add(item, folder, is_narrowed=is_narrowed, depth=depth + 1))
                if added == [True] and isinstance(item, dict) and "items" not in item and not is_narrowed:
                    self.complete.add((item["kind"], namespace_of(item)))
                yield from added
            if item_kind in _LISTED_BY_CLUSTER_INFO and folder:
                self.complete.add((item_kind, folder))
            if not document["items"]:
                yield True

    def _add_object(self, obj: Obj) -> bool:
        kind, name = obj.get("kind"), dig(obj, "metadata.name")
        # A custom kind is any DNS label, in either case.
        spelling = "[A-Za-z][A-Za-z0-9-]*" if "." in str(obj.get("apiVersion")) else "[A-Z][A-Za-z0-9]*"
        if not (isinstance(kind, str) and re.fullmatch(spelling, kind) and isinstance(name, str)):
            return False
        obj["apiVersion"] = str(obj.get("apiVersion", ""))
        if isinstance(namespace := dig(obj, "metadata.namespace"), int):  # unquoted by hand, as `no` or `0`
            obj["metadata"]["namespace"] = str(namespace).lower()
        if obj["kind"] == "Event":
            with contextlib.suppress(ValueError, TypeError, AttributeError, OverflowError):
                self.events[Ref.of(obj)] = Event.of(obj)
        else:
            obj["metadata"].pop("managedFields", None)
            if obj["kind"] == "Pod" and dig(obj, "status.containerStatuses") and isinstance(obj.get("spec"), dict):
                obj["spec"].setdefault("nodeName", NOT_SHOWN)  # a kubelet has seen it, so somebody cut the line
            self.objects[obj["apiVersion"].rpartition("/")[0], Ref.of(obj)] = obj
        return True


def supply_kinds(documents: list[Any], path: str) -> None:
    """troubleshoot.sh leaves out the kind of some objects, and then only their place tells it."""
    place = re.search(r"(?:^|/)cluster-resources/([a-z-]+)", path)
    word = place[1].replace("-", "") if place else ""
    kind = kind_named(word.removesuffix("s") if word in ("pvcs", "pvs") else word)
    for document in documents if kind in KINDS.values() else ():
        for item in _listed(dig(document, "items") or document):
            if isinstance(item, dict) and "kind" not in item:
                item |= {"apiVersion": kind.api_version, "kind": kind.name}


def past_times(obj: Obj) -> Iterator[float]:
    """Only from fields that are known to lie in the past."""
    found = [dig(obj, "metadata.creationTimestamp")]
    for part in ("conditions", "containerStatuses", "initContainerStatuses"):
        found += [dig(entry, path) for entry in _listed(dig(obj, f"status.{part}")) for path in _PAST]
    return (moment for value in found if value and (moment := parse_time(value)))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
