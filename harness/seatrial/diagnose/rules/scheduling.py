"""Pods that get no node. The scheduler lists a reason for every node; the one that matters is seldom the first."""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.lookups import having, in_order, label_keys, labels_required, named_from, pods_selected
from seatrial.diagnose.rules.pods import troubles_of
from seatrial.diagnose.rules.storage import describe_terms, node_matches, pinned_volumes
from seatrial.model.lanes import LANE_LABEL
from seatrial.model.objects import (
    Obj,
    Ref,
    condition_of,
    dig,
    format_labels,
    has_labels,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    parse_quantity,
    selects,
)
from seatrial.model.pods import is_control_plane, is_finished, is_ready, node_of
from seatrial.model.snapshot import Snapshot, per_snapshot

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# An autoscaler may add a node, and a pod that is going away may free one.
_GRACE, _LONG_GRACE = 45, 180
_HOLDERS = 8
_ABOUT_OTHERS = re.compile(rf"\d+ node\(s\) had (untolerated )?taint \{{{LANE_LABEL}:[^}}]*\}}(, that [^,.]*)?(, )?")


def unscheduled(snapshot: Snapshot, pod: Obj) -> Iterator[Finding]:
    if not node_of(pod) and not is_terminating(pod) and dig(pod, "status.phase") == "Pending":
        events = snapshot.events_about(pod, "FailedScheduling")
        message = condition_of(pod, "PodScheduled").get("message") or (events[0].message if events else "")
        if gates := [gate.get("name", "") for gate in dig(pod, "spec.schedulingGates", [])]:
            summary = f"{Ref.of(pod)} is held by the scheduling gate {', '.join(gates)}"
            yield Finding(cause="scheduling.gated", object=Ref.of(pod), summary=summary, depth=Depth.LIKELY)
        elif message:
            finding = _Refusal(snapshot, pod, _ABOUT_OTHERS.sub("", message).partition(" preemption:")[0]).finding()
            will_grow = snapshot.events_about(pod, "TriggeredScaleUp")
            yield replace(finding, grace=None) if will_grow else finding
        elif snapshot.is_older(pod, 10):
            yield from _unanswered(snapshot, pod)


def _unanswered(snapshot: Snapshot, pod: Obj) -> Iterator[Finding]:
    name = dig(pod, "spec.schedulerName", "default-scheduler")
    prefix = "kube-scheduler" if name == "default-scheduler" else name
    servers = [other for other in named_from(snapshot, "Pod", None, prefix) if other is not pod]
    for server in servers:
        for trouble in troubles_of(snapshot, server)[:1]:
            note = f"{Ref.of(pod)} waits for this scheduler, {name}, and so has no event"
            yield replace(
                trouble, via=(Ref.of(pod), *trouble.via), evidence=(*trouble.evidence, note), depth=Depth.ROOT
            )
    is_named = bool(dig(pod, "spec.schedulerName"))  # `describe` does not show it
    yield Finding(
        cause="scheduling.scheduler-silent",
        object=Ref.of(pod),
        summary=f"{Ref.of(pod)} is Pending with no word from its scheduler" + (f", {name}" if is_named else ""),
        evidence=("no scheduler has looked at it: it has no PodScheduled condition and no event",),
        advice="check that the scheduler runs" if prefix != name else f"install {name}, or remove spec.schedulerName",
        depth=Depth.LIKELY if servers else Depth.CAUSE,
        grace=60,
        infrastructure=is_named and prefix != name and not snapshot.faults,
    )


class _Choice(NamedTuple):
    """What the nodes offer to a pod."""

    wanted: list[Obj]
    reachable: list[Obj]
    """Those of the wanted ones that its volumes allow."""
    labels: list[str]
    """The nodes' values of the labels that it selects by."""
    barriers: list[str]
    """Why each reachable node is closed to it. Empty if one is open."""
    largest: dict[str, str] | None
    """The most that an open node has of each resource."""


@per_snapshot
def _choice(snapshot: Snapshot, wishes: str) -> _Choice:
    """The wishes are JSON, so that the pods of a workload share the work."""
    selector, terms, tolerations, pins = json.loads(wishes)
    nodes = snapshot.all("Node") if snapshot.knows("Node") else []
    wanted = [node for node in nodes if has_labels(node, selector) and node_matches(terms, node)]
    reachable = [node for node in wanted if all(node_matches(pin, node) for pin in pins)]
    keys = [*selector, *(entry.get("key") for term in terms for entry in term.get("matchExpressions") or [])]
    labels = sorted({f"{key}={labels_of(node)[key]}" for node in nodes for key in keys if key in labels_of(node)})
    if sizes := [dig(node, "status.allocatable", {}) for node in reachable if not _barrier(node, tolerations)]:
        resources = {resource for size in sizes for resource in size}
        largest = {it: max((size.get(it, "0") for size in sizes), key=parse_quantity) for it in resources}
        return _Choice(wanted, reachable, labels, [], largest)
    barred = [(node, barrier) for node in reachable if LANE_LABEL not in (barrier := _barrier(node, tolerations))]
    workers = [it for it in barred if not is_control_plane(it[0])] or barred
    return _Choice(wanted, reachable, labels, [f"{name_of(node)} {barrier}" for node, barrier in workers], None)


@dataclass(frozen=True)
class _Refusal:
    snapshot: Snapshot
    pod: Obj
    message: str

    def finding(self) -> Finding:
        message = self.message
        if re.search(r'extender|(Post|Get) "https?://|Failed \w+ with URL|HTTP code', message, re.I):
            return self._says(
                "scheduling.extender", "its scheduler's extender fails", "check the extender's pod and its address"
            )
        nodes = self.snapshot.all("Node") if self.snapshot.knows("Node") else []
        pins = list(pinned_volumes(self.snapshot, self.pod))
        wishes = [dig(self.pod, "spec.nodeSelector", {}), self._terms(), dig(self.pod, "spec.tolerations", [])]
        choice = _choice(self.snapshot, json.dumps([*wishes, [terms for _, _, terms in pins]], default=str))
        wanted, reachable = choice.wanted, choice.reachable
        if nodes and not wanted and "node(s)" in message:
            return self._no_node_selected(choice)
        pinned = tuple(f"{volume} pins it to {describe_terms(terms)}" for _, volume, terms in pins)
        conflict = self._says(
            "scheduling.volume-conflict", "its volumes are on no node that it may run on", "", *pinned
        )
        if wanted and not reachable:
            node_is_lost = any(not any(node_matches(terms, node) for node in nodes) for _, _, terms in pins)
            return replace(conflict, depth=Depth.SYMPTOM) if node_is_lost else conflict
        if choice.barriers:
            return self._barred(choice.barriers, pinned)
        for pattern, explain in (
            (r"anti-affinity", self._anti_affinity),
            (r"pod affinity", self._affinity),
            (r"topology spread", self._spread),
            (r"Insufficient |Too many pods", self._resources),
            (r"free ports", self._host_port),
        ):
            if re.search(pattern, message):
                finding = explain(choice)
                return replace(finding, evidence=(*pinned, *finding.evidence))
        if not (nodes and pins) and re.search(r"volume node affinity|PersistentVolume's node affinity", message):
            return replace(conflict, depth=Depth.LIKELY, grace=None)
        if re.search(r"[Vv]olume|storage", message):  # the claim's own finding tells more, if there is one
            return self._says("scheduling.volume", "it waits for its volumes", "", grace=None)
        # Without the nodes, only the message tells. Nearly every cluster has a tainted control plane.
        is_selective = "node affinity/selector" in message
        is_tainted = re.search(r"taint(?!.{0,30}(control-plane|master))", message)
        is_cordoned = "were unschedulable" in message
        if not nodes and (is_tainted or is_cordoned or ("taint" in message and not is_selective)):
            reason = "some are cordoned" if is_cordoned and not is_tainted else "some have a taint"
            barred = self._barred([reason], pinned)
            if is_selective:
                return replace(barred, summary=f"{barred.summary}, or are not those that it selects", grace=_LONG_GRACE)
            return barred
        if is_selective:  # `describe` does not show affinity
            return replace(self._no_node_selected(choice), grace=None if nodes else _GRACE)
        return self._says("scheduling.refused", "the scheduler finds no node for it", "", grace=None)

    def _says(self, cause: str, reason: str, advice: str, *evidence: str, grace: float | None = _GRACE) -> Finding:
        return Finding(
            cause=cause,
            object=Ref.of(self.pod),
            summary=f"{Ref.of(self.pod)} cannot be scheduled: {reason}",
            evidence=(*evidence, self.message),
            advice=advice,
            depth=Depth.CAUSE if grace else Depth.SYMPTOM,
            grace=grace,
        )

    def _terms(self) -> list[Obj]:
        return list(dig(self.pod, f"spec.affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms", []))

    def _no_node_selected(self, choice: _Choice) -> Finding:
        selector = dig(self.pod, "spec.nodeSelector", {})
        asked = "; ".join(filter(None, [format_labels(selector), describe_terms(self._terms())]))
        near = f"nodes have {', '.join(choice.labels[:6])}" if choice.labels else ""
        return self._says(
            "scheduling.selector",
            f"no node matches its node selector, {asked}" if asked else "no node matches its node selector or affinity",
            "label a node, or change the selector",
            near,
        )

    def _barred(self, reasons: list[str], pinned: tuple[str, ...]) -> Finding:
        cordoned, passing = "cordoned" in reasons[0], "node.kubernetes.io/" in reasons[0]
        return self._says(
            "scheduling.cordoned" if cordoned else "scheduling.taint",
            f"every node that it may run on is closed to it; {reasons[0]}",
            "uncordon the node" if cordoned else "add a toleration, or remove the taint",
            *pinned,
            *reasons[1:3],
            grace=_LONG_GRACE if passing or cordoned else _GRACE,
        )

    def _anti_affinity(self, _: _Choice) -> Finding:
        def repels(one: Obj, other: Obj) -> bool:
            return any(_term_selects(term, one, other) for term in _repelling_terms(one))

        snapshot, pod = self.snapshot, self.pod
        near = [other for key in (None, *label_keys(pod)) for other in _repellers(snapshot).get(key, ())]
        near += [
            other for term in _repelling_terms(pod) for other in pods_selected(snapshot, None, term["labelSelector"])
        ]
        in_the_way = [it for it in in_order(snapshot, near) if _is_placed(it) and (repels(pod, it) or repels(it, pod))]
        names = ", ".join(f"{name_of(other)} on {node_of(other)}" for other in in_the_way[:6])
        reason = "pod anti-affinity keeps it away from " + (names or "the pods on every node")
        grace = _LONG_GRACE if any(map(is_terminating, in_the_way)) else _GRACE
        return self._says(
            "scheduling.anti-affinity", reason, "add a node, or make the rule preferred, not required", grace=grace
        )

    def _affinity(self, _: _Choice) -> Finding:
        terms = dig(self.pod, f"spec.affinity.podAffinity.{_REQUIRED}", [])
        wanted = "; ".join(
            format_labels(dig(term, "labelSelector.matchLabels", {}))
            or describe_terms([term.get("labelSelector") or {}])
            for term in terms
        )
        reason = "its pod affinity needs a neighbour" + (f" with {wanted}" if wanted else "")
        return self._says("scheduling.affinity", reason, "", grace=_LONG_GRACE)

    def _spread(self, _: _Choice) -> Finding:
        keys = ", ".join(str(entry.get("topologyKey")) for entry in dig(self.pod, "spec.topologySpreadConstraints", []))
        return self._says(
            "scheduling.spread",
            f"its topology spread{f' over {keys}' if keys else ''} cannot be met",
            "label the nodes, or use ScheduleAnyway",
        )

    def _host_port(self, _: _Choice) -> Finding:
        ports = _host_ports(self.pod)
        taken = (it for port in ports for it in having(self.snapshot, "Pod", None, _held_ports, port)[:_HOLDERS])
        holders = ", ".join(map(name_of, in_order(self.snapshot, taken)[:_HOLDERS]))
        which = f"its hostPort {' or '.join(map(str, sorted(ports)))}".rstrip()
        reason = f"{which} is taken on every node" + (f", by {holders}" if holders else "")
        return self._says("scheduling.host-port", reason, "drop the hostPort, or add a node")

    def _resources(self, choice: _Choice) -> Finding:
        resource = next(iter(re.findall(r"Insufficient ([\w./-]*\w)", self.message)), "")
        if not resource:
            return self._says(
                "scheduling.resources", "every node already runs as many pods as it may", "", grace=_LONG_GRACE
            )
        asked = " + ".join(_requests(self.pod, resource))
        largest = choice.largest.get(resource, "0") if choice.largest is not None else None
        if largest is not None and _request(self.pod, resource) > parse_quantity(largest):
            reason = f"it asks for {asked} of {resource}, and the largest node has {largest}"
            return self._says("scheduling.resources", reason, f"lower resources.requests.{resource}")
        greedy, busy = _greedy(self.snapshot, resource)
        holders = f"most is held by {', '.join(map(name_of, greedy[:4]))}" if greedy else ""
        reason = f"no node has {f'{asked} of' if asked else 'enough'} {resource} free"
        return self._says(
            "scheduling.resources", reason, "lower the requests, or add a node", holders, grace=_LONG_GRACE * (1 + busy)
        )


def _is_placed(pod: Obj) -> bool:
    return bool(node_of(pod)) and not is_finished(pod)


@per_snapshot
def _greedy(snapshot: Snapshot, resource: str) -> tuple[list[Obj], bool]:
    """The placed pods that ask for it, most first, and whether one of them is not ready."""
    asking = [pod for pod in snapshot.all("Pod") if _is_placed(pod) and _request(pod, resource)]
    return sorted(asking, key=lambda pod: -_request(pod, resource)), not all(map(is_ready, asking))


def _repelling_terms(pod: Obj) -> list[Obj]:
    terms = dig(pod, f"spec.affinity.podAntiAffinity.{_REQUIRED}", [])
    return [term for term in terms if term.get("labelSelector") is not None]


@per_snapshot
def _repellers(snapshot: Snapshot) -> dict[Hashable, list[Obj]]:
    """Placed pods by the rarest label that a pod needs to be repelled by them; under None if it needs none."""
    found: dict[Hashable, list[Obj]] = {}
    for pod in filter(_is_placed, snapshot.all("Pod")):
        for term in _repelling_terms(pod):
            needed = labels_required(term["labelSelector"]).items()
            rarest = min(needed, key=lambda label: len(having(snapshot, "Pod", None, label_keys, label)), default=None)
            found.setdefault(rarest, []).append(pod)
    return found


def _barrier(node: Obj, tolerations: list[Obj]) -> str:
    if dig(node, "spec.unschedulable"):
        return "is cordoned (unschedulable)"
    for taint in dig(node, "spec.taints", []):
        if taint.get("effect") != "PreferNoSchedule" and not any(_tolerates(entry, taint) for entry in tolerations):
            value = f"={taint['value']}" if taint.get("value") else ""
            return f"has the taint {taint.get('key')}{value}:{taint.get('effect')}"
    return ""


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    if toleration.get("effect") not in (None, "", taint.get("effect")):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint.get("key"))
    return (toleration.get("key"), toleration.get("value") or "") == (taint.get("key"), taint.get("value") or "")


def _term_selects(term: Obj, owner: Obj, other: Obj) -> bool:
    in_scope = "namespaceSelector" in term or namespace_of(other) in (term.get("namespaces") or [namespace_of(owner)])
    return in_scope and selects(term["labelSelector"], other)


def _requests(pod: Obj, resource: str) -> list[str]:
    """The amounts that the scheduler adds up: those of the containers, or that of a greedier init container."""

    def amounts(part: str) -> list[str]:
        asked = (dig(container, "resources.requests", {}).get(resource) for container in dig(pod, f"spec.{part}", []))
        return [str(amount) for amount in asked if amount]

    stages = [amounts("containers"), *([amount] for amount in amounts("initContainers"))]
    return max(stages, key=lambda stage: sum(map(parse_quantity, stage)))


def _request(pod: Obj, resource: str) -> float:
    return sum(map(parse_quantity, _requests(pod, resource)))


def _held_ports(pod: Obj) -> set[int]:
    return _host_ports(pod) if _is_placed(pod) else set()


def _host_ports(pod: Obj) -> set[int]:
    ports = (port for container in dig(pod, "spec.containers", []) for port in container.get("ports") or [])
    return {port["hostPort"] for port in ports if port.get("hostPort")}
