"""A snapshot of a live namespace, read once."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, UsageError
from seatrial.model.events import Event
from seatrial.model.objects import Kind, Obj, dig, name_of, namespace_of
from seatrial.model.pods import statuses_of
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from seatrial.record.logs import TAIL_LINES, parse_line
from seatrial.record.recorder import CLUSTER_KINDS


def read_live(kube: Kube, namespaces: Sequence[str]) -> Snapshot:
    """Every kind that the cluster serves. One that may not be listed stays unknown."""
    kube = kube.once(20)
    served = [kind for kind in kube.served_kinds() if kind.group != "events.k8s.io"]
    objects: list[Obj] = []
    for namespace in namespaces:
        with contextlib.suppress(ApiError):
            if not (found := kube.get(kinds.NAMESPACE, "", namespace)):
                raise UsageError(f"The cluster has no namespace {namespace!r}.")
            objects.append(found)
    wanted = [(kind, namespace) for kind in served if kube.resource(kind).namespaced for namespace in namespaces]
    wanted += [(kind, "") for kind in CLUSTER_KINDS]

    def listed(where: tuple[Kind, str]) -> list[Obj] | None:
        with contextlib.suppress(ApiError):
            return kube.list(*where)
        return None

    with ThreadPoolExecutor(8) as pool:
        lists = dict(zip(wanted, pool.map(listed, wanted), strict=True))
        objects += [obj for items in lists.values() for obj in items or ()]
        containers = [(pod, status) for pod in objects if Kind.of(pod) == kinds.POD for status in statuses_of(pod)]
        logs = dict(pool.map(lambda container: _log(kube, *container), containers))
    return Snapshot(
        now=time.time(),
        objects=[obj for obj in objects if obj["kind"] != "Event"],
        events=[Event.of(obj) for obj in objects if obj["kind"] == "Event"],
        logs=logs,
        complete=frozenset((kind.name, namespace) for (kind, namespace), items in lists.items() if items is not None),
    )


def _log(kube: Kube, pod: Obj, status: Obj) -> tuple[LogSource, list[LogLine]]:
    path = f"{kube.path(kinds.POD, namespace_of(pod), name_of(pod))}/log"
    params = {"container": status["name"], "timestamps": "true", "tailLines": str(TAIL_LINES)}
    has_two_runs = dig(status, "lastState.terminated") and not dig(status, "state.waiting")
    lines: list[LogLine] = []
    for previous in ["true", "false"] if has_two_runs else ["false"]:
        with contextlib.suppress(ApiError):
            text = kube.request("GET", path, params=params | {"previous": previous}).decode(errors="replace")
            lines += [parse_line(line) for line in text.split("\n") if line[:1].isdigit()]
    return LogSource(namespace_of(pod), name_of(pod), status["name"]), lines
