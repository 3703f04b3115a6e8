"""A pod, or a workload's pod template, from its description."""

import re

from seatrial.explain.text import values
from seatrial.explain.text.outline import Field
from seatrial.explain.text.values import numbers, port_of, timestamp
from seatrial.model.objects import Obj

_PROBE_SETTINGS = {
    "initialDelaySeconds": r"delay=(\d{1,9})",
    "timeoutSeconds": r"timeout=(\d{1,9})",
    "periodSeconds": r"period=(\d{1,9})",
    "failureThreshold": r"(?:#failure|failureThreshold)=(\d{1,9})",
}
_KEY_REF = re.compile(r"<set to the key '([^']*)' (?:in|of) (secret|config map) '([^']*)'>")
_TOLERATION = re.compile(r"(?!op=)([^\s=:]*)(?:=([^\s:]*))?(?::(\w+))?")


def pod(described: Field) -> Obj:
    spec, phase = pod_spec(described), described["Status"].value
    conditions = [
        {"type": row[0], "status": row[1]} for row in map(str.split, described["Conditions"].lines[1:]) if row[1:]
    ]
    status: Obj = {
        "phase": "Running" if phase.startswith("Terminating") else phase,
        "reason": described["Reason"].value,
        "message": described["Message"].text,
        "podIP": described["IP"].value,
        "startTime": timestamp(described["Start Time"].value),
        "conditions": conditions,
        "initContainerStatuses": [_status(part) for part in described["Init Containers"].children],
        "containerStatuses": [_status(part) for part in described["Containers"].children],
    }
    if not conditions and status["containerStatuses"]:  # the description was cut short
        conditions.append({"type": "Ready", "status": str(all(part["ready"] for part in status["containerStatuses"]))})
    spec["nodeName"] = described["Node"].value.partition("/")[0] if "Node" in described else values.NOT_SHOWN
    spec["readinessGates"] = [{"conditionType": line.split()[0]} for line in described["Readiness Gates"].lines[1:]]
    if described["Reason"].value == "SchedulingGated":
        spec["schedulingGates"] = [{"name": values.NOT_SHOWN}]
    # Neither restart policy is printed.
    if phase in ("Succeeded", "Failed") or described["Controlled By"].value.startswith("Job/"):
        spec["restartPolicy"] = "Never"
    if {"type": "Initialized", "status": "True"} in conditions:
        for container, state in zip(spec["initContainers"], status["initContainerStatuses"], strict=True):
            if "running" in state["state"]:
                container["restartPolicy"] = "Always"
    return {"spec": spec, "status": status}


def pod_spec(described: Field) -> Obj:
    spread = (line.partition(":")[0] for line in described["Topology Spread Constraints"].lines)
    return {
        "serviceAccountName": described["Service Account"].value,
        "initContainers": [_container(part) for part in described["Init Containers"].children],
        "containers": [_container(part) for part in described["Containers"].children],
        "volumes": [_volume(part) for part in described["Volumes"].children],
        "nodeSelector": values.labels(described["Node-Selectors"].text),
        "tolerations": [_toleration(line) for line in described["Tolerations"].lines],
        "topologySpreadConstraints": [{"topologyKey": key} for key in spread],
    }


def _container(described: Field) -> Obj:
    sources = (line.split() for line in described["Environment Variables from"].lines)
    container: Obj = {
        "name": described.key,
        "image": described["Image"].value,
        "command": described["Command"].lines,
        "args": described["Args"].lines,
        "ports": _ports(described),
        "resources": {"limits": described["Limits"].pairs(), "requests": described["Requests"].pairs()},
        "env": [_variable(part) for part in described["Environment"].children],
        "envFrom": [{"secretRef" if "Secret" in rest else "configMapRef": {"name": name}} for name, *rest in sources],
    }
    for name in ("Liveness", "Readiness", "Startup"):
        if name in described:
            container[f"{name.lower()}Probe"] = _probe(" ".join(described[name].lines))
    return container


def _ports(described: Field) -> list[Obj]:
    on_host = re.findall(r"(\d{1,5})/", described["Host Port"].value or described["Host Ports"].value)
    listed = re.findall(r"(\d{1,5})/(\w+)(?: \(([^)]*)\))?", described["Port"].value or described["Ports"].value)
    return [
        {"containerPort": int(port), "protocol": protocol, "hostPort": int(host_port)}
        | ({"name": name} if name else {})
        for (port, protocol, name), host_port in zip(listed, on_host + ["0"] * len(listed), strict=False)
    ]


def _variable(described: Field) -> Obj:
    if found := _KEY_REF.match(described.value):
        source = "secretKeyRef" if found[2] == "secret" else "configMapKeyRef"
        return {"name": described.key, "valueFrom": {source: {"name": found[3], "key": found[1]}}}
    return {"name": described.key, "value": described.text}


def _probe(text: str) -> Obj:
    probe: Obj = {key: int(found[1]) for key, pattern in _PROBE_SETTINGS.items() if (found := re.search(pattern, text))}
    action = text.rpartition(" delay=")[0]
    if action.startswith("exec "):
        probe["exec"] = {"command": [action.removeprefix("exec [").removesuffix("]")]}
    elif found := re.match(r"(http-get|tcp-socket|grpc) (?:\w+://)?[^\s:]*:([\w-]+)", action):
        probe[{"http-get": "httpGet", "tcp-socket": "tcpSocket", "grpc": "grpc"}[found[1]]] = {
            "port": port_of(found[2])
        }
    return probe


def _status(described: Field) -> Obj:
    return {
        "name": described.key,
        "containerID": described["Container ID"].value,
        "imageID": described["Image ID"].value,
        "ready": described["Ready"].value == "True",
        "restartCount": numbers(described["Restart Count"].value, 1)[0],
        "state": _state(described["State"]),
        "lastState": _state(described["Last State"]),
    }


def _state(described: Field) -> Obj:
    details: Obj = {
        "reason": described["Reason"].value,
        "message": described["Message"].text,
        "startedAt": timestamp(described["Started"].value),
        "finishedAt": timestamp(described["Finished"].value),
    }
    details = {key: value for key, value in details.items() if value}
    if "Exit Code" in described:
        details["exitCode"] = numbers(described["Exit Code"].value, 1)[0]
    return {described.value.lower(): details} if described.value else {}


def _volume(described: Field) -> Obj:
    optional = described["Optional"].value == "true"
    sources: dict[str, Obj] = {
        "PersistentVolumeClaim": {"persistentVolumeClaim": {"claimName": described["ClaimName"].value}},
        "ConfigMap": {"configMap": {"name": described["Name"].value, "optional": optional}},
        "Secret": {"secret": {"secretName": described["SecretName"].value, "optional": optional}},
    }
    return {"name": described.key, **sources.get(described["Type"].value.partition(" ")[0], {})}


def _toleration(line: str) -> Obj:
    key, value, effect = found.groups("") if (found := _TOLERATION.match(line)) else ("", "", "")
    return {"key": key, "value": value, "effect": effect, "operator": "Exists" if "op=Exists" in line else "Equal"}
