"""Jobs that fail, or that do their work and never end."""

import math
import re
from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.model.objects import Obj, Ref, condition_of, dig, is_terminating, is_true, namespace_of, owner_refs
from seatrial.model.snapshot import Snapshot, per_snapshot

_MESH = re.compile(r"istio-proxy|linkerd-proxy|envoy|kuma-sidecar|consul-dataplane|daprd|vault-agent|sql-proxy")
_SIDECAR = re.compile(r"proxy|sidecar|agent|exporter|fluent|filebeat|collector")


@per_snapshot
def superseded(snapshot: Snapshot) -> set[Ref]:
    """The Jobs that have completed, or whose owner has since run one that did."""

    def family_of(job: Obj) -> object:
        return namespace_of(job), str(dig(job, "metadata.ownerReferences") or Ref.of(job))

    oldest_first = sorted(snapshot.all("Job"), key=snapshot.age, reverse=True)
    ages = {family_of(job): snapshot.age(job) for job in oldest_first if is_true(job, "Complete")}
    redone = {Ref.of(job) for job in oldest_first if ages.get(family_of(job), math.inf) < snapshot.age(job)}
    return redone | {Ref.of(job) for job in oldest_first if is_true(job, "Complete")}


def failed(snapshot: Snapshot) -> Iterator[Finding]:
    for job in snapshot.all("Job"):
        if is_true(job, "Failed") and Ref.of(job) not in superseded(snapshot):
            failure = condition_of(job, "Failed")
            summary, evidence = f"{Ref.of(job)} has failed: {failure.get('reason')}", (failure.get("message", ""),)
            yield Finding(
                cause="job.failed", object=Ref.of(job), summary=summary, evidence=evidence, depth=Depth.LIKELY, grace=45
            )


def held_by_sidecars(snapshot: Snapshot) -> Iterator[Finding]:
    """A sidecar that is declared as an init container is stopped by the kubelet. Any other runs for ever."""
    for pod in snapshot.all("Pod"):
        jobs = [owner for owner in owner_refs(pod) if owner.kind == "Job"]
        if (not jobs and dig(pod, "spec.restartPolicy", "Always") == "Always") or is_terminating(pod):
            continue
        statuses = dig(pod, "status.containerStatuses", [])
        done = [status for status in statuses if dig(status, "state.terminated.exitCode") == 0]
        left = [str(status.get("name")) for status in statuses if dig(status, "state.running")]
        if not done or not left or len(done) + len(left) < len(statuses):
            continue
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
