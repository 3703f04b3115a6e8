"""Services that lead nowhere."""

import difflib
import json
import re
from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.rules.pods import troubles_of
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import (
    Obj,
    Ref,
    dig,
    format_labels,
    has_labels,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
)
from seatrial.model.pods import containers_of, describe_pods, is_finished, is_ready, ready_endpoints, slices_of
from seatrial.model.snapshot import Snapshot

_REPLICA_ROLE = re.compile(r"replica|secondary|standby|follower|slave|read|learner", re.I)
_GRACE = 60
"""A failover leaves a Service for the primary without a pod for a while."""


def services(snapshot: Snapshot) -> Iterator[Finding]:
    for service in snapshot.all("Service"):
        if snapshot.knows("Pod", namespace_of(service)) and (finding := trouble_of(snapshot, service)):
            yield finding


def selected_by(snapshot: Snapshot, service: Obj) -> list[Obj]:
    selector = dig(service, "spec.selector")
    return [pod for pod in _live_pods(snapshot, service) if has_labels(pod, selector)] if selector else []


def _live_pods(snapshot: Snapshot, service: Obj) -> list[Obj]:
    pods = snapshot.all("Pod", namespace_of(service))
    return [pod for pod in pods if not is_finished(pod) and not is_terminating(pod)]


def trouble_of(snapshot: Snapshot, service: Obj) -> Finding | None:
    if not dig(service, "spec.selector") or dig(service, "spec.type") == "ExternalName" or is_terminating(service):
        return None
    selected = selected_by(snapshot, service)
    if not selected:
        return _nearly_selected(snapshot, service)
    if not any(map(is_ready, selected)):
        if dig(service, "spec.publishNotReadyAddresses") or not snapshot.is_older(selected[0], 20):
            return None
        summary = f"{Ref.of(service)} has no endpoints, because none of its pods is ready"
        explained = any(troubles_of(snapshot, pod) or not dig(pod, "spec.nodeName") for pod in selected)
        evidence = (describe_pods(selected[:5]),)
        finding = Finding(
            cause="service.pods-not-ready",
            object=Ref.of(service),
            summary=summary,
            evidence=evidence,
            depth=Depth.SYMPTOM,
        )
        return None if explained else finding
    return _port_mismatch(service, selected)


def _nearly_selected(snapshot: Snapshot, service: Obj) -> Finding | None:
    ref, selector = Ref.of(service), dig(service, "spec.selector")
    slices = slices_of(ref.name, snapshot.all("EndpointSlice", ref.namespace))
    # A workload that would match is scaled to zero, or has no pods yet, which is its own trouble.
    if ready_endpoints(ref.name, slices) or workloads_of(snapshot, service):
        return None
    scores = [
        (_likeness(selector, pod, ref.name), pod)
        for pod in _live_pods(snapshot, service)
        if HELPER_LABEL not in labels_of(pod)
    ]
    best = max((score for score, _ in scores), default=0)
    near = [pod for score, pod in scores if score == best]
    if best < 0.5 or not all(map(is_ready, near)):
        return None
    key = next(key for key, value in selector.items() if labels_of(near[0]).get(key) != value)
    actual = {name_of(pod): labels_of(pod).get(key) for pod in near}
    # A database of one member has no replica for its read-only Service, and that is fine.
    if _REPLICA_ROLE.search(selector[key]) and not any(_REPLICA_ROLE.search(value or "") for value in actual.values()):
        return None
    have = [
        f"Pod/{name} has {key}={value}" if value is not None else f"Pod/{name} has no label {key}"
        for name, value in actual.items()
    ]
    return Finding(
        cause="service.selector",
        object=ref,
        summary=f"{ref} has no endpoints: it selects {key}={selector[key]}, but {have[0]}",
        evidence=(
            ", ".join(have[1:4]),
            f"selector: {format_labels(selector)}",
            f"labels of {name_of(near[0])}: {format_labels(labels_of(near[0]))}",
        ),
        advice="correct the selector, or find why the pods are labelled so",
        grace=_GRACE,
    )


def _likeness(selector: dict[str, str], pod: Obj, service_name: str) -> float:
    """1 for each label that matches, and a little less for one that nearly does."""
    labels = labels_of(pod)
    pairs = [f"{key}={value}" for key, value in labels.items()]

    def nearly(key: str, value: str) -> bool:
        same_key = key in labels and difflib.SequenceMatcher(None, value.lower(), labels[key].lower()).ratio() >= 0.7
        return same_key or (
            key not in labels
            and (value in labels.values() or bool(difflib.get_close_matches(f"{key}={value}", pairs, 1, 0.9)))
        )

    score = sum(
        1.0 if labels.get(key) == value else 0.5 if nearly(key, value) else 0.0 for key, value in selector.items()
    )
    if score == 0.5 and len(selector) == 1:  # many applications' names are somewhat alike: take the nearest
        [(key, value)] = selector.items()
        score += difflib.SequenceMatcher(None, value, labels.get(key, "")).ratio() / 10
    return score or (0.5 if re.fullmatch(rf"{re.escape(service_name)}-\d+", name_of(pod)) else 0)


def workloads_of(snapshot: Snapshot, service: Obj) -> list[Obj]:
    """Those whose pods the Service would select."""
    namespace, selector = namespace_of(service), dig(service, "spec.selector")
    workloads = (obj for kind in ("Deployment", "StatefulSet", "Job") for obj in snapshot.all(kind, namespace))
    return [obj for obj in workloads if selector and has_labels(dig(obj, "spec.template", {}), selector)]


def _port_mismatch(service: Obj, pods: list[Obj]) -> Finding | None:
    containers = [container for pod in pods for container in containers_of(pod)]
    declared = [port for container in containers for port in container.get("ports") or []]
    listed = (
        ", ".join(dict.fromkeys(f"{p.get('name', '')} {p.get('containerPort')}".strip() for p in declared)) or "no port"
    )
    targets = [port.get("targetPort", port.get("port")) for port in dig(service, "spec.ports", [])]
    unnamed = [t for t in targets if isinstance(t, str) and not any(port.get("name") == t for port in declared)]
    # A number need not be declared. It is wrong only if the pod names other ports and nothing in it mentions this one.
    mentions = json.dumps(
        [{key: value for key, value in c.items() if key not in ("image", "resources")} for c in containers]
    )
    serving = [port for port in declared if not re.search("metric|prom|export|health", port.get("name", ""))]
    listens_elsewhere = bool(serving) or '"tcpSocket"' in mentions
    unknown = [t for t in targets if isinstance(t, int) and not re.search(rf"(?<!\d){t}(?!\d)", mentions)]
    wrong = unnamed or (unknown if listens_elsewhere and len(unknown) == len(targets) else [])
    if (
        not wrong
        or (dig(service, "spec.clusterIP") == "None" and not unnamed)
        or all("metric" in str(t) for t in wrong)
    ):
        return None
    probed = ", ".join(dict.fromkeys(re.findall(r'"tcpSocket": \{[^}]*"port": (\d+)', mentions)))
    return Finding(
        cause="service.port",
        object=Ref.of(service),
        summary=f"{Ref.of(service)} sends traffic to the targetPort {wrong[0]}, but its pods declare {listed}",
        evidence=(f"their probes ask port {probed}" if probed else "",),
        advice="set targetPort to the port that the container listens on",
        depth=Depth.CAUSE if unnamed else Depth.LIKELY,
        grace=_GRACE if len(unnamed) == len(targets) else None,
    )
