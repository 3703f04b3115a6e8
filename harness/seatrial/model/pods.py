"""Functions that read the state of pods, workloads and endpoints."""

from collections.abc import Iterable

from seatrial.model.objects import (
    Obj,
    condition_of,
    dig,
    is_terminating,
    is_true,
    labels_of,
    name_of,
    parse_time,
    unobserved_generation,
)

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def containers_of(pod: Obj) -> list[Obj]:
    return [*dig(pod, "spec.initContainers", []), *dig(pod, "spec.containers", [])]


def command_of(container: Obj) -> str:
    return " ".join(map(str, [*(container.get("command") or []), *(container.get("args") or [])]))


def statuses_of(pod: Obj) -> list[Obj]:
    return [*dig(pod, "status.initContainerStatuses", []), *dig(pod, "status.containerStatuses", [])]


def node_of(pod: Obj) -> str:
    return str(dig(pod, "spec.nodeName", ""))


def is_ready(pod: Obj) -> bool:
    return is_true(pod, "Ready") and not is_terminating(pod)


def readiness_changed_at(pod: Obj) -> float:
    return parse_time(condition_of(pod, "Ready").get("lastTransitionTime")) or 0


def is_meant_to_end(pod: Obj) -> bool:
    return bool(dig(pod, "spec.restartPolicy", "Always") != "Always")


def is_finished(pod: Obj) -> bool:
    return dig(pod, "status.phase") in ("Succeeded", "Failed")


def restarts_of(pod: Obj) -> int:
    return sum(status.get("restartCount", 0) for status in statuses_of(pod))


def running_ids(pod: Obj) -> set[str]:
    return {status.get("containerID", "") for status in statuses_of(pod) if dig(status, "state.running")}


def claims_of(pod: Obj) -> list[str]:
    names = (dig(volume, "persistentVolumeClaim.claimName") for volume in dig(pod, "spec.volumes", []))
    return [name for name in names if name]


def state_of(pod: Obj) -> str:
    """One word, much like the STATUS column of kubectl."""
    if is_terminating(pod):
        return "Terminating"
    if is_ready(pod):
        return "Ready"
    phase = str(dig(pod, "status.reason") or dig(pod, "status.phase", "Pending"))
    if is_finished(pod):
        return phase
    for status in statuses_of(pod):
        if reason := dig(status, "state.waiting.reason"):
            return str(reason)
        if dig(status, "state.terminated.exitCode"):
            return str(dig(status, "state.terminated.reason", "Error"))
    return "NotReady" if phase == "Running" else phase


def rollout_gap(workload: Obj) -> str:
    """What a Deployment or StatefulSet still lacks; empty once every replica is current and ready."""
    wanted = dig(workload, "spec.replicas", 1)
    if not dig(workload, "status.observedGeneration") or unobserved_generation(workload):
        return "not yet seen by its controller"
    ready, updated, total = (dig(workload, f"status.{k}", 0) for k in ("readyReplicas", "updatedReplicas", "replicas"))
    if ready == updated == total == wanted:
        return ""
    return f"{ready} of {wanted} pods ready, {updated} of {total} up to date"


def slices_of(service: str, slices: Iterable[Obj]) -> list[Obj]:
    return [s for s in slices if labels_of(s).get("kubernetes.io/service-name") == service]


def ready_endpoints(service: str, slices: Iterable[Obj]) -> list[Obj]:
    endpoints = (endpoint for s in slices_of(service, slices) for endpoint in s.get("endpoints") or [])
    return [endpoint for endpoint in endpoints if dig(endpoint, "conditions.ready", True)]


def is_control_plane(node: Obj) -> bool:
    return CONTROL_PLANE in labels_of(node)


def describe_pods(pods: Iterable[Obj]) -> str:
    return ", ".join(f"{name_of(pod)} {state_of(pod)}" for pod in pods)
