"""Objects from `kubectl describe`. It does not print a built-in object's kind, so its fields have to tell."""

import base64
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

from seatrial.explain.text import described_pods, values
from seatrial.explain.text.commands import KINDS, Command
from seatrial.explain.text.outline import Field, outline
from seatrial.explain.text.values import numbers, timestamp
from seatrial.model.kinds import DEFAULT_CLASS_ANNOTATION
from seatrial.model.objects import Obj

_SIGNS = (
    ("Pod", r"^(?:Containers|Node):"),
    ("Node", r"^(?:Taints|Unschedulable):"),
    ("Deployment", r"^StrategyType:"),
    ("StatefulSet", r"^Update Strategy:|^Replicas:.*desired \| \d+ total"),
    ("DaemonSet", r"^Desired Number of Nodes"),
    ("ReplicaSet", r"^Replicas:.* current /"),
    ("CronJob", r"^Schedule:"),
    ("Job", r"^Pods Statuses:"),
    ("Service", r"^(?:Session Affinity|TargetPort):"),
    ("Endpoints", r"^Subsets:"),
    ("EndpointSlice", r"^AddressType:"),
    ("PersistentVolume", r"^Reclaim Policy:"),
    ("PersistentVolumeClaim", r"^Volume:"),
    ("StorageClass", r"^IsDefaultClass:"),
    ("PodDisruptionBudget", r"^ +Allowed disruptions:"),
    ("NetworkPolicy", r"^ +PodSelector:"),
    ("ServiceAccount", r"^Image pull secrets:"),
    ("Secret", r"^Type:.*\n\s*^Data$"),
    ("ConfigMap", r"^Data\n===="),
    ("ResourceQuota", r"^Resource +Used +Hard"),
    ("LimitRange", r"^Type +Resource +Min"),
    ("RoleBinding", r"^Subjects:"),
    ("Role", r"^PolicyRule:"),
    ("Ingress", r"^Default backend:"),
    ("Namespace", r"^Status: +(?:Active|Terminating)$"),
)
_ALWAYS_LISTS = ("conditions", "ownerReferences", "finalizers")


def read_description(lines: Sequence[str], command: Command) -> Obj | None:
    """None if nothing tells what kind of object it is."""
    described = outline([line.rstrip() for line in lines])
    metadata = _metadata(described)
    if "Kind" in described and "API Version" in described:
        content = {
            _field_name(part.key): _content(part)
            for part in described.children
            if part.key not in ("Events", "Labels", "Annotations", "Name", "Namespace")
        }
        own = content.get("metadata")
        if isinstance(own, dict):
            own.pop("managedFields", None)
        identity = {"apiVersion": described["API Version"].value, "kind": described["Kind"].value}
        return content | identity | {"metadata": (own if isinstance(own, dict) else {}) | metadata}
    head = "".join("\n".join(described.below).partition("\n====")[:2])  # what follows is the user's data
    signed = next((KINDS[name] for name, sign in _SIGNS if re.search(sign, head, re.M)), None)
    kind = signed or (command.kind if command.verb == "describe" and command.kind in KINDS.values() else None)
    if not kind or (kind.name == "Pod" and not described["Containers"].children):
        return None
    content = _BODIES[kind.name](described) if signed and kind.name in _BODIES else {}
    metadata["annotations"] |= content.pop("annotations", {})
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **content}


def _metadata(described: Field) -> Obj:
    annotations = re.findall(r"^([\w./-]+)(?::\s+|=)(.*)", described["Annotations"].text, re.M)
    metadata: Obj = {
        "name": described["Name"].value,
        "namespace": described["Namespace"].value,
        "labels": values.labels(described["Labels"].text),
        "annotations": dict(annotations),
    }
    if created := timestamp(described["CreationTimestamp"].value):
        metadata["creationTimestamp"] = created
    kind, _, name = described["Controlled By"].value.partition("/")
    if name:
        metadata["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    if finalizers := described["Finalizers"].value.strip("[]").split():
        metadata["finalizers"] = finalizers
    if described["Status"].value.startswith("Terminating"):
        metadata["deletionTimestamp"] = values.ago(described["Status"].value)
        metadata["deletionGracePeriodSeconds"] = numbers(described["Termination Grace Period"].value, 1)[0]
    return metadata


def _field_name(label: str) -> str:
    """Undoes kubectl's `Last Transition Time` and `API Version`. A key with a digit or a dot is printed as it is."""
    if not re.fullmatch(r"[A-Z][A-Za-z -]*", label):
        return label
    first, *others = re.sub(r" - (\w)", lambda found: f"-{found[1].lower()}", label).split()
    return first.lower() + "".join(others)


def _content(described: Field) -> Any:
    """A custom resource's field. A list of mappings is printed with nothing between its items."""
    if described.value:
        text = described.text
        return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else {"true": True, "false": False}.get(text, text)
    if not described.children:
        return described.lines or None
    fields = [(_field_name(child.key), _content(child)) for child in described.children]
    is_list = _field_name(described.key) in _ALWAYS_LISTS and not all(isinstance(value, dict) for _, value in fields)
    if not is_list and len(dict(fields)) == len(fields):
        return dict(fields)
    items: list[Obj] = [dict(fields[:1])]
    for (before, _), (name, value) in itertools.pairwise(fields):
        if name <= before:  # the keys of each item are sorted
            items.append({})
        items[-1][name] = value
    return items


def _conditions(described: Field) -> list[Obj]:
    conditions = []
    for row in described["Conditions"].rows():
        times = [moment for cell in row if ", " in cell and (moment := timestamp(cell))]
        words = [cell for cell in row if not re.match(r"\w{3}, \d\d \w{3} \d{4} ", cell)]
        condition = dict(zip(("type", "status", "reason", "message"), words, strict=False))
        conditions.append(condition | dict(zip(("lastTransitionTime", "lastHeartbeatTime"), times[::-1], strict=False)))
    return conditions


def _workload(described: Field) -> Obj:
    counted = f"{described['Replicas'].value} {described['Pods Status'].value}"
    counts = {word: int(amount) for amount, word in re.findall(r"(\d{1,9}) (\w+)", counted)}
    template = described["Pod Template"]
    spec: Obj = {
        "replicas": counts.get("desired", 1),
        "selector": values.selector(described["Selector"].value),
        "template": {
            "metadata": {"labels": values.labels(template["Labels"].text)},
            "spec": described_pods.pod_spec(template),
        },
    }
    if (strategy := described["Update Strategy"]).value:
        [partition] = numbers(strategy["Partition"].value, 1)
        spec["updateStrategy"] = {"type": strategy.value, "rollingUpdate": {"partition": partition}}
    conditions = _conditions(described)
    spec["paused"] = any(condition.get("reason") == "DeploymentPaused" for condition in conditions)
    status: Obj = {"replicas": counts.get("total", counts.get("current", 0)), "conditions": conditions}
    if "available" in counts:
        status |= {"readyReplicas": counts["available"], "updatedReplicas": counts.get("updated", 0)}
    return {"spec": spec, "status": status}


def _daemon_set(described: Field) -> Obj:
    wanted, current = numbers(" ".join(re.findall(r"Number of Nodes Scheduled: +(\d+)", described.text)), 2)
    status = {"desiredNumberScheduled": wanted, "currentNumberScheduled": current}
    return {"spec": _workload(described)["spec"], "status": status}


def _job(described: Field) -> Obj:
    active, succeeded, failed = numbers(re.sub(r"\(\d+ Ready\)", "", described["Pods Statuses"].value), 3)
    conditions = [{"type": "Complete", "status": "True"}] if "Completed At" in described else []
    if found := re.search(r"Warning\s+(BackoffLimitExceeded|DeadlineExceeded)\s.*\s\s(.*)", described["Events"].text):
        conditions = [{"type": "Failed", "status": "True", "reason": found[1], "message": found[2]}]
    status: Obj = {"active": active, "succeeded": succeeded, "failed": failed, "conditions": conditions}
    status["startTime"] = timestamp(described["Start Time"].value)
    spec = {"template": _workload(described)["spec"]["template"], "suspend": described["Suspend"].value == "true"}
    return {"spec": spec, "status": status}


def _service(described: Field) -> Obj:
    ports: list[Obj] = []
    addresses = []
    for part in described.children:
        if part.key == "Port" and (found := re.search(r"(\d{1,5})/(\w+)$", part.value)):
            name = values.shown(part.value[: found.start()].strip())
            ports.append({"name": name, "port": int(found[1]), "protocol": found[2], "targetPort": None})
        elif part.key == "TargetPort" and ports:
            ports[-1]["targetPort"] = values.port_of(part.value.partition("/")[0])
        elif part.key == "Endpoints" and (listed := re.findall(r"[\[\]0-9a-f.:]{7,}", part.value)):
            addresses += listed
            if ports and isinstance(ports[-1]["targetPort"], str) and ":" in listed[0]:
                # The name has resolved. Most versions of kubectl do not print the names of a container's ports.
                ports[-1]["targetPort"] = values.port_of(listed[0].rpartition(":")[2])
    spec = {"type": described["Type"].value, "clusterIP": described["IP"].value, "ports": ports}
    return {"spec": spec | {"selector": values.labels(described["Selector"].value)}, "status": {"endpoints": addresses}}


def _claim(described: Field) -> Obj:
    """It does not show what a claim that is not bound asks for."""
    spec = {
        "storageClassName": described["StorageClass"].value or None,
        "volumeName": described["Volume"].value,
        "volumeMode": described["VolumeMode"].value or None,
    }
    return {"spec": spec, "status": {"phase": described["Status"].value}}


def _volume(described: Field) -> Obj:
    terms = [
        {"matchExpressions": values.requirements(term.text)}
        for term in described["Node Affinity"]["Required Terms"].children
    ]
    spec = {
        "storageClassName": described["StorageClass"].value,
        "claimRef": values.claim_ref(described["Claim"].value),
        "accessModes": values.access_modes(described["Access Modes"].value),
        "volumeMode": described["VolumeMode"].value or None,
        "capacity": {"storage": described["Capacity"].value},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    return {"spec": spec, "status": {"phase": described["Status"].value}}


def _node(described: Field) -> Obj:
    taints = re.findall(r"^([^\s=:]+)(?:=([^\s:]*))?:(\w+)", described["Taints"].text, re.M)
    spec = {
        "unschedulable": described["Unschedulable"].value == "true",
        "taints": [{"key": key, "value": value, "effect": effect} for key, value, effect in taints],
    }
    return {
        "spec": spec,
        "status": {"conditions": _conditions(described), "allocatable": described["Allocatable"].pairs()},
    }


def _storage_class(described: Field) -> Obj:
    is_default = str(described["IsDefaultClass"].value == "Yes").lower()
    return {
        "annotations": {DEFAULT_CLASS_ANNOTATION: is_default},
        "provisioner": described["Provisioner"].value,
        "volumeBindingMode": described["VolumeBindingMode"].value,
    }


def _budget(described: Field) -> Obj:
    limits = {"minAvailable": described["Min available"].value, "maxUnavailable": described["Max unavailable"].value}
    spec = {
        "selector": values.selector(described["Selector"].value),
        **{key: limit for key, limit in limits.items() if limit},
    }
    return {
        "spec": spec,
        "status": {"disruptionsAllowed": numbers(described["Status"]["Allowed disruptions"].value, 1)[0]},
    }


def _secret(described: Field) -> Obj:
    """Of a value it shows only the size, except for a service account's token."""
    listed = re.findall(r"^([\w.-]+):\s+(?:\d+ bytes|(\S+))$", described.text.partition("\n====")[2], re.M)
    data = {key: base64.b64encode(value.encode(errors="replace")).decode() for key, value in listed}
    return {"type": described["Type"].value, "data": data}


def _config_map(described: Field) -> Obj:
    text = re.split(r"^(?:BinaryData\n====|Events:)", "\n".join(described.below), flags=re.M)[0]
    parts = re.split(r"^([\w.-]+):\n----$", text, flags=re.M)[1:]
    return {"data": {key: value.strip("\n") for key, value in zip(parts[::2], parts[1::2], strict=True)}}


def _quota(described: Field) -> Obj:
    rows = re.findall(r"^([a-z][\w./-]*)\s+(\d\S*)\s+(\d\S*)$", described.text, re.M)
    return {"status": {"used": {name: used for name, used, _ in rows}, "hard": {name: hard for name, _, hard in rows}}}


def _limit_range(described: Field) -> Obj:
    rows = re.findall(r"^Container\s+(\S+)(?:\s+\S+){3}\s+(\d\S*)", described.text, re.M)
    return {"spec": {"limits": [{"type": "Container", "default": dict(rows)}]}}


_BODIES: dict[str, Callable[[Field], Obj]] = {
    "Pod": described_pods.pod,
    "Deployment": _workload,
    "ReplicaSet": _workload,
    "StatefulSet": _workload,
    "DaemonSet": _daemon_set,
    "Job": _job,
    "Service": _service,
    "PersistentVolumeClaim": _claim,
    "PersistentVolume": _volume,
    "Node": _node,
    "StorageClass": _storage_class,
    "PodDisruptionBudget": _budget,
    "Secret": _secret,
    "ConfigMap": _config_map,
    "ResourceQuota": _quota,
    "LimitRange": _limit_range,
    "Namespace": lambda described: {"status": {"conditions": _conditions(described)}},
    "NetworkPolicy": lambda described: {
        "spec": {"podSelector": values.selector(described["Spec"]["PodSelector"].value.partition("<none>")[0])}
    },
}
