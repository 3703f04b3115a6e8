"""Tells an operator's log from that of the pods that it runs."""

import re

from seatrial.diagnose.logs import Entry
from seatrial.diagnose.passages import passages, read_log
from seatrial.model import kinds
from seatrial.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of, namespace_of, owner_refs
from seatrial.model.pods import statuses_of
from seatrial.model.snapshot import LogSource, Snapshot, per_snapshot

OPERATOR_NAME = re.compile(r"operator|controller|manager", re.I)
_OPERATOR_TALK = re.compile(r"[Rr]econcil|is forbidden: User|[Rr]equeu|reflector\.go|leaderelection")
_FEW = 6
_LINES_READ = 5000
"""Enough for the end of a file and for what is kept of its earlier lines."""


@per_snapshot
def is_operator(snapshot: Snapshot, pod: Obj) -> bool:
    namespace, name = namespace_of(pod), name_of(pod)
    if snapshot.operator_namespace:
        return namespace == snapshot.operator_namespace
    if (namespace == "kube-system" and "operator" not in name) or _is_member(snapshot, pod):
        return False
    containers = [str(container.get("name")) for container in dig(pod, "spec.containers", [])]
    logs = (snapshot.logs.get(LogSource(namespace, name, container), []) for container in containers)
    is_named_so = any(map(OPERATOR_NAME.search, [name, *containers, labels_of(pod).get("control-plane", "")]))
    return is_named_so or any(_OPERATOR_TALK.search(line.text) for lines in logs for line in lines[-50:])


def _is_member(snapshot: Snapshot, pod: Obj) -> bool:
    """Owned by a node, a custom resource or its StatefulSet. A member's agent talks much like an operator."""
    owners = owner_refs(pod)
    above = [ref for owner in owners for ref in owner_refs(snapshot.get(owner._replace(kind="StatefulSet")) or {})]
    return any(owner.kind not in kinds.BUILT_IN or owner.kind == "Node" for owner in [*owners, *above])


@per_snapshot
def current_log(snapshot: Snapshot, pod: Obj, container: str) -> list[Entry]:
    """The end of the log of the run that goes on; empty if there is none."""
    status = next((status for status in statuses_of(pod) if status.get("name") == container), {})
    running = dig(status, "state.running")
    most = _LINES_READ if is_operator(snapshot, pod) else 400
    return read_log(snapshot, pod, container, running, most) if running and not is_terminating(pod) else []


@per_snapshot
def logs_were_chosen(snapshot: Snapshot) -> bool:
    """Somebody who brings a few logs has picked them for what they show. A test or a bundle takes all there are."""
    pods = {source[:2] for source in snapshot.logs if source.container}
    return not snapshot.operator_namespace and len(pods) <= _FEW


@per_snapshot
def operator_logs(snapshot: Snapshot) -> list[tuple[Ref, list[Entry]]]:
    """A log that belongs to no known pod counts as an operator's, except for a bundle's files from its hosts."""
    found = []
    for source, lines in snapshot.logs.items():
        ref = Ref("Pod", source.namespace, source.pod) if source.container else Ref("Log", "", source.pod)
        is_of_host = not (source.container or logs_were_chosen(snapshot) or "operator" in ref.name.rpartition("/")[2])
        if pod := snapshot.get(Ref("Pod", source.namespace, source.pod)):
            found += [(ref, current_log(snapshot, pod, source.container))] if is_operator(snapshot, pod) else []
        elif not snapshot.knows("Pod", source.namespace) and not is_of_host:
            found.append((ref, passages(lines[-_LINES_READ:], snapshot.now)))
    return found
