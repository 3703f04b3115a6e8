"""The pods that the harness itself runs: a script on the stock Python image, so no image needs publishing."""

from collections.abc import Sequence
from pathlib import Path

from seatrial.model import kinds
from seatrial.model.marks import HELPER_LABEL, SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, dig, name_of, namespace_of
from seatrial.model.pods import CONTROL_PLANE, is_ready, state_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.provision.access import Access

ON_CONTROL_PLANE = {"matchExpressions": [{"key": CONTROL_PLANE, "operator": "Exists"}]}
# A helper pod is not evicted when its node fails, but it is not scheduled on a node that has already failed.
TOLERATIONS = [
    {"key": CONTROL_PLANE, "operator": "Exists"},
    {"operator": "Exists", "effect": "NoExecute"},
]


def script_command(script: Path, *arguments: str) -> list[str]:
    # Kubernetes expands $(NAME) in a command, and reads $$ as a plain $.
    return [part.replace("$", "$$") for part in ("python3", "-u", "-c", script.read_text(), *arguments)]


def unprivileged_pod(name: str, image: str, command: Sequence[str], **container: object) -> Obj:
    """A pod spec that the `restricted` Pod Security level admits."""
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    resources = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "tolerations": TOLERATIONS,
        "securityContext": {"runAsUser": 65534, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": name,
                "image": image,
                "command": list(command),
                "securityContext": security,
                "resources": resources,
            }
            | container
        ],
    }


def helper_object(kind: str, name: str, namespace: str, role: str, **content: object) -> Obj:
    metadata = {"name": name, "namespace": namespace, "labels": {HELPER_LABEL: role}}
    return {"apiVersion": kinds.BUILT_IN[kind].api_version, "kind": kind, "metadata": metadata, **content}


def system_namespace() -> Obj:
    labels = {HELPER_LABEL: "system", "pod-security.kubernetes.io/enforce": "privileged"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE, "labels": labels}}


def ensure_system_namespace(access: Access) -> None:
    access.kube.apply(system_namespace())
    # The controller manager creates this too, but sometimes too late for the first pod.
    access.kube.apply(helper_object("ServiceAccount", "default", SYSTEM_NAMESPACE, "system"))


def start_pod(access: Access, pod: Obj, what: str) -> Obj:
    access.kube.apply(pod)
    found: list[Obj] = []

    def running(view: View) -> Verdict:
        found.append(view.get(kinds.POD, name_of(pod), namespace_of(pod)) or {})
        return Verdict(is_ready(found[-1]) and bool(dig(found[-1], "status.podIP")), state_of(found[-1]))

    access.waiter.expect(f"{what} to start", running, 180)
    return found[-1]
