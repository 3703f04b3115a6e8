"""Jobs that fail, or that do their work and never end."""

import math
import re
from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.model.objects import Obj, Ref, condition_of, created_at, dig, is_terminating, is_true, owner_refs
from seatrial.model.pods import is_meant_to_end, is_ready
from seatrial.model.snapshot import Snapshot, per_snapshot

_MESH = re.compile(r"istio-proxy|linkerd-proxy|envoy|kuma-sidecar|consul-dataplane|daprd|vault-agent|sql-proxy")
_SIDECAR = re.compile(r"proxy|sidecar|agent|exporter|fluent|filebeat|collector")


def jobs_of(obj: Obj) -> list[Ref]:
    return [owner for owner in owner_refs(obj) if owner.kind == "Job"]


def is_made_up_for(snapshot: Snapshot, obj: Obj) -> bool:
    """A failed Job or pod stays listed after its owner has run another one that worked."""
    jobs = map(snapshot.get, jobs_of(obj))
    worked = _last_successes(snapshot)
    return any(created_at(it) <= worked.get(_family_of(it), -1) for it in (obj, *jobs) if it)


def _family_of(obj: Obj) -> object:
    return obj["kind"], *(owner_refs(obj) or [Ref.of(obj)])


@per_snapshot
def _last_successes(snapshot: Snapshot) -> dict[object, float]:
    """When the youngest that worked was made. A pod that has succeeded has done the work for all."""
    objects = sorted([*snapshot.all("Job"), *snapshot.all("Pod")], key=created_at)
    worked = {_family_of(obj): created_at(obj) for obj in objects if is_true(obj, "Complete") or is_ready(obj)}
    return worked | {_family_of(obj): math.inf for obj in objects if dig(obj, "status.phase") == "Succeeded"}


def failed(snapshot: Snapshot, job: Obj) -> Iterator[Finding]:
    if is_true(job, "Failed") and not is_made_up_for(snapshot, job):
        failure = condition_of(job, "Failed")
        summary, evidence = f"{Ref.of(job)} has failed: {failure.get('reason')}", (failure.get("message", ""),)
        yield Finding(
            cause="job.failed", object=Ref.of(job), summary=summary, evidence=evidence, depth=Depth.LIKELY, grace=45
        )


def held_by_sidecars(snapshot: Snapshot, pod: Obj) -> Iterator[Finding]:
    """A sidecar that is declared as an init container is stopped by the kubelet. Any other runs for ever."""
    jobs = jobs_of(pod)
    if not (jobs or is_meant_to_end(pod)) or is_terminating(pod):
        return
    statuses = dig(pod, "status.containerStatuses", [])
    done = [status for status in statuses if dig(status, "state.terminated.exitCode") == 0]
    left = [str(status.get("name")) for status in statuses if dig(status, "state.running")]
    if not done or not left or len(done) + len(left) < len(statuses):
        return
    job = snapshot.get(jobs[0]) if jobs else None
    declared = [container.get("name") for container in dig(job, "spec.template.spec.containers", [])]
    is_foreign = all(_MESH.search(name) or (declared and name not in declared) for name in left)
    ended = max(str(dig(status, "state.terminated.finishedAt")) for status in done)
    if (is_foreign or all(map(_SIDECAR.search, left))) and snapshot.has_lasted(ended, 30):
        yield Finding(
            cause="job.sidecar",
            object=Ref.of(pod),
            summary=f"{Ref.of(pod)} has done its work, but its sidecar {', '.join(left)} keeps it from completing",
            evidence=(f"container {done[0].get('name')} exited with code 0",),
            advice="keep the sidecar out of this pod, or make it an init container with restartPolicy: Always",
            depth=Depth.CAUSE if is_foreign else Depth.LIKELY,
            grace=60 if is_foreign else None,
        )
