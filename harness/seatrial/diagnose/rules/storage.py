"""Claims that do not bind, and volumes that no pod can reach."""

import json
from collections.abc import Iterator
from functools import partial

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.lookups import having, name_keys
from seatrial.model.kinds import DEFAULT_CLASS_ANNOTATION
from seatrial.model.objects import (
    Obj,
    Ref,
    condition_of,
    dig,
    is_terminating,
    labels_of,
    meets,
    name_of,
    namespace_of,
    parse_quantity,
    selects,
)
from seatrial.model.pods import claims_of, is_finished, node_of
from seatrial.model.snapshot import Snapshot, per_snapshot


def claims(snapshot: Snapshot) -> Iterator[Finding]:
    users: dict[Ref, Obj] = {}
    for pod in snapshot.all("Pod"):
        for name in claims_of(pod) if not is_finished(pod) and not is_terminating(pod) else ():
            users.setdefault(Ref("PersistentVolumeClaim", namespace_of(pod), name), pod)
    for ref, pod in users.items():
        if not node_of(pod) and not snapshot.get(ref):
            yield from _absent_claim(snapshot, ref, pod)
    for claim in snapshot.all("PersistentVolumeClaim"):
        yield from _trouble_of(snapshot, claim, users.get(Ref.of(claim)))


def node_matches(terms: list[Obj], node: Obj) -> bool:
    def holds(term: Obj) -> bool:
        by_label = all(meets(entry, labels_of(node)) for entry in term.get("matchExpressions") or [])
        return by_label and all(
            meets(entry, {"metadata.name": name_of(node)}) for entry in term.get("matchFields") or []
        )

    return not terms or any(map(holds, terms))


def describe_terms(terms: list[Obj]) -> str:
    entries = [
        entry for term in terms for part in ("matchExpressions", "matchFields") for entry in term.get(part) or []
    ]
    return "; ".join(f"{e.get('key')} {e.get('operator')} {', '.join(e.get('values') or [])}".strip() for e in entries)


def pinned_volumes(snapshot: Snapshot, pod: Obj) -> Iterator[tuple[Ref, Ref, list[Obj]]]:
    """Each claim of the pod whose volume lives on certain nodes: claim, volume, and the terms that say where."""
    for name in claims_of(pod):
        claim = Ref("PersistentVolumeClaim", namespace_of(pod), name)
        volume = Ref("PersistentVolume", "", dig(snapshot.get(claim), "spec.volumeName", ""))
        if terms := dig(snapshot.get(volume), "spec.nodeAffinity.required.nodeSelectorTerms"):
            yield claim, volume, terms


def _absent_claim(snapshot: Snapshot, ref: Ref, pod: Obj) -> Iterator[Finding]:
    """The input may lack claims altogether, and still have their events."""
    said = [
        e.message for e in snapshot.events_about(pod, "FailedScheduling")[:1] if f'"{ref.name}" not found' in e.message
    ]
    if (snapshot.lacks(ref) or said) and snapshot.is_older(pod, 10):
        summary = f"{ref} does not exist, and {Ref.of(pod)} needs it"
        yield Finding(
            cause="storage.claim-missing",
            object=ref,
            summary=summary,
            evidence=tuple(said),
            via=(Ref.of(pod),),
            grace=60,
        )
    elif not snapshot.knows(ref.kind, ref.namespace):
        stand_in = {"kind": ref.kind, "metadata": {"namespace": ref.namespace, "name": ref.name}}
        yield from _provisioning_failure(snapshot, stand_in, (Ref.of(pod),))


def _trouble_of(snapshot: Snapshot, claim: Obj, pod: Obj | None) -> Iterator[Finding]:
    ref, via, phase = Ref.of(claim), (Ref.of(pod),) if pod else (), dig(claim, "status.phase")
    said = partial(Finding, object=ref, via=via)
    if is_terminating(claim):
        if pod and not node_of(pod):
            summary = f"{ref} is being deleted, so {Ref.of(pod)} cannot be scheduled"
            yield said(cause="storage.claim-deleted", summary=summary, advice="delete the pod too", grace=60)
    elif phase == "Lost":
        summary = f"{ref} has lost its volume, {dig(claim, 'spec.volumeName')}"
        yield said(cause="storage.volume-lost", summary=summary, grace=20)
    elif phase == "Bound":
        yield from _not_resized(snapshot, claim, via)
        if pod and not node_of(pod):
            yield from _on_lost_node(snapshot, pod, ref)
    elif phase == "Pending" and (found := next(_why_unbound(snapshot, claim, via), None)):
        yield found


def _why_unbound(snapshot: Snapshot, claim: Obj, via: tuple[Ref, ...]) -> Iterator[Finding]:
    """The first one counts."""
    ref, wanted = Ref.of(claim), dig(claim, "spec.storageClassName")
    classes = {name_of(found): found for found in snapshot.all("StorageClass")}
    volumes, named = _volumes_for(snapshot, claim), dig(claim, "spec.volumeName")
    said = tuple(
        e.message for e in snapshot.events_about(claim, "ProvisioningFailed", "FailedBinding", "VolumeMismatch")[:1]
    )
    is_static = named or not wanted or dig(classes.get(wanted), "provisioner") == "kubernetes.io/no-provisioner"
    lacks_class = wanted and wanted not in classes and (snapshot.knows("StorageClass") or "not found" in "".join(said))
    is_awaited = via or dig(classes.get(wanted), "volumeBindingMode") != "WaitForFirstConsumer"
    unbound = partial(Finding, object=ref, via=via, evidence=said)
    if lacks_class and not volumes and not named:
        yield unbound(
            cause="storage.class-missing",
            summary=f"{ref} asks for the storage class {wanted}, which the cluster does not have",
            evidence=(*said, f"it has: {', '.join(classes)}" if classes else ""),
            advice="name one that exists, or none for the default",
            grace=20,
        )
    has_default = any(
        dig(found, "metadata.annotations", {}).get(DEFAULT_CLASS_ANNOTATION) == "true" for found in classes.values()
    )
    if wanted is None and not (volumes or named or has_default) and snapshot.is_older(claim, 5):
        summary = f"{ref} names no storage class, and the cluster has no default one"
        advice = "name a class, or mark one as the default"
        yield unbound(cause="storage.no-default-class", summary=summary, advice=advice, grace=30)
    if (
        (is_static or lacks_class)
        and is_awaited
        and snapshot.is_older(claim, 5)
        and (snapshot.knows("PersistentVolume") or _was_refused(snapshot, via, said))
    ):
        yield from _no_fitting_volume(snapshot, claim, said, via)
    yield from _provisioning_failure(snapshot, claim, via)


def _was_refused(snapshot: Snapshot, via: tuple[Ref, ...], said: tuple[str, ...]) -> bool:
    """An input without volumes does not show that there are none, unless the binder or the scheduler says so."""
    refusal = condition_of(snapshot.get(via[0]) or {}, "PodScheduled").get("message", "") if via else ""
    return bool(said) or "available persistent volumes" in refusal


def _volumes_for(snapshot: Snapshot, claim: Obj) -> list[Obj]:
    if named := dig(claim, "spec.volumeName"):
        return having(snapshot, "PersistentVolume", None, name_keys, named)
    return having(snapshot, "PersistentVolume", None, _class_keys, dig(claim, "spec.storageClassName", ""))


def _class_keys(volume: Obj) -> list[str]:
    return [dig(volume, "spec.storageClassName", "")]


def _holder_keys(volume: Obj) -> list[tuple[str, str]]:
    return [(dig(volume, "spec.claimRef.namespace"), dig(volume, "spec.claimRef.name"))]


@per_snapshot
def _misfits(snapshot: Snapshot, asked: str, is_unknown: bool) -> dict[Ref, str] | None:
    """Why the volumes most worth naming do not fit; None if one does. The claim is JSON, so like ones share this."""
    claim = json.loads(asked)
    misfits = [
        (Ref.of(it), _misfit(it, claim) or (f"is free, with {dig(it, 'spec.capacity.storage')}" if is_unknown else ""))
        for it in _volumes_for(snapshot, claim)
    ]
    released = [misfit for misfit in misfits if misfit[1].startswith("is Released")]
    free_first = sorted(misfits, key=lambda misfit: misfit[1].startswith("is bound"))
    return dict(free_first[:3] + released[:1]) if all(reason for _, reason in misfits) else None


def _no_fitting_volume(
    snapshot: Snapshot, claim: Obj, said: tuple[str, ...], via: tuple[Ref, ...]
) -> Iterator[Finding]:
    ref = Ref.of(claim)
    size, wanted = dig(claim, "spec.resources.requests.storage"), dig(claim, "spec.volumeName")
    is_reserved = having(snapshot, "PersistentVolume", None, _holder_keys, (ref.namespace, ref.name))
    asked = json.dumps(claim if is_reserved else {"spec": claim.get("spec")}, default=str)
    # `describe` does not show what a claim asks for.
    misfits = _misfits(snapshot, asked, not size and _was_refused(snapshot, via, said))
    if misfits is None:
        return  # one fits, so the scheduler's reasons tell more
    if released := next((volume for volume, reason in misfits.items() if reason.startswith("is Released")), None):
        yield Finding(
            cause="storage.volume-released",
            object=released,
            summary=f"{released} would fit {ref}, but {misfits[released]}",
            advice="remove its spec.claimRef to use it again, or delete it",
            via=(*via, ref),
            grace=45,
        )
    which = f"the volume {wanted}" if wanted else f"a volume of class {dig(claim, 'spec.storageClassName') or '(none)'}"
    which += f" with {size}" if size else ""
    yield Finding(
        cause="storage.no-volume",
        object=ref,
        summary=f"{ref} needs {which}, and none is free that fits; nothing provisions one",
        evidence=(*(f"{volume} {reason}" for volume, reason in list(misfits.items())[:3]), *said),
        advice="add a volume that fits, or use a class that provisions",
        via=via,
        grace=60,
    )


def _misfit(volume: Obj, claim: Obj) -> str:
    size, holder = dig(volume, "spec.capacity.storage"), dig(volume, "spec.claimRef", {})
    modes = dig(volume, "spec.accessModes", [])
    if parse_quantity(size) < parse_quantity(dig(claim, "spec.resources.requests.storage")):
        return f"has a capacity of only {size}"
    if lacking := set(dig(claim, "spec.accessModes", [])) - set(modes):
        return f"has the access modes {', '.join(modes)}, not {', '.join(sorted(lacking))}"
    if dig(volume, "spec.volumeMode", "Filesystem") != dig(claim, "spec.volumeMode", "Filesystem"):
        return f"has the volumeMode {dig(volume, 'spec.volumeMode')}"
    if dig(volume, "spec.storageClassName", "") != dig(claim, "spec.storageClassName", ""):
        return f"has the storage class {dig(volume, 'spec.storageClassName') or '(none)'}"
    if not selects(dig(claim, "spec.selector", {}), volume):
        return "lacks the labels that the claim selects"
    if dig(volume, "status.phase") == "Released":
        return f"is Released: its claimRef still names the deleted claim {holder.get('namespace')}/{holder.get('name')}"
    is_ours = (holder.get("namespace"), holder.get("name")) == (namespace_of(claim), name_of(claim))
    return f"is bound to {holder.get('namespace')}/{holder.get('name')}" if holder and not is_ours else ""


def _provisioning_failure(snapshot: Snapshot, claim: Obj, via: tuple[Ref, ...]) -> Iterator[Finding]:
    ref = Ref.of(claim)
    events = snapshot.events_about(
        claim, "ProvisioningFailed", "ProvisioningSucceeded", "ExternalProvisioning", "FailedBinding"
    )
    if any(event.reason == "ProvisioningSucceeded" for event in events):
        return
    said = partial(Finding, object=ref, via=via)
    if failure := next((event.message for event in events if event.reason != "ExternalProvisioning"), None):
        said = partial(said, summary=f"no volume can be provisioned for {ref}", evidence=(failure,), grace=90)
        no_class = "storageclass" in failure and "not found" in failure
        yield said(cause="storage.class-missing" if no_class else "storage.provisioning-failed")
    elif events and snapshot.is_older(claim, 20) and not snapshot.events_about(claim, "Provisioning"):
        yield said(
            cause="storage.provisioner-silent",
            summary=f"the provisioner of {ref} does not answer",
            evidence=(events[0].message,),
            advice="check that the storage class's provisioner is installed and running",
            depth=Depth.LIKELY,
            grace=120,
        )


def _on_lost_node(snapshot: Snapshot, pod: Obj, claim: Ref) -> Iterator[Finding]:
    nodes = snapshot.all("Node")
    for pinned_claim, volume, terms in pinned_volumes(snapshot, pod):
        if pinned_claim == claim and snapshot.knows("Node") and not any(node_matches(terms, node) for node in nodes):
            yield Finding(
                cause="storage.pinned-to-lost-node",
                object=volume,
                summary=f"{volume} is pinned to a node that the cluster does not have: {describe_terms(terms)}",
                evidence=(f"the nodes: {', '.join(map(name_of, nodes[:8]))}",),
                advice="delete the claim and the pod, if the other members hold the data",
                via=(Ref.of(pod), claim),
                grace=25,
            )


def _not_resized(snapshot: Snapshot, claim: Obj, via: tuple[Ref, ...]) -> Iterator[Finding]:
    asked, held = dig(claim, "spec.resources.requests.storage"), dig(claim, "status.capacity.storage")
    events = snapshot.events_about(claim, "VolumeResizeFailed", "ExternalExpanding", "FileSystemResizeFailed")
    if held and parse_quantity(asked) > parse_quantity(held) and events:
        yield Finding(
            cause="storage.not-resized",
            object=Ref.of(claim),
            summary=f"{Ref.of(claim)} asks for {asked} and still has {held}: it is not being resized",
            evidence=(events[0].message,),
            via=via,
            depth=Depth.LIKELY,
        )
