"""Changes an operator's pod template so that it talks to the relay, changes it back, and copies it."""

import copy
from collections.abc import Iterable

from seatrial.model.lanes import COPY_LABEL, copy_id_for
from seatrial.model.objects import Obj, dig, name_of, namespace_of, uid_of

AUTHORITY = "seatrial-relay"
"""The ConfigMap with the relay's authority, and the volume that holds it."""
_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_VARIABLES = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
NAMES = ("kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "kubernetes.default", "kubernetes")
"""Some clients go by these, and not by the variables."""


def spec_of(workload: Obj) -> Obj:
    return dict(dig(workload, "spec.template.spec", {}))


def relay_address(spec: Obj) -> str:
    """Empty if a pod of this spec talks to the API server itself."""
    is_relayed = any(volume["name"] == AUTHORITY for volume in spec.get("volumes") or ())
    return str(spec["hostAliases"][-1]["ip"]) if is_relayed else ""


def why_not_relayed(spec: Obj) -> str:
    for container in spec["containers"]:
        if any(variable["name"] in _VARIABLES for variable in container.get("env", ())):
            return "it sets the API server's address itself"
        if any(mount["mountPath"].rstrip("/") == _ACCOUNT for mount in container.get("volumeMounts", ())):
            return "it mounts its own token"
    return ""


def why_not_copied(workload: Obj) -> str:
    spec = spec_of(workload)
    ports = (port for container in spec["containers"] for port in container.get("ports", ()))
    if spec.get("hostNetwork") or any(port.get("hostPort") for port in ports):
        return "it listens on its node's ports"
    has_claim = any("persistentVolumeClaim" in volume for volume in spec.get("volumes") or ())
    return "it keeps state on a volume" if has_claim or dig(workload, "spec.volumeClaimTemplates") else ""


def relayed(spec: Obj, address: str) -> Obj:
    """A merge patch. The volume takes the place of the one that Kubernetes gives every pod."""
    own_namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 86400}},
        {"configMap": {"name": AUTHORITY}},
        {"downwardAPI": {"items": [own_namespace]}},
    ]
    variables = [{"name": name, "value": value} for name, value in zip(_VARIABLES, (address, "443"), strict=True)]
    mount = {"name": AUTHORITY, "mountPath": _ACCOUNT, "readOnly": True}
    return {
        "containers": [
            each | {"env": [*each.get("env", ()), *variables], "volumeMounts": [*each.get("volumeMounts", ()), mount]}
            for each in spec["containers"]
        ],
        "volumes": [*spec.get("volumes", ()), {"name": AUTHORITY, "projected": {"sources": sources}}],
        "hostAliases": [*spec.get("hostAliases", ()), {"ip": address, "hostnames": NAMES}],
    }


def direct(spec: Obj) -> Obj:
    """The merge patch that undoes `relayed`."""

    def without(entries: Iterable[Obj], *names: str) -> list[Obj]:
        return [entry for entry in entries if entry["name"] not in names]

    return {
        "containers": [
            each | {"env": without(each["env"], *_VARIABLES), "volumeMounts": without(each["volumeMounts"], AUTHORITY)}
            for each in spec["containers"]
        ],
        "volumes": without(spec["volumes"], AUTHORITY),
        "hostAliases": spec["hostAliases"][:-1],
    }


def copied(workload: Obj, served: Obj, services: Iterable[Obj]) -> Obj:
    """A Deployment for the namespace `served`. It goes when that has gone, and so can clear its finalizers first.

    No Service selects its pod, so the webhooks stay with the operator that was installed.
    """
    name = f"{name_of(workload)[:30].rstrip('-.')}-copy-{copy_id_for(name_of(served))}"
    selectors = [dig(workload, "spec.selector.matchLabels", {}), *(dig(s, "spec.selector", {}) for s in services)]
    template = copy.deepcopy(dig(workload, "spec.template"))
    kept = {k: v for k, v in dig(template, "metadata.labels", {}).items() if not any(k in s for s in selectors)}
    own = {COPY_LABEL: name_of(served), f"{COPY_LABEL}-of": name}
    template["metadata"]["labels"] = kept | own
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": name_of(served), "uid": uid_of(served)}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace_of(workload), "labels": own, "ownerReferences": [owner]},
        "spec": {"replicas": 1, "selector": {"matchLabels": own}, "template": template},
    }
