"""A snapshot of a live namespace, read once."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, UsageError
from seatrial.model.events import Event
from seatrial.model.objects import Kind, Obj, dig, name_of, namespace_of
from seatrial.model.pods import statuses_of
from seatrial.model.settings import Settings
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from seatrial.model.steps import Steps
from seatrial.model.wording import counted
from seatrial.observe.record.lines import TAIL_LINES, parse_line
from seatrial.observe.record.recorder import CLUSTER_KINDS
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.existing import ExistingProvider
from seatrial.provision.providers.records import ClusterRecord


def connect(kubeconfig: str, context: str) -> Kube:
    if kubeconfig or context:
        config = ExistingProvider.configure(Settings(kubeconfig=kubeconfig, context=context), {}, Path())
        return Kube(Path(config["kubeconfig"]), config["context"])
    kept = [record for record in ClusterRecord.all() if record.stays]
    if len(kept) == 1:
        return Kube(provider_for(kept[0], Steps()).kubeconfig)
    if os.environ.get("KUBECONFIG") and not kept:  # only read, and the user has pointed at it
        return Kube(Path(os.environ["KUBECONFIG"].split(os.pathsep)[0]))
    raise UsageError("Say which cluster to read: pass --kubeconfig or --context.")


def read_live(kube: Kube, namespaces: Sequence[str]) -> tuple[Snapshot, list[str]]:
    """Every kind that the cluster serves, and what could not be read. That stays unknown."""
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

    refusals: dict[tuple[str, str], ApiError] = {}

    def listed(where: tuple[Kind, str]) -> list[Obj] | None:
        try:
            return kube.list(*where)
        except ApiError as error:
            refusals[where[0].name, where[1]] = error
            return None

    def log(container: tuple[Obj, Obj]) -> tuple[LogSource, list[LogLine]]:
        return _log(kube, *container, lambda error: refusals.setdefault(("logs", namespace_of(container[0])), error))

    with ThreadPoolExecutor(8) as pool:
        lists = dict(zip(wanted, pool.map(listed, wanted), strict=True))
        objects += [obj for items in lists.values() for obj in items or ()]
        containers = [(pod, status) for pod in objects if Kind.of(pod) == kinds.POD for status in statuses_of(pod)]
        logs = dict(pool.map(log, containers))
    if all(items is None for (_, namespace), items in lists.items() if namespace):
        reason = refusals.get(("Pod", namespaces[0]), "no kind is served")
        raise UsageError(f"Nothing can be listed in {', '.join(namespaces)}: {reason}. Use an account that may.")
    snapshot = Snapshot(
        now=time.time(),
        objects=[obj for obj in objects if obj["kind"] != "Event"],
        events=[Event.of(obj) for obj in objects if obj["kind"] == "Event"],
        logs=logs,
        complete=frozenset((kind.name, namespace) for (kind, namespace), items in lists.items() if items is not None),
    )
    return snapshot, _unread(refusals)


def _unread(refusals: dict[tuple[str, str], ApiError]) -> list[str]:
    groups = defaultdict(list)
    # The kinds that the rules need most come first.
    for (kind, namespace), error in sorted(
        refusals.items(), key=lambda item: (item[0][0] not in kinds.BUILT_IN, item[0])
    ):
        groups[namespace, "forbidden" if error.status in (401, 403) else "the request failed"].append(kind)
    return [
        ", ".join(names[:12])
        + (f" and {counted(len(names) - 12, 'more kind')}" if names[12:] else "")
        + f" in {namespace or 'the cluster'} ({reason})"
        for (namespace, reason), names in groups.items()
    ]


def _log(
    kube: Kube, pod: Obj, status: Obj, on_refusal: Callable[[ApiError], object]
) -> tuple[LogSource, list[LogLine]]:
    path = f"{kube.path(kinds.POD, namespace_of(pod), name_of(pod))}/log"
    params = {"container": status["name"], "timestamps": "true", "tailLines": str(TAIL_LINES)}
    has_two_runs = dig(status, "lastState.terminated") and not dig(status, "state.waiting")
    lines: list[LogLine] = []
    for previous in ["true", "false"] if has_two_runs else ["false"]:
        try:
            text = kube.request("GET", path, params=params | {"previous": previous}).decode(errors="replace")
            lines += [parse_line(line) for line in text.split("\n") if line[:1].isdigit()]
        except ApiError as error:
            if error.status not in (400, 404):  # it has not started, or has just gone
                on_refusal(error)
    return LogSource(namespace_of(pod), name_of(pod), status["name"]), lines
