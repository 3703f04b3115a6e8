"""The tables of `kubectl get`, plain or wide."""

import itertools
import re
from collections.abc import Callable, Iterator

from seatrial.explain.text import values
from seatrial.explain.text.commands import KINDS, Command, kind_named
from seatrial.explain.text.outlined_pods import pod_of_row
from seatrial.explain.text.values import AGE, numbers, shown
from seatrial.model.kinds import DEFAULT_CLASS_ANNOTATION
from seatrial.model.objects import Kind, Obj

Row = dict[str, str]

_HEADER = re.compile(r"(?:NAMESPACE\s+)?NAME(?:\s+[A-Z][A-Z0-9()/%_.:-]*)+\s*$")
_TITLE = re.compile(
    r"NOMINATED NODE|READINESS GATES|ACCESS MODES|RECLAIM POLICY|NODE SELECTOR|MIN AVAILABLE|MAX UNAVAILABLE|"
    r"ALLOWED DISRUPTIONS|\S+"
)
_CELL = re.compile(r"\S+(?: \([^)]*\))?")
_NAME = re.compile(r"(?:[\w.-]+/)?[a-z0-9][\w.:-]*(?: \(default\))?")
# What `| grep` leaves of a table of pods.
_BARE_POD = re.compile(
    rf"(?:([a-z0-9-]+)\s+)?([\w./-]+)\s+(\d+/\d+)\s+([A-Z]\S+)\s+(\d+(?: \(\w+ ago\))?)\s+({AGE})(?:\s|$)"
)
_POD_COLUMNS = ("NAMESPACE", "NAME", "READY", "STATUS", "RESTARTS", "AGE")
_SIGNS = (
    ("Pod", "READY STATUS RESTARTS"),
    ("Service", "TYPE CLUSTER-IP"),
    ("DaemonSet", "DESIRED CURRENT UP-TO-DATE"),
    ("Deployment", "READY UP-TO-DATE AVAILABLE"),
    ("ReplicaSet", "DESIRED CURRENT READY"),
    ("Job", "COMPLETIONS DURATION"),
    ("CronJob", "SCHEDULE SUSPEND"),
    ("PersistentVolume", "CAPACITY CLAIM"),
    ("PersistentVolumeClaim", "VOLUME CAPACITY"),
    ("Node", "STATUS ROLES VERSION"),
    ("StorageClass", "PROVISIONER"),
    ("EndpointSlice", "ADDRESSTYPE"),
    ("Endpoints", "ENDPOINTS"),
    ("Secret", "TYPE DATA"),
    ("ConfigMap", "DATA"),
    ("ServiceAccount", "SECRETS"),
    ("ResourceQuota", "REQUEST LIMIT"),
    ("NetworkPolicy", "POD-SELECTOR"),
    ("Ingress", "HOSTS ADDRESS"),
    ("RoleBinding", "ROLE"),
    ("ControllerRevision", "CONTROLLER REVISION"),
)


def is_header(line: str) -> bool:
    return bool(_HEADER.match(line))


def begins(line: str) -> bool:
    return is_header(line) or bool(_BARE_POD.match(line))


def extent(lines: Iterator[str]) -> list[str]:
    first = next(lines)
    read = _reader(first)
    return [first, *itertools.takewhile(read, lines)]


def read_table(lines: list[str], command: Command) -> list[Obj]:
    """Empty if the table is not one of Kubernetes objects."""
    objects = []
    for row in filter(None, map(_reader(lines[0]), lines[is_header(lines[0]) :])):
        prefix, _, name = row["NAME"].removesuffix(" (default)").rpartition("/")
        if kind := kind_named(prefix) if prefix else _kind_of(row, command):
            metadata: Obj = {"name": name, "namespace": row.get("NAMESPACE") or command.namespace}
            if "AGE" in row:
                metadata["creationTimestamp"] = values.ago(row["AGE"])
            if "LABELS" in row:
                metadata["labels"] = values.labels(row["LABELS"])
            if row.get("STATUS") == "Terminating":
                metadata["deletionTimestamp"] = values.Ago(0)
            body = _BODIES.get(kind.name, lambda _: {}) if kind in KINDS.values() else _custom
            content = body(_Cells(row))
            metadata |= content.pop("metadata", {})
            objects.append({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **content})
    return objects


class _Cells(dict[str, str]):
    def __missing__(self, title: str) -> str:
        return ""


def _reader(header: str) -> Callable[[str], Row | None]:
    if not is_header(header):
        return lambda line: dict(zip(_POD_COLUMNS, m.groups(""), strict=True)) if (m := _BARE_POD.match(line)) else None
    # Where the columns are still aligned, one space does not part two titles.
    found = list(re.finditer(r"\S+(?: \S+)*", header) if "  " in header.strip() else _TITLE.finditer(header))
    titles, starts = [title[0] for title in found], [title.start() for title in found]

    def read(line: str) -> Row | None:
        if all(line[max(start - 2, 0) : start].strip() == "" for start in starts) and "\t" not in line:
            cells = [line[start:end].strip() for start, end in itertools.pairwise([*starts, None])]
        elif len(cells := re.split(r"\s{2,}|\t", line.strip())) != len(titles):
            cells = _CELL.findall(line)
        row = dict(reversed(list(zip(titles, cells, strict=False))))  # of two columns with one title, the first
        has_age = "AGE" not in titles or re.fullmatch(AGE, row.get("AGE", ""))
        return row if has_age and len(row) > 1 and _NAME.fullmatch(row.get("NAME", "")) else None

    return read


def _kind_of(row: Row, command: Command) -> Kind | None:
    asked = command.kind if command.verb == "get" else None
    signed = next((KINDS[name] for name, signs in _SIGNS if row.keys() >= set(signs.split())), None)
    if asked and asked not in KINDS.values() and signed != KINDS["Pod"]:
        return asked
    if signed:
        return signed
    if "ALLOWED DISRUPTIONS" in row:
        return KINDS["PodDisruptionBudget"]
    titles = row.keys() - {"NAMESPACE", "NAME", "AGE", "CONTAINERS", "IMAGES", "LABELS"}
    if titles == {"READY"} and "/" in row["READY"]:
        return KINDS["StatefulSet"]
    if asked and "AGE" in row and asked.name not in (name for name, _ in _SIGNS if name != "ServiceAccount"):
        return asked
    if titles == {"STATUS"} and row["STATUS"] in ("Active", "Terminating"):
        return KINDS["Namespace"]
    return kind_named("resource") if "AGE" in row and titles & {"READY", "STATUS", "PHASE", "STATE", "HEALTH"} else None


def _custom(row: Row) -> Obj:
    status: Obj = {
        title.lower(): cell for title, cell in row.items() if title not in ("NAMESPACE", "NAME", "AGE", "LABELS")
    }
    if phase := status.pop("status", ""):
        status.setdefault("phase", phase)
    if row["READY"] in ("True", "False"):
        status["conditions"] = [
            {"type": "Ready", "status": status.pop("ready"), "message": row["MESSAGE"] or row["REASON"]}
        ]
    return {"status": status or {"content": values.NOT_SHOWN}}  # none at all would mean that no operator has seen it


def _workload(row: Row) -> Obj:
    ready, wanted = numbers(row["READY"] if "/" in row["READY"] else f"{row['READY']}/{row['DESIRED']}", 2)
    status = {"readyReplicas": ready, "replicas": numbers(row["CURRENT"], 1)[0] if row["CURRENT"] else ready}
    if row["UP-TO-DATE"]:
        status["updatedReplicas"] = numbers(row["UP-TO-DATE"], 1)[0]
    template = {"metadata": {"labels": values.labels(row["SELECTOR"])}}
    return {
        "spec": {"replicas": wanted, "selector": values.selector(row["SELECTOR"]), "template": template},
        "status": status,
    }


def _daemon_set(row: Row) -> Obj:
    wanted, current = numbers(f"{row['DESIRED']} {row['CURRENT']}", 2)
    return {"status": {"desiredNumberScheduled": wanted, "currentNumberScheduled": current}}


def _job(row: Row) -> Obj:
    done, wanted = numbers(row["COMPLETIONS"], 2)
    outcome = "Failed" if row["STATUS"] == "Failed" else "Complete" if done >= max(wanted, 1) else ""
    conditions = [{"type": outcome, "status": "True", "reason": values.NOT_SHOWN}] if outcome else []
    return {"status": {"succeeded": done, "conditions": conditions}}


def _service(row: Row) -> Obj:
    listed = re.findall(r"(\d{1,5})(?::\d+)?/(\w+)", row["PORT(S)"])
    ports = [{"port": int(port), "protocol": protocol, "targetPort": None} for port, protocol in listed]
    selector = values.labels(row["SELECTOR"])
    return {"spec": {"type": row["TYPE"], "clusterIP": row["CLUSTER-IP"], "ports": ports, "selector": selector}}


def _claim(row: Row) -> Obj:
    spec = {"volumeName": row["VOLUME"], "storageClassName": shown(row["STORAGECLASS"]) or None}
    return {"spec": spec, "status": {"phase": row["STATUS"]}}


def _volume(row: Row) -> Obj:
    spec = {
        "capacity": {"storage": row["CAPACITY"]},
        "accessModes": values.access_modes(row["ACCESS MODES"]),
        "claimRef": values.claim_ref(row["CLAIM"]),
        "storageClassName": shown(row["STORAGECLASS"]),
    }
    return {"spec": spec, "status": {"phase": row["STATUS"]}}


def _node(row: Row) -> Obj:
    states = row["STATUS"].split(",")
    ready = {"type": "Ready", "status": str("Ready" in states), "reason": "STATUS", "message": row["STATUS"]}
    return {"spec": {"unschedulable": "SchedulingDisabled" in states}, "status": {"conditions": [ready]}}


def _storage_class(row: Row) -> Obj:
    is_default = str(row["NAME"].endswith("(default)")).lower()
    return {
        "metadata": {"annotations": {DEFAULT_CLASS_ANNOTATION: is_default}},
        "provisioner": row["PROVISIONER"],
        "volumeBindingMode": row["VOLUMEBINDINGMODE"],
    }


def _quota(row: Row) -> Obj:
    amounts = re.findall(r"([\w./-]+): ([\w.]+)/([\w.]+)", f"{row['REQUEST']} {row['LIMIT']}")
    return {
        "status": {"used": {name: used for name, used, _ in amounts}, "hard": {name: hard for name, _, hard in amounts}}
    }


_BODIES: dict[str, Callable[[Row], Obj]] = {
    "Pod": pod_of_row,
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
    "ResourceQuota": _quota,
}
