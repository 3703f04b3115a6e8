"""The API server and the nodes. What the test broke on purpose is background, not the infrastructure's fault."""

from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.lookups import having
from seatrial.model.objects import Obj, Ref, condition_of, dig, is_true, name_of
from seatrial.model.pods import is_finished, is_ready
from seatrial.model.snapshot import Snapshot

_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")


def _own_faults(snapshot: Snapshot) -> list[str]:
    return [f"the test's own fault is in effect: {', '.join(snapshot.faults)}"] if snapshot.faults else []


def api_server(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.api_error:
        on_purpose = _own_faults(snapshot)
        yield Finding(
            cause="api.unreachable",
            object=Ref("APIServer", "", "kubernetes"),
            summary=f"the API server has not answered for {snapshot.now - snapshot.api_down_since:.0f} s, "
            "so what follows is what was seen until then",
            evidence=(snapshot.api_error, *on_purpose),
            advice="wait after the fault's block, not inside it" if on_purpose else "read nodes/*.log in the recording",
            depth=Depth.ROOT,
            infrastructure=not on_purpose,
        )


def troubled_node(snapshot: Snapshot, node: Obj) -> Iterator[Finding]:
    ready = condition_of(node, "Ready")
    pressed = [condition_of(node, name) for name in _PRESSURES if is_true(node, name)]
    is_down = bool(ready) and ready.get("status") != "True"
    if not is_down and not pressed:
        return
    hosted = having(snapshot, "Pod", None, "spec.nodeName", name_of(node))
    at_work = (pod for pod in hosted if dig(pod, "status.phase") != "Succeeded")
    suffering = [pod for pod in at_work if not (is_finished(pod) if is_down else is_ready(pod))]
    condition = ready if is_down else pressed[0]
    yield Finding(
        cause="node.not-ready" if is_down else "node.pressure",
        object=Ref.of(node),
        summary=f"{Ref.of(node)} " + ("is NotReady" if is_down else f"has {condition['type']}"),
        evidence=(
            f"{condition.get('reason', '')}: {condition.get('message', '')}",
            f"pods on it: {', '.join(map(name_of, suffering[:6]))}" if suffering else "",
            *_own_faults(snapshot),
        ),
        advice="" if snapshot.faults else "look at the node's kubelet, disk and memory",
        via=tuple(map(Ref.of, suffering[:1])),
        depth=Depth.ROOT if suffering and not snapshot.faults else Depth.SYMPTOM,
        infrastructure=not snapshot.faults,
    )
