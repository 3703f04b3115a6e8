"""Pods of which only a table row or events tell, and what events add to a description."""

import re
from collections.abc import Mapping, Sequence

from seatrial.explain.text.values import NOT_SHOWN, Ago, ago, numbers, shown
from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, condition_of, dig
from seatrial.model.pods import containers_of, statuses_of

_ENDED_BY_KUBELET = re.compile(r"Evicted|OutOf\w+|UnexpectedAdmissionError|NodeAffinity|DeadlineExceeded")
_CONTAINER = re.compile(
    r"(?:restarting failed container|Started container|Created container:?|^Container) (?!image)([a-z0-9-]+)"
)
_PULLED = re.compile(r'(?:Failed to pull|Back-off pulling|Container|Failed to apply default) image(?: tag)? "([^"]+)"')
_STILL_REPORTED = 600
"""The kubelet repeats the event of a trouble that lasts, at least this often."""


def pod_of_row(row: Mapping[str, str]) -> Obj:
    (ready, total), [restarts] = numbers(row["READY"], 2), numbers(row["RESTARTS"], 1)
    since = ago(row["RESTARTS"].partition("(")[2] or row["AGE"])
    is_pending = row["STATUS"] in ("Pending", "SchedulingGated")
    node = shown(row["NODE"]) if row["NODE"] else "" if is_pending else NOT_SHOWN
    pod = _pod(row["STATUS"], node, restarts, since, is_ready=ready == total > 0)
    job = re.fullmatch(r"(?:pod/)?(.+)-\w{5}", row["NAME"])
    if job and row["STATUS"] in ("Completed", "Error") and not restarts:  # another try of that Job may have worked
        pod["metadata"] = {"ownerReferences": [{"kind": "Job", "name": job[1]}]}
    elif row["STATUS"] == "SchedulingGated":
        pod["spec"]["schedulingGates"] = [{"name": NOT_SHOWN}]
    elif is_pending and not node:  # a row does not show whether the scheduler has answered
        refusal = {"type": "PodScheduled", "status": "False", "message": "the scheduler's reason is not in the input"}
        pod["status"]["conditions"].append(refusal)
    return pod


def pod_of_events(ref: Ref, events: Sequence[Event], now: float) -> Obj | None:
    """The pod as its events, oldest first, leave it. None if they do not end in trouble."""
    state, latest = "", events[-1]
    for event in events:
        if (after := _state_after(event)) is not None:
            state, latest = after, event
    # No event says that a probe passes again, so only one that fails right now counts.
    patience = {"Pending": float("inf"), "Running": 15}.get(state, _STILL_REPORTED)
    if not state or now - latest.last > patience:
        return None
    starts = max((event.repeats for event in events if event.reason == "Started"), default=1)
    pod = _pod(state, "" if state == "Pending" else NOT_SHOWN, starts - 1, Ago(now - latest.first), is_ready=False)
    metadata = {
        "name": ref.name,
        "namespace": ref.namespace,
        "creationTimestamp": Ago(now - min(e.first for e in events)),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **pod}


def _state_after(event: Event) -> str | None:
    """As the STATUS column would have it. Empty: well, or gone. None: the event changes nothing."""
    message = event.message
    match event.reason:
        case "FailedScheduling":
            return "" if "skip schedule deleting pod" in message else "Pending"
        case "FailedMount" | "FailedAttachVolume" | "FailedCreatePodSandBox":
            return "ContainerCreating"
        case "BackOff":
            return "ImagePullBackOff" if "pulling image" in message else "CrashLoopBackOff"
        case "Failed" | "InspectFailed" | "ErrImageNeverPull":
            return (
                "ErrImagePull" if re.search(r"(?i)pull|InvalidImageName|image tag", message) else "CreateContainerError"
            )
        case "Unhealthy" if event.repeats > 2 and not message.startswith("Liveness"):
            return "Running"
        case "Killing" if "failed" in message:
            return "CrashLoopBackOff" if event.repeats > 1 else None
        case "Scheduled" | "Started" | "Killing":
            return ""
    return None


def _pod(state: str, node: str, restarts: int, since: Ago, *, is_ready: bool) -> Obj:
    """One nameless container stands for whichever is in that state."""
    is_init, word = state.startswith("Init:"), state.removeprefix("Init:")
    status: Obj = {"name": "", "ready": is_ready, "restartCount": restarts}
    top: Obj = {"phase": "Pending", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
    if word in ("Running", "NotReady", "Terminating"):
        top["phase"], status["state"] = "Running", {"running": {"startedAt": since}}
    elif word == "Completed":
        top["phase"] = "Succeeded"
    elif _ENDED_BY_KUBELET.fullmatch(word):
        top |= {"phase": "Failed", "reason": word}
    elif word == "CrashLoopBackOff":
        top["phase"] = "Running"
        status |= {"state": {"waiting": {"reason": word}}, "lastState": {"terminated": {"reason": "Error"}}}
    elif word in ("Error", "OOMKilled", "StartError"):
        top["phase"], status["state"] = "Running" if restarts else "Failed", {"terminated": {"reason": word}}
    elif is_init and "/" in word:
        status["state"] = {"waiting": {"reason": "PodInitializing"}}
    elif word not in ("Pending", "SchedulingGated"):
        status["state"] = {"waiting": {"reason": word}}
    top["initContainerStatuses" if is_init else "containerStatuses"] = [status] if "state" in status else []
    return {
        "spec": {"nodeName": node, "initContainers" if is_init else "containers": [{"name": "", "image": ""}]},
        "status": top,
    }


def add_what_events_tell(pod: Obj, events: Sequence[Event]) -> None:
    """kubectl prints neither why a container waits nor why a pod has no node. Its events, newest first, say both."""

    def said(*reasons: str) -> list[str]:
        return [event.message for event in events if event.reason in reasons]

    refusal = condition_of(pod, "PodScheduled")
    if refusal.get("status") == "False":
        refusal["message"] = next(iter(said("FailedScheduling")), refusal.get("message", "its events have expired"))
    failures = said("Failed", "InspectFailed", "ErrImageNeverPull")
    for container in containers_of(pod):
        if not container["name"]:
            name = _first(_CONTAINER, said("BackOff", "Killing"))
            container |= {"name": name, "image": _first(_PULLED, failures + said("BackOff"))}
            for status in statuses_of(pod):
                status["name"] = name
    for status in statuses_of(pod):
        waiting = dig(status, "state.waiting", {})
        if waiting.get("reason", "").endswith(("Error", "InvalidImageName")):
            waiting.setdefault("message", next((text for text in failures if " " in text.removeprefix("Error: ")), ""))
        if not status["ready"] and any(text.startswith("Startup") for text in said("Unhealthy")[:1]):
            status["started"] = False


def _first(pattern: re.Pattern[str], messages: Sequence[str]) -> str:
    return next((found[1] for message in messages if (found := pattern.search(message))), "")
