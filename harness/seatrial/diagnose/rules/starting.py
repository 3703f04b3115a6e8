"""Containers that never get to run: their image, configuration, command, security context or mounts."""

import re

from seatrial.diagnose.findings import Finding
from seatrial.diagnose.rules.absences import absent
from seatrial.diagnose.rules.patterns import Pattern, first_match
from seatrial.model.events import Event
from seatrial.model.images import MISSING_IMAGES
from seatrial.model.objects import Obj, Ref, dig, namespace_of
from seatrial.model.pods import statuses_of
from seatrial.model.snapshot import Snapshot

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_PULL_FAILURES = (
    Pattern(
        r"InvalidImageName|invalid reference format",
        "image.invalid-name",
        "is not a valid name",
        "correct the image's name",
        10,
    ),
    Pattern(
        r"ErrImageNeverPull",
        "image.not-loaded",
        "is not on the node, and its pull policy is Never",
        "load it with --seatrial-image",
        15,
    ),
    Pattern(
        r"toomanyrequests|429 Too Many|rate limit",
        "image.rate-limited",
        "is held back by the registry's rate limit",
        "log in to the registry, or use a mirror",
        120,
        infrastructure=True,
    ),
    Pattern(
        r"no match for platform|no matching manifest",
        "image.wrong-platform",
        "has no build for the node's platform",
        "build it for the nodes' architecture",
        15,
    ),
    Pattern(
        r"not found|NotFound|manifest unknown", "image.not-found", "does not exist", "correct the name or the tag", 15
    ),
    Pattern(
        r"unauthorized|denied|40[13] [A-Z]|authoriz",
        "image.denied",
        "is private, or does not exist",
        "check the name, and the pod's imagePullSecrets",
        20,
    ),
    Pattern(
        r"no space left",
        "image.no-space",
        "does not fit on the node's disk",
        "free space on the node",
        45,
        infrastructure=True,
    ),
    Pattern(
        r"dial tcp|lookup |timeout|connection re|TLS|x509|EOF|50[0-4] [A-Z]",
        "image.unreachable",
        "cannot be pulled: its registry cannot be reached",
        "check the registry's name and the network, or load the image with --seatrial-image",
        45,
        infrastructure=True,
    ),
    Pattern(r"", "image.pull-failed", "cannot be pulled", "pull it by hand to see why", 60),
)
_TOO_SMALL = Pattern(
    r"OOM|memory limit too low",
    "container.oom",
    "cannot even start within its memory limit",
    "raise resources.limits.memory; `m` is a thousandth of a byte, `Mi` a mebibyte",
    20,
)
_START_FAILURES = (
    Pattern(
        r"(?i)runAsNonRoot|non-root|securityContext|seccomp|apparmor|sysctl|privileged",
        "container.security-context",
        "is refused by its security context",
        "set a numeric runAsUser, or relax the securityContext",
        20,
    ),
    Pattern(
        r"exec: |executable file|no command specified|exec format",
        "container.command",
        "cannot run its command",
        "check the command against what the image holds",
        20,
    ),
    _TOO_SMALL,
    Pattern("", "container.cannot-start", "cannot be started", grace=90),
)
_SANDBOX = Pattern("sysctl", "node.sandbox", "gets no sandbox", "look at the node's runtime and network plugin", 120)
_SETUP_FAILURES = (
    Pattern("Multi-Attach", "storage.attached-elsewhere", "has a volume that another node still holds", grace=None),
    Pattern("^Failed(Mount|Attach)", "storage.mount-failed", "has a volume that cannot be mounted", grace=120),
    _TOO_SMALL._replace(matches="OOM|memory limit", grace=30),
    _SANDBOX,
    _SANDBOX._replace(infrastructure=True),
)
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) (?:\S+/)?(\S+)")
_MISSING_OBJECT = re.compile(r'(secret|configmap) "([^"]+)" not found')
_MISSING_ITEM = re.compile(r'for volume "([^"]+)" : .*references non-existent (?:config|secret) key: (\S+)')
_KINDS = {"secret": "Secret", "configmap": "ConfigMap"}
# An operator may make a pod first and its Secret a moment later, and the kubelet retries only so often.
_CONFIG_GRACE = 45


def title_of(pod: Obj, container: Obj) -> str:
    """A row of a table does not name the container."""
    return f"container {container['name']} of {Ref.of(pod)}" if container["name"] else f"a container of {Ref.of(pod)}"


def events_of(snapshot: Snapshot, pod: Obj, container: Obj, reason: str) -> list[Event]:
    """Those of the pod that are not about another of its containers."""
    field = f"{{{container['name']}}}" if container["name"] else ""
    return [event for event in snapshot.events_about(pod, reason) if not event.field or field in event.field]


def cannot_start(snapshot: Snapshot, pod: Obj, container: Obj, status: Obj) -> Finding | None:
    reason, message = dig(status, "state.waiting.reason", ""), dig(status, "state.waiting.message", "")
    who = title_of(pod, container)
    if reason in _PULL_REASONS:
        return _pull_failure(snapshot, pod, container, f"{reason}: {message}")
    ended = dig(status, "state.terminated") or (dig(status, "lastState.terminated") if reason else None) or {}
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        message = ended.get("message", message)
    elif not reason.endswith(("Error", "Forbidden")):
        return None
    if found := _missing_config(snapshot, pod, message):
        return found
    row = first_match(_START_FAILURES, message)
    detail = {
        "container.command": "command: " + " ".join(map(str, container.get("command") or ["the image's own"])),
        "container.oom": f"its limit: {dig(container, 'resources.limits.memory')}",
    }
    return row.finding(Ref.of(pod), who, message, detail.get(row.cause, ""))


def stuck_before_containers(snapshot: Snapshot, pod: Obj) -> Finding | None:
    """Mounts and the sandbox come first, and only events tell of them."""
    started = any(status.get("containerID") or status.get("imageID") for status in statuses_of(pod))
    waiting = {dig(status, "state.waiting.reason") for status in statuses_of(pod)}
    if started or waiting - {"ContainerCreating", "PodInitializing"} or snapshot.events_about(pod, "Pulling", "Pulled"):
        return None
    events = snapshot.events_about(
        pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"
    )
    for event in events:
        if found := _missing_config(snapshot, pod, event.message):
            return found
    for ref in _required_volumes(pod).values():
        if snapshot.lacks(ref) and snapshot.is_older(pod, 10):
            return absent(snapshot, ref, Ref.of(pod), grace=2 * _CONFIG_GRACE)
    for event in events:
        # "Timed out waiting" only repeats that some other mount failed.
        if "timed out waiting" not in event.message and not _MISSING_OBJECT.search(event.message):
            row = first_match(_SETUP_FAILURES, f"{event.reason} {event.message}")
            limits = ", ".join(str(dig(c, "resources.limits.memory")) for c in dig(pod, "spec.containers", []))
            detail = f"its limit: {limits}" if row.cause == _TOO_SMALL.cause else ""
            return row.finding(Ref.of(pod), str(Ref.of(pod)), event.message, detail)
    return None


def _pull_failure(snapshot: Snapshot, pod: Obj, container: Obj, state: str) -> Finding:
    image = container.get("image", "")
    events = [event.message for event in snapshot.events_about(pod, "Failed") if f'"{image}"' in event.message]
    detail = events[0] if events and len(events[0]) > len(state) - 60 else state
    text = f"{state.partition(':')[0]} {detail.replace(image, '')}"
    row = first_match(_PULL_FAILURES, text)
    always = (
        "its imagePullPolicy is Always, so a copy on the node is not used"
        if container.get("imagePullPolicy") == "Always"
        else ""
    )
    no_secret = [event.message for event in snapshot.events_about(pod, "FailedToRetrieveImagePullSecret")]
    # A name under .invalid can never resolve, on any network.
    row = row._replace(infrastructure=row.infrastructure and not image.partition("/")[0].endswith(".invalid"))
    ref, lead = Ref.of(pod), f"{f'the image {image}'.strip()} of {title_of(pod, container)}"
    if image.startswith(MISSING_IMAGES):
        advice = "see why the operator has not moved the pod off it"
        return row._replace(problem="is the one that this test broke on purpose", advice=advice).finding(ref, lead)
    return row.finding(ref, lead, detail, always, *no_secret[:1])


def _missing_config(snapshot: Snapshot, pod: Obj, message: str) -> Finding | None:
    """None if it has been made since: the kubelet will notice."""
    user = Ref.of(pod)
    if found := _MISSING_OBJECT.search(message):
        ref = Ref(_KINDS[found[1]], user.namespace, found[2])
        return None if snapshot.get(ref) else absent(snapshot, ref, user, message, grace=2 * _CONFIG_GRACE)
    if found := _MISSING_KEY.search(message):
        key, ref = found[1], Ref(found[2], user.namespace, found[3])
    elif (found := _MISSING_ITEM.search(message)) and found[1] in (sources := _required_volumes(pod)):
        key, ref = found[2], sources[found[1]]
    else:
        return None
    keys = sorted({*dig(snapshot.get(ref), "data", {}), *dig(snapshot.get(ref), "stringData", {})})
    if key in keys:
        return None
    return Finding(
        cause="config.key-missing",
        object=ref,
        summary=f"{ref} has no key {key}, which {user} needs",
        evidence=(message, f"its keys: {', '.join(keys)}" if keys else ""),
        advice="add the key, or correct its name in the pod",
        via=(user,),
        grace=_CONFIG_GRACE,
    )


def _required_volumes(pod: Obj) -> dict[str, Ref]:
    return {
        volume.get("name"): Ref(kind, namespace_of(pod), name)
        for volume in dig(pod, "spec.volumes", [])
        for kind, part, key in (("ConfigMap", "configMap", "name"), ("Secret", "secret", "secretName"))
        if (name := dig(volume, f"{part}.{key}")) and not dig(volume, f"{part}.optional")
    }
