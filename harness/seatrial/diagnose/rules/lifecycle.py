"""Changes that do not finish: rollouts, evictions and deletions."""

from collections.abc import Iterator
from functools import partial

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.lookups import having, pods_selected
from seatrial.diagnose.resources import resources_of
from seatrial.diagnose.rules.pods import troubles_of
from seatrial.diagnose.rules.progress import outdated_of
from seatrial.model.objects import (
    Obj,
    Ref,
    condition_of,
    dig,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    parse_time,
)
from seatrial.model.pods import claims_of, containers_of, is_finished, is_ready, node_of
from seatrial.model.snapshot import Snapshot
from seatrial.model.wording import counted


def stuck_deployment(_: Snapshot, deployment: Obj) -> Iterator[Finding]:
    ref, progress = Ref.of(deployment), condition_of(deployment, "Progressing")
    said = partial(Finding, object=ref, evidence=(progress.get("message", ""),))
    is_behind = dig(deployment, "status.updatedReplicas", 0) < dig(deployment, "spec.replicas", 1)
    if dig(deployment, "spec.paused") and is_behind:
        summary = f"{ref} is paused, so its change is not rolled out"
        yield said(cause="rollout.paused", summary=summary, advice="kubectl rollout resume", grace=120)
    elif progress.get("reason") == "ProgressDeadlineExceeded":
        yield said(cause="rollout.stalled", summary=f"the rollout of {ref} has stalled", depth=Depth.SYMPTOM)


def stuck_stateful_set(snapshot: Snapshot, stateful_set: Obj) -> Iterator[Finding]:
    ref, wanted = Ref.of(stateful_set), dig(stateful_set, "status.updateRevision")
    outdated, pods = outdated_of(snapshot, stateful_set)
    if not outdated or any(map(is_terminating, pods)):
        return
    strategy = dig(stateful_set, "spec.updateStrategy", {})
    broken = [pod for pod in outdated if not is_ready(pod) and (not node_of(pod) or troubles_of(snapshot, pod))]
    updated_is_broken = sum(not is_ready(pod) for pod in pods) > sum(not is_ready(pod) for pod in outdated)
    # Under OnDelete, replacing pods is some operator's job, and its own rule knows better.
    is_ours = strategy.get("type") != "OnDelete" or not dig(stateful_set, "metadata.ownerReferences")
    if broken and not updated_is_broken and is_ours:
        pod = broken[0]
        images = [
            ", ".join(c.get("image", "") for c in containers_of(obj))
            for obj in (pod, dig(stateful_set, "spec.template", {}))
        ]
        yield Finding(
            cause="rollout.stuck-on-old-revision",
            object=ref,
            summary=f"{Ref.of(pod)} is broken on an old revision, and {ref} does not replace a pod that is not ready",
            evidence=(
                f"the pod has revision {labels_of(pod)['controller-revision-hash']}; the StatefulSet wants {wanted}",
                f"the pod runs {images[0]}; the template has {images[1]}" if images[0] != images[1] else "",
            ),
            advice=f"delete the pod {name_of(pod)}",
            depth=Depth.ROOT,
            grace=45,
        )
    elif (partition := dig(strategy, "rollingUpdate.partition", 0)) >= dig(stateful_set, "spec.replicas", 1):
        summary = f"{ref} has a new revision, but its partition, {partition}, holds back every pod"
        # An operator lowers the partition itself, so the cause is what it waits for.
        depth = Depth.SYMPTOM if dig(stateful_set, "metadata.ownerReferences") else Depth.LIKELY
        yield Finding(
            cause="rollout.partitioned", object=ref, summary=summary, advice="lower the partition", depth=depth
        )


def budgets(snapshot: Snapshot) -> Iterator[Finding]:
    """A budget that allows nothing is common. It matters only while somebody is trying to evict."""
    cordoned = {name_of(node) for node in snapshot.all("Node") if dig(node, "spec.unschedulable")}
    recent = (line.text for lines in snapshot.logs.values() for line in lines[-10:])
    said = next((text for text in recent if "disruption budget" in text.lower()), "")
    for budget in snapshot.all("PodDisruptionBudget"):
        pods = pods_selected(snapshot, namespace_of(budget), dig(budget, "spec.selector", {}))
        held = [pod for pod in pods if not is_terminating(pod) and (node_of(pod) in cordoned or said)]
        if dig(budget, "status.disruptionsAllowed") == 0 and held:
            limits = [
                f"{key} is {budget['spec'][key]}" for key in ("minAvailable", "maxUnavailable") if key in budget["spec"]
            ]
            yield Finding(
                cause="rollout.disruption-budget",
                object=Ref.of(budget),
                summary=f"{Ref.of(budget)} allows no disruption, so {Ref.of(held[0])} cannot be evicted",
                evidence=(
                    f"{' and '.join(limits)}, with {sum(map(is_ready, pods))} of {counted(len(pods), 'pod')} ready",
                    said,
                ),
                advice="loosen the budget, or add a member",
                via=(Ref.of(held[0]),),
                depth=Depth.CAUSE if all(map(is_ready, pods)) else Depth.LIKELY,
            )


def deletions(snapshot: Snapshot) -> Iterator[Finding]:
    leaving = [obj for obj in snapshot.objects if is_terminating(obj)]
    # An operator's finalizer rightly waits for its pods to stop.
    busy = {namespace_of(obj) for obj in leaving if obj["kind"] == "Pod" and not dig(obj, "metadata.finalizers")}
    resources = {resource.ref: resource for resource in resources_of(snapshot, leaving=True)}
    for obj in leaving:
        ref, finalizers = Ref.of(obj), dig(obj, "metadata.finalizers", [])
        said = partial(Finding, object=ref)
        # A pod's deletionTimestamp is the end of its grace period.
        if not snapshot.has_lasted(dig(obj, "metadata.deletionTimestamp"), 10):
            yield from _slow_to_stop(snapshot, obj) if ref.kind == "Pod" else ()
        elif finalizers == ["kubernetes.io/pvc-protection"]:
            mounting = having(snapshot, "Pod", ref.namespace, claims_of, ref.name)
            users = [pod for pod in mounting if node_of(pod) and not is_finished(pod)]
            if users and not all(map(is_terminating, users)):
                summary = f"{ref} is not deleted: its finalizer {finalizers[0]} waits for its user, {Ref.of(users[0])}"
                yield said(cause="deletion.claim-in-use", summary=summary, advice="delete the pod", grace=60)
        elif finalizers:
            is_built_in = all(
                name in ("foregroundDeletion", "orphan") or "pv-protection" in name for name in finalizers
            )
            yield said(
                cause="deletion.finalizer",
                summary=f"{ref} is not deleted: nobody clears its finalizer {', '.join(finalizers)}",
                evidence=(
                    f"its deletion was asked for at {dig(obj, 'metadata.deletionTimestamp')}",
                    *(resources[ref].remarks() if ref in resources else ()),
                ),
                advice="check the controller that owns the finalizer; removing it by hand skips its clean-up",
                depth=Depth.SYMPTOM if is_built_in else Depth.CAUSE if ref.namespace not in busy else Depth.LIKELY,
                grace=None if is_built_in or ref.namespace in busy else 50,
            )
        elif ref.kind == "Namespace":
            held = tuple(c.get("message", "") for c in dig(obj, "status.conditions", []) if c.get("status") == "True")
            if held:
                summary = f"{ref} is stuck terminating"
                yield said(cause="deletion.namespace", summary=summary, evidence=held, depth=Depth.SYMPTOM)
        elif ref.kind == "Pod" and snapshot.since(dig(obj, "metadata.deletionTimestamp")) > 10:
            events = tuple(e.message for e in snapshot.events_about(obj, "FailedKillPod", "FailedPreStopHook")[:1])
            summary = f"{ref} is still terminating after its grace period"
            yield said(cause="deletion.pod", summary=summary, evidence=events, depth=Depth.SYMPTOM)
        elif ref.kind == "Pod":
            yield from _slow_to_stop(snapshot, obj)


def _slow_to_stop(snapshot: Snapshot, pod: Obj) -> Iterator[Finding]:
    grace = dig(pod, "metadata.deletionGracePeriodSeconds", 0)
    left = (parse_time(dig(pod, "metadata.deletionTimestamp")) or 0) - snapshot.now
    if not (1 < left < grace - 60 if snapshot.now_is_exact else grace > 120):
        return
    hooked = any(dig(container, "lifecycle.preStop") for container in containers_of(pod))
    yield Finding(
        cause="deletion.slow-stop",
        object=Ref.of(pod),
        summary=f"{Ref.of(pod)} does not stop, and its termination grace period gives it {grace} s",
        evidence=("it has a preStop hook" if hooked else "its process ignores SIGTERM, or is still shutting down",),
        depth=Depth.LIKELY,
    )
