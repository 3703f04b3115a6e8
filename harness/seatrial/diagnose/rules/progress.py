"""Changes that an operator never finishes, and those that it makes for ever."""

import re
from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import INFO, fold
from seatrial.diagnose.lookups import pods_selected
from seatrial.diagnose.resources import LONG, Resource, resources_of
from seatrial.diagnose.status import Tone, is_busy
from seatrial.model.objects import Obj, Ref, created_at, dig, is_terminating, labels_of, name_of, owner_refs
from seatrial.model.pods import containers_of, is_ready
from seatrial.model.snapshot import Snapshot, per_snapshot
from seatrial.model.wording import counted

_COUNTS = ("replicas", "instances", "size", "members", "numberOfInstances")
_IMAGES = ("image", "imageName", "dockerImage")
_PAUSE = re.compile(r"pause|suspend|unmanaged|reconciliation-?loop|hibernat", re.I)
_REWRITES = re.compile(r"patch|updat|roll|restart|recreat|differ|not match|changed", re.I)
_ROLLS = re.compile(r"rolling (update|restart)|\b(rolling|restarting|recreating) (the )?(pod|instance)", re.I)
_CHANGE = re.compile(r"upgrad|\broll|restart|scal(e|ing)|decommission|drain|evict|switchover|rebalanc|migrat", re.I)
_TURNS = 4
_RECENT = 900


def stalls(snapshot: Snapshot) -> Iterator[Finding]:
    owned: set[Ref] = set()
    for resource in resources_of(snapshot):
        owned.update(map(Ref.of, resource.descendants))
        if is_stalled(resource):
            yield _stall(resource)
    for stateful_set in snapshot.all("StatefulSet"):  # its resource may not be in the input
        outdated, pods = outdated_of(snapshot, stateful_set)
        is_operated = dig(stateful_set, "metadata.ownerReferences") and Ref.of(stateful_set) not in owned
        if is_operated and outdated and all(is_ready(pod) and snapshot.is_older(pod, LONG) for pod in pods):
            yield Finding(
                cause="operator.stalled",
                object=Ref.of(stateful_set),
                summary=f"the update of {Ref.of(stateful_set)} does not move, though every pod is Ready",
                evidence=(_lag_of(stateful_set, outdated, pods),),
                advice="read the status of its owner, and the operator's log",
                depth=Depth.SYMPTOM,
            )


def is_stalled(resource: Resource) -> bool:
    """Something is under way or left to do, and nothing has moved for long."""
    if not (resource.signs or resource.descendants or resource.is_spoken_of):
        return False  # plain configuration
    busy = [sign for sign in resource.signs if sign.tone == Tone.BUSY]
    waits = [line for line in resource.waits if line.span >= LONG] if not resource.is_well else []
    if not resource.has_lasted(resource.pods_moved_at, 60 if _has_not_begun(resource) else LONG):
        return False
    is_named = any(resource.is_named_in(line.text) for line in waits)
    if waits and (resource.signs or is_named or not all(map(is_ready, resource.pods))):
        return True
    if _left_to_do(resource) or busy:
        steps = [event.first for event in resource.snapshot.events_about(resource.obj) if not event.warning]
        began = max([0, *steps, *(sign.since or 0 for sign in resource.signs)])
        # A backup takes as long as its data needs.
        is_at_work = resource.is_one_shot and (resource.pods or not resource.has_lasted(resource.born, _RECENT))
        return not is_at_work and (bool(waits) or resource.has_lasted(began, 60 if _has_not_begun(resource) else LONG))
    held_up = [line for line in resource.waits if resource.pods and _CHANGE.search(line.example)]
    return any(line.span >= LONG and resource.is_named_in(line.text) for line in held_up)


def _stall(resource: Resource) -> Finding:
    ref, left, states = resource.ref, _left_to_do(resource), [sign.text for sign in resource.signs]
    minutes = (resource.snapshot.now - resource.pods_moved_at) // 60
    still = f"; no pod has changed for {minutes:.0f} min" if minutes >= 1 and resource.pods else ""
    paused, remarks = _pause_of(resource.obj), resource.remarks(errors_first=False)
    all_ready = all(map(is_ready, resource.pods))
    # An operator that logs its work, or waits for a member to recover, may yet go on.
    is_hopeless = _has_not_begun(resource) and resource.is_left_alone and all(map(is_busy, states))
    return Finding(
        cause="operator.stalled",
        object=ref,
        summary=f"the operator does not get on with {ref}: {[*left, *states, 'it keeps waiting'][0]}{still}",
        evidence=(paused, "; ".join([*left, *states][1:7]), *remarks),
        advice="find why what it waits for does not come about" if resource.waits else "read the operator's log",
        depth=Depth.LIKELY if all_ready and (left or remarks or paused) else Depth.SYMPTOM,
        grace=120 if is_hopeless else None,
    )


def _pause_of(obj: Obj) -> str:
    spec = obj["spec"] if isinstance(obj.get("spec"), dict) else {}
    settings = {f"spec.{key}": value for key, value in spec.items()} | dig(obj, "metadata.annotations", {})
    pairs = ((key, str(value).lower()) for key, value in settings.items() if _PAUSE.search(key))
    return next((f"{key} is {value}" for key, value in pairs if value in ("true", "on", "disabled")), "")


def _stateful_sets(resource: Resource) -> list[Obj]:
    return [obj for obj in resource.descendants if obj["kind"] == "StatefulSet"]


@per_snapshot
def outdated_of(snapshot: Snapshot, stateful_set: Obj) -> tuple[list[Obj], list[Obj]]:
    """Its pods on an old revision, and all of them."""
    selector, wanted = dig(stateful_set, "spec.selector"), dig(stateful_set, "status.updateRevision")
    pods = pods_selected(snapshot, Ref.of(stateful_set).namespace, selector) if selector else []
    revisions = ((pod, labels_of(pod).get("controller-revision-hash", wanted)) for pod in pods)
    return [pod for pod, revision in revisions if wanted and revision != wanted], pods


def _lag_of(stateful_set: Obj, outdated: list[Obj], pods: list[Obj]) -> str:
    names = ", ".join(map(name_of, outdated[:4]))
    partition = dig(stateful_set, "spec.updateStrategy.rollingUpdate.partition")
    held = f", with its partition at {partition}" if partition else ""
    return (
        f"{Ref.of(stateful_set)} has {len(outdated)} of {counted(len(pods), 'pod')} on an old revision ({names}){held}"
    )


def _has_not_begun(resource: Resource) -> bool:
    """A new image is asked for, and no pod has it."""
    templates = (dig(stateful_set, "spec.template", {}) for stateful_set in _stateful_sets(resource))
    asked = [str(c.get("image")) for template in templates for c in dig(template, "spec.containers", [])]
    is_rolled = not any(outdated_of(resource.snapshot, stateful_set)[0] for stateful_set in _stateful_sets(resource))
    return bool(_new_image(resource)) or (not is_rolled and not all(_is_run(resource, image) for image in asked))


def _is_run(resource: Resource, image: str) -> bool:
    """A webhook may swap the registry or add a digest."""
    running = (str(container.get("image")) for pod in resource.pods for container in containers_of(pod))
    return any(image.rpartition("/")[2].partition("@")[0] in other for other in running)


def _new_image(resource: Resource) -> str:
    """An image of the spec of which the pods run another tag."""
    for key in _IMAGES:
        image = dig(resource.obj, f"spec.{key}")
        if isinstance(image, str) and ":" in image and _is_run(resource, image.rpartition(":")[0] + ":"):
            return "" if _is_run(resource, image) else f"spec.{key} is {image}, which no pod runs"
    return ""


def _left_to_do(resource: Resource) -> list[str]:
    found = []
    for stateful_set in _stateful_sets(resource):
        outdated, pods = outdated_of(resource.snapshot, stateful_set)
        if outdated and not any(map(is_terminating, pods)):
            found.append(_lag_of(stateful_set, outdated, pods))
    return list(filter(None, [*found, _new_image(resource), _miscount(resource)]))


def _miscount(resource: Resource) -> str:
    """Only where the spec has one count, and the resource one set of members for it to be about."""
    counts = {key: count for key in _COUNTS if isinstance(count := dig(resource.obj, f"spec.{key}"), int)}
    sets = _stateful_sets(resource)
    named = (pod for pod in resource.pods if name_of(pod).startswith(resource.ref.name))
    own = [pod for pod in named if any(owner.kind == resource.ref.kind for owner in owner_refs(pod))]
    actual = dig(sets[0], "spec.replicas", 1) if len(sets) == 1 else len(own) if not sets else 0
    if len(counts) != 1 or not actual or dig(resource.obj, "metadata.generation") == 1:
        return ""
    [(key, wanted)] = counts.items()
    # The count may be that of each shard.
    is_sharded = (
        wanted and actual % wanted == 0 and re.search("shard|master|leader|rack", str(resource.obj["spec"]), re.I)
    )
    return "" if actual == wanted or is_sharded else f"spec.{key} is {wanted}, but it has {counted(actual, 'member')}"


def endless_rolls(snapshot: Snapshot) -> Iterator[Finding]:
    """A pod template that comes out differently at each pass, though the resource stays as it is."""
    for resource in resources_of(snapshot):
        for obj in (resource.obj, *resource.descendants):
            if turns := _turns_of(resource, obj):
                ref = Ref.of(obj)
                generation, edits = (dig(it, "metadata.generation", 1) for it in (obj, resource.obj))
                said = [it for it in fold(resource.log, INFO) if it.count >= _TURNS and _REWRITES.search(it.example)]
                yield Finding(
                    cause="rollout.endless",
                    object=ref,
                    summary=f"the operator rolls the pods of {ref} again and again, though the resource stays as it is",
                    evidence=(
                        f"it is at generation {generation}"
                        + f", and {resource.ref} at {edits}" * (ref != resource.ref),
                        turns,
                        *(f"the operator logs: {line.quoted()}" for line in said[:2]),
                    ),
                    advice="compare two revisions (kubectl rollout history) for map order, a time or a default",
                    depth=Depth.LIKELY if obj is resource.obj else Depth.ROOT,
                )


def _turns_of(resource: Resource, obj: Obj) -> str:
    """What shows that it has rolled more often than the resource was edited, and still does."""
    snapshot, edits = resource.snapshot, dig(resource.obj, "metadata.generation", 1)
    if obj is resource.obj:  # where the operator replaces the pods itself, no generation need grow
        youngest, least = max(map(created_at, resource.pods), default=0), 4 * edits + 8
        events = [e for e in snapshot.events_about(obj) if _ROLLS.search(e.message) and youngest >= e.last - e.pause]
    # An operator may rightly write a workload once for each member, as it lowers a partition.
    elif obj["kind"] in ("StatefulSet", "Deployment") and dig(obj, "metadata.generation", 0) >= max(
        10, edits * (dig(obj, "spec.replicas", 1) + 2)
    ):
        least = max(_TURNS, edits + 2)
        events = snapshot.events_about(obj, "SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet")
        sets = (it for it in resource.descendants if it["kind"] == "ReplicaSet" and Ref.of(obj) in owner_refs(it))
        if (fresh := sum(snapshot.age(it) < _RECENT for it in sets)) >= least:
            return f"it has made {fresh} ReplicaSets in {_RECENT // 60} min"
    else:
        return ""
    for event in events:
        is_current = snapshot.now - event.last <= max(5 * event.pause, 60)
        if event.repeats >= least and event.last - event.first >= 60 and is_current and not event.warning:
            return f'x{event.repeats} "{event.message}"'
    return ""
