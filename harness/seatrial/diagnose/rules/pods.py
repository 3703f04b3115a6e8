"""What is wrong with a pod that has a node."""

from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.rules import jobs, readiness, running, starting
from seatrial.model.objects import Obj, Ref, condition_of, dig, is_terminating, is_true
from seatrial.model.pods import is_meant_to_end, is_ready, node_of
from seatrial.model.snapshot import Snapshot, per_snapshot


@per_snapshot
def troubles_of(snapshot: Snapshot, pod: Obj) -> list[Finding]:
    """Deepest first."""
    phase = dig(pod, "status.phase")
    is_over = phase == "Succeeded" or (phase == "Failed" and jobs.is_made_up_for(snapshot, pod))
    if is_over or not node_of(pod) or is_terminating(pod):
        return []
    if phase == "Failed" and (reason := dig(pod, "status.reason")):
        evidence = (dig(pod, "status.message", ""),)
        summary = f"the kubelet ended {Ref.of(pod)}: {reason}"
        return [Finding(cause="container.evicted", object=Ref.of(pod), summary=summary, evidence=evidence)]
    found = [finding for finding in _of_containers(snapshot, pod) if finding]
    if not found and not is_ready(pod):
        found = list(filter(None, [starting.stuck_before_containers(snapshot, pod) or _unmet_gate(snapshot, pod)]))
    return sorted(found, key=lambda finding: finding.depth)


def _of_containers(snapshot: Snapshot, pod: Obj) -> Iterator[Finding | None]:
    for part, state in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        statuses = {status.get("name"): status for status in dig(pod, f"status.{state}", [])}
        for container in dig(pod, f"spec.{part}", []):
            status = statuses.get(container["name"], {})
            is_step = part == "initContainers" and container.get("restartPolicy") != "Always"
            runs_once = is_step or is_meant_to_end(pod)
            yield (
                starting.cannot_start(snapshot, pod, container, status)
                or running.keeps_dying(snapshot, pod, container, status, runs_once=runs_once)
                or (readiness.never_finishes if is_step else readiness.never_ready)(snapshot, pod, container, status)
            )


def _unmet_gate(snapshot: Snapshot, pod: Obj) -> Finding | None:
    gates = [gate.get("conditionType") for gate in dig(pod, "spec.readinessGates", [])]
    unmet = [gate for gate in gates if not is_true(pod, gate)]
    if not unmet or not is_true(pod, "ContainersReady") or not snapshot.is_older(pod, 20):
        return None
    return Finding(
        cause="container.readiness-gate",
        object=Ref.of(pod),
        summary=f"the containers of {Ref.of(pod)} are ready, but nothing has set its readiness gate {unmet[0]}",
        evidence=(condition_of(pod, "Ready").get("message", ""),),
        advice="check the controller that sets this condition",
        depth=Depth.LIKELY,
    )
