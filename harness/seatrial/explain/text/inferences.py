"""What follows from several sketches together, and what must not be concluded from them."""

import re
from collections.abc import Iterator, Mapping

from seatrial.diagnose.lookups import candidates, having
from seatrial.explain.text.commands import is_built_in
from seatrial.explain.text.log_owners import workload_keys
from seatrial.explain.text.sketches import Detail
from seatrial.model.objects import Obj, Ref, dig, has_labels, labels_of, name_of, namespace_of
from seatrial.model.pods import is_ready, node_of
from seatrial.model.snapshot import Snapshot, per_snapshot

_WORKLOADS = ("Deployment", "StatefulSet")


def complete_kinds(
    snapshot: Snapshot, details: Mapping[Ref, Detail], listed: set[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Rules compare the labels of pods and nodes, so a list of those counts only if it shows them."""
    complete = listed | set(_counted(snapshot, details))
    for ref, detail in details.items():
        is_compared = ref.kind == "Node" or (ref.kind == "Pod" and "labels" not in dig(snapshot.get(ref), "metadata"))
        if is_compared and detail < Detail.DESCRIPTION:
            complete.discard((ref.kind, ref.namespace))
    return complete


def _counted(snapshot: Snapshot, details: Mapping[Ref, Detail]) -> Iterator[tuple[str, str]]:
    """Objects described one by one are all there if their number is what their owners or the scheduler count."""
    for namespace in {ref.namespace for ref in details if ref.kind in _WORKLOADS}:
        sketched = (obj for kind in _WORKLOADS for obj in snapshot.all(kind, namespace) if Ref.of(obj) in details)
        workloads = [obj for obj in sketched if is_built_in(obj) and "status" in obj]
        if workloads and all(len(_pods_of(snapshot, obj)) >= obj["status"]["replicas"] for obj in workloads):
            yield "Pod", namespace
    everywhere = f"0/{len(snapshot.all('Node'))} nodes are available"
    if any(everywhere in event.message for event in snapshot.events):
        yield "Node", ""


def _pods_of(snapshot: Snapshot, workload: Obj) -> list[Obj]:
    own = re.compile(rf"{re.escape(name_of(workload))}-(?:\d+|\w+-\w{{5}})")
    return [
        pod
        for pod in having(snapshot, "Pod", namespace_of(workload), workload_keys, name_of(workload))
        if own.fullmatch(name_of(pod))
    ]


def infer(snapshot: Snapshot, details: Mapping[Ref, Detail]) -> None:
    for obj in filter(is_built_in, snapshot.objects):
        detail = details.get(Ref.of(obj))
        if detail and obj["kind"] == "Service" and "spec" in obj:
            _service(snapshot, obj, details)
        elif detail == Detail.DESCRIPTION and obj["kind"] == "Pod" and not node_of(obj):
            if scheduler := _scheduler_that_is_down(snapshot):
                obj["spec"]["schedulerName"] = scheduler
        elif detail == Detail.DESCRIPTION and obj["kind"] == "StatefulSet" and "spec" in obj:
            _revision(snapshot, obj, details)


def _service(snapshot: Snapshot, service: Obj, details: Mapping[Ref, Detail]) -> None:
    spec, addresses = service["spec"], service.pop("status", {}).get("endpoints")
    pods = candidates(snapshot, "Pod", namespace_of(service), spec["selector"])
    selected = [pod for pod in pods if isinstance(labels_of(pod), dict) and has_labels(pod, spec["selector"])]
    # The setting is not printed, but shows in the endpoints.
    spec["publishNotReadyAddresses"] = addresses is None or (bool(addresses) and not any(map(is_ready, selected)))
    if any(details.get(Ref.of(pod), Detail.DESCRIPTION) < Detail.DESCRIPTION for pod in selected):
        spec["ports"] = [port | {"targetPort": None} for port in spec["ports"]]  # a row shows no ports to compare
    if not selected and (addresses or _hides_labels(snapshot, namespace_of(service))):
        spec["selector"] = {}  # it may well select pods whose labels are not shown


@per_snapshot
def _hides_labels(snapshot: Snapshot, namespace: str) -> bool:
    return any("labels" not in pod["metadata"] for pod in snapshot.all("Pod", namespace))


@per_snapshot
def _scheduler_that_is_down(snapshot: Snapshot) -> str:
    """A pod's scheduler is not printed. If the input shows one that is down, a pod without an answer waits for it."""
    down = (name_of(other) for other in snapshot.all("Pod") if node_of(other) and not is_ready(other))
    found = next(filter(None, (re.match(r"(?!kube-scheduler).*scheduler", name) for name in down)), None)
    return found[0] if found else ""


def _revision(snapshot: Snapshot, stateful_set: Obj, details: Mapping[Ref, Detail]) -> None:
    """The wanted revision is not printed. It is that of the youngest pod with the template's images."""
    pods = [pod for pod in _pods_of(snapshot, stateful_set) if details.get(Ref.of(pod)) == Detail.DESCRIPTION]
    wanted = _images(stateful_set["spec"]["template"])
    current = [pod for pod in pods if wanted.items() <= _images(pod).items()]
    if pods:
        youngest = min(current, key=snapshot.age, default=None)
        revision = labels_of(youngest).get("controller-revision-hash") if youngest else "a newer one"
        stateful_set["status"]["updateRevision"] = revision


def _images(pod: Obj) -> dict[str, str]:
    """Without registry and digest, which an admission webhook may have changed."""
    return {c["name"]: c["image"].partition("@")[0].rpartition("/")[2] for c in dig(pod, "spec.containers", [])}
