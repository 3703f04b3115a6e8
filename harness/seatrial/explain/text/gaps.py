"""What the input does not show, where that may hide the cause, and the command that would show it."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from seatrial.diagnose.findings import Finding
from seatrial.diagnose.lookups import having, pods_labelled
from seatrial.explain.text.commands import KINDS, is_built_in
from seatrial.explain.text.log_owners import workload_keys
from seatrial.explain.text.sketches import Detail
from seatrial.explain.text.values import NOT_SHOWN
from seatrial.model.objects import Obj, Ref, dig, is_terminating, is_true, name_of, owner_refs
from seatrial.model.pods import claims_of, is_ready, node_of, statuses_of
from seatrial.model.snapshot import LogSource, Snapshot, per_snapshot

_MOST = 5


class Gap(NamedTuple):
    about: Ref
    what: str
    command: str


def gaps_of(snapshot: Snapshot, details: Mapping[Ref, Detail], findings: Sequence[Finding]) -> list[Gap]:
    """Those closest to the first finding come first."""
    found = [gap for ref, detail in details.items() for gap in _of_object(snapshot, ref, detail, details)]
    found += _of_warnings(snapshot)
    if findings:
        found += _of_finding(snapshot, findings[0], details)
    elif details:
        found += _of_everything(snapshot, details)
    elif snapshot.events and not snapshot.objects:
        ref = snapshot.events[-1].about
        found.append(Gap(ref, "the pods themselves", _kubectl(ref, "describe", "pods")))
    chain = findings[0].chain if findings else ()
    if findings:  # the old restarts of some other pod are beside the point
        found = [
            gap
            for gap in found
            if gap.about in chain or not (gap.about.kind == "Pod" and is_ready(snapshot.get(gap.about) or {}))
        ]
    found.sort(key=lambda gap: gap.about not in chain)
    distinct: dict[str, Gap] = {}
    for gap in found:
        distinct.setdefault(re.sub(r"\d+", "0", gap.command), gap)  # one member stands for the others
    return list(distinct.values())[:_MOST]


def _kubectl(ref: Ref, *words: str) -> str:
    typed = [word if word != NOT_SHOWN else "NAME" for word in words if word]
    return shlex.join(["kubectl", *typed, *(["-n", ref.namespace] if ref.namespace not in ("", "default") else [])])


def _in_full(ref: Ref, what: str) -> Gap:
    return Gap(ref, what, _kubectl(ref, "get", ref.kind.lower(), ref.name, "-o", "yaml"))


def _described(ref: Ref) -> Gap:
    return Gap(ref, f"the details of {ref}", _kubectl(ref, "describe", ref.kind.lower(), ref.name))


def _of_object(snapshot: Snapshot, ref: Ref, detail: Detail, details: Mapping[Ref, Detail]) -> Iterator[Gap]:
    obj = snapshot.get(ref) or {}
    if is_terminating(obj):
        yield _in_full(ref, f"the finalizers of {ref}")
    elif ref.kind == "Pod":
        yield from _of_pod(snapshot, obj, detail, details)
    elif ref.kind == "PersistentVolumeClaim" and dig(obj, "status.phase") != "Bound":
        if detail < Detail.DESCRIPTION:
            yield _described(ref)
        yield Gap(
            ref, f"what {ref} asks for, and the volumes", _kubectl(ref, "get", "pvc,pv,storageclass", "-o", "yaml")
        )
    elif ref.kind in ("StatefulSet", "ReplicaSet", "Deployment") and detail < Detail.DESCRIPTION:
        if dig(obj, "status.readyReplicas", 0) < dig(obj, "spec.replicas", 0):
            yield _described(ref)
    elif ref.kind == "Node" and detail < Detail.DESCRIPTION and not is_true(obj, "Ready"):
        yield _described(ref)
    elif ref.kind == "Service" and dig(obj, "spec.selector") and not snapshot.knows("Pod", ref.namespace):
        if not pods_labelled(snapshot, ref.namespace, obj["spec"]["selector"]):
            yield Gap(ref, f"the pods that {ref} should select", _kubectl(ref, "get", "pods", "--show-labels"))
    elif ref.kind not in KINDS and detail < Detail.DESCRIPTION:
        yield _in_full(ref, f"the status of {ref}")


def _of_pod(snapshot: Snapshot, pod: Obj, detail: Detail, details: Mapping[Ref, Detail]) -> Iterator[Gap]:
    ref = Ref.of(pod)
    if dig(pod, "status.phase") == "Succeeded" or (
        is_ready(pod) and not any(s["restartCount"] for s in statuses_of(pod))
    ):
        return
    if detail < Detail.DESCRIPTION:
        yield _described(ref)
    for status in statuses_of(pod):
        has_died = bool(dig(status, "lastState.terminated") or (status["restartCount"] and detail < Detail.DESCRIPTION))
        has_run = has_died or dig(status, "state.running") or dig(status, "state.terminated.exitCode")
        if has_run and (has_died or not status["ready"]) and LogSource(*ref[1:], status["name"]) not in snapshot.logs:
            container = ("-c", status["name"]) if status["name"] else ()
            previous = "--previous" if has_died and status["restartCount"] else ""
            yield Gap(ref, f"the log of {ref}", _kubectl(ref, "logs", ref.name, *container, previous))
    if not node_of(pod) and detail == Detail.DESCRIPTION:
        claims = [Ref("PersistentVolumeClaim", ref.namespace, name) for name in claims_of(pod)]
        for claim in claims:
            if not snapshot.get(claim) and not snapshot.lacks(claim):
                yield _described(claim)._replace(about=ref)
        if not all(dig(snapshot.get(claim), "status.phase", "Bound") == "Bound" for claim in claims):
            return  # the claim's own gap tells more
        yield _in_full(ref, f"the affinity and the scheduler of {ref}")
        if not snapshot.knows("Node"):
            yield Gap(ref, "the nodes' labels, taints and sizes", "kubectl describe nodes")
    for parent in owner_refs(pod):
        if (
            parent.kind == "StatefulSet"
            and not is_ready(pod)
            and parent in details
            and _may_be_old(snapshot, pod, parent)
        ):
            yield _in_full(parent, f"the generation and the revisions of {parent}")._replace(about=ref)


def _may_be_old(snapshot: Snapshot, pod: Obj, parent: Ref) -> bool:
    def compared(spec: Obj) -> list[object]:
        parts = ("command", "args", "resources", "livenessProbe", "readinessProbe", "startupProbe")
        return [spec.get("nodeSelector"), *(c.get(part) for c in spec.get("containers", []) for part in parts)]

    if _has_several_revisions(snapshot, parent):
        return True
    owner = snapshot.get(parent)
    template = dig(owner, "spec.template.spec", {}) if owner and is_built_in(owner) else {}
    return compared(pod["spec"]) != compared(template)


@per_snapshot
def _has_several_revisions(snapshot: Snapshot, owner: Ref) -> bool:
    named = having(snapshot, "Pod", owner.namespace, workload_keys, owner.name)
    pods = (pod for pod in named if name_of(pod).rpartition("-")[0] == owner.name)
    return len({str(dig(pod, "metadata.labels.controller-revision-hash")) for pod in pods}) > 1


def _of_finding(snapshot: Snapshot, finding: Finding, details: Mapping[Ref, Detail]) -> Iterator[Gap]:
    """A pod in YAML lacks nothing but its log."""
    ref = finding.object
    has_log = any(source[:2] == ref[1:] for source in snapshot.logs)
    if finding.cause == "container.crash" and ref.kind == "Pod" and ref not in details and not has_log:
        yield Gap(ref, f"the log of {ref}", _kubectl(ref, "logs", ref.name, "--all-containers", "--previous"))


def _of_warnings(snapshot: Snapshot) -> Iterator[Gap]:
    """An object of which the input holds only warnings."""
    for ref in dict.fromkeys(event.about for event in snapshot.events if event.warning):
        if not snapshot.get(ref) and not snapshot.knows("Pod", ref.namespace) and ref.namespace:
            yield _described(ref)


def _of_everything(snapshot: Snapshot, details: Mapping[Ref, Detail]) -> Iterator[Gap]:
    ref = next((ref for ref in details if ref.namespace), next(iter(details)))
    operators_first = sorted(snapshot.all("Pod"), key=lambda pod: not re.search("operator|controller", name_of(pod)))
    for pod in map(Ref.of, operators_first[:1]) if not snapshot.logs else ():
        yield Gap(pod, f"logs, such as that of {pod}", _kubectl(pod, "logs", pod.name))
    kinds = ",".join(sorted({other.kind.lower() for other in details if other.namespace == ref.namespace}))
    yield Gap(ref, "finalizers, revisions and all else that only YAML shows", _kubectl(ref, "get", kinds, "-o", "yaml"))
