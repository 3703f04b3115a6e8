"""Namespaces of any size, in each of which every member has the same trouble. A rule must not compare them all."""

import json

NOW, EARLIER = "2026-01-02T15:00:00Z", "2026-01-02T14:00:00Z"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def made(kind, name, api="v1", *, labels=None, owner=None, **parts):
    metadata = {"name": name, "creationTimestamp": EARLIER, "labels": labels or {}, **parts.pop("metadata", {})}
    metadata |= {} if kind in ("Node", "PersistentVolume") else {"namespace": "shop"}
    metadata |= {"ownerReferences": [dict(zip(("kind", "name"), owner, strict=True))]} if owner else {}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **parts}


def pod(app, *, state="ready", owner=None, labels=None, env=None, **spec):
    container = {"name": "db", "image": "db:1", "ports": [{"containerPort": 5432}]}
    container |= {"env": [{"name": "DB_HOST", "value": env}]} if env else {}
    container |= {"resources": {"requests": {"cpu": "1"}}}
    status = {"name": "db", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": EARLIER}}}
    if state != "ready":
        ended = {"terminated": {"exitCode": 1, "startedAt": NOW, "finishedAt": NOW}}
        status |= {"ready": False, "restartCount": 5, "state": ended}
    ready = {"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": EARLIER}
    return made(
        "Pod",
        f"{app}-0",
        labels={"app": app, "tier": "data"} | (labels or {}),
        owner=owner,
        spec={"nodeName": "node", "containers": [container], **spec},
        status={
            "phase": "Failed" if state == "failed" else "Running",
            "conditions": [ready],
            "containerStatuses": [status],
        },
    )


def pending(app, message, **spec):
    conditions = [{"type": "PodScheduled", "status": "False", "message": message}] if message else []
    return pod(app, nodeName="", **spec) | {"status": {"phase": "Pending", "conditions": conditions}}


def service(name, selector, protocol="TCP"):
    ports = [{"port": 5432, "protocol": protocol}]
    return made("Service", name, spec={"selector": selector, "clusterIP": f"ip-{name}", "ports": ports})


def stateful_set(app, replicas=1, owner=None):
    template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "db", "image": "db:2"}]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}
    return made("StatefulSet", app, "apps/v1", owner=owner, spec=spec, status={"updateRevision": "new"})


def node(name, ready="True"):
    status = {"conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": NOW}], "allocatable": {"cpu": "4"}}
    return made("Node", name, labels={"host": name}, status=status)


def log(app, *lines):
    said = "".join(f"{NOW[:-1]}.000000000Z {line}\n" for line in lines * 3)
    return f"==== START logs for container db of pod shop/{app}-0 ====\n{said}==== END logs for container db of\n"


def _selecting_nothing(app):
    return [pod(app), service(app, {"app": f"{app}-primary"}), service(f"{app}-ro", {"tier": "data", "role": app})]


def _unreachable_peers(app):
    return [pod(app, state="crashing"), service(app, {"app": app}), log(app, f"FATAL dial {app}:5433: refused")]


def _wrong_wiring(app):
    said = log(app, f"ERROR dial {app}:5433: connection refused", f"ERROR lookup no-{app}: no such host")
    return [pod(app, env=f"{app}:5433,no-{app}:80"), service(app, {"app": app}, "UDP"), said]


def _scaled_to_zero(app):
    return [stateful_set(app, 0), service(app, {"app": app}), pod(f"{app}c", env=app), made("ConfigMap", f"{app}c-x")]


def _stuck_rollouts(app):
    spec = {"selector": {"matchLabels": {"app": app}}}
    return [
        stateful_set(app),
        pod(app, state="crashing", owner=("StatefulSet", app), labels={"controller-revision-hash": "old"}),
        made("PodDisruptionBudget", app, "policy/v1", spec=spec, status={"disruptionsAllowed": 0}),
        made("Event", app, involvedObject={"kind": "StatefulSet", "name": f"{app}x"}, reason="FailedCreate"),
    ]


def _failed_jobs(app):
    failed = {"conditions": [{"type": "Failed", "status": "True"}]}
    job = made("Job", app, "batch/v1", owner=("CronJob", "nightly"), status=failed)
    return [job, pod(app, state="failed", owner=("Job", app), restartPolicy="Never")]


def _no_room(app):
    apart = {"podAntiAffinity": {_REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}}]}}
    return [
        node(app),
        pod(app, affinity=apart),
        pending(f"{app}a", "0/3 nodes are available: 3 Insufficient cpu."),
        pending(f"{app}b", "3 node(s) didn't match pod anti-affinity rules", affinity=apart),
        pending(f"{app}c", ""),
    ]


def _unbound_claims(app):
    asked = {"storageClassName": "local", "resources": {"requests": {"storage": "2Gi"}}}
    leaving = {"deletionTimestamp": EARLIER, "finalizers": ["kubernetes.io/pvc-protection"]}
    return [
        made("PersistentVolumeClaim", app, spec=asked, status={"phase": "Pending"}),
        made("PersistentVolume", app, spec={"storageClassName": "local", "capacity": {"storage": "1Gi"}}),
        made("StorageClass", "local", "storage.k8s.io/v1", provisioner="kubernetes.io/no-provisioner"),
        made("PersistentVolumeClaim", f"{app}-old", metadata=leaving),
        pod(app, volumes=[{"persistentVolumeClaim": {"claimName": f"{app}-old"}}]),
    ]


def _lost_nodes(app):
    return [node(app, "Unknown"), pod(app, nodeName=app)]


def _stalled_resources(app):
    return [
        made("Acme", app, "acme.io/v1", spec={"replicas": 1}, status={"phase": "Upgrading"}),
        made("AcmeBackup", f"{app}-b", "acme.io/v1", spec={"cluster": app}, status={"phase": "Failed"}),
        stateful_set(app, owner=("Acme", app)),
        pod(app, state="crashing", owner=("StatefulSet", app), labels={"controller-revision-hash": "old"}),
        pod("acme-operator"),
        log("acme-operator", f"INFO waiting for {app}", "INFO the cache is in sync"),
    ]


CROWDS = {
    "Services that select nothing": (_selecting_nothing, "service.selector"),
    "pods that cannot reach a Service": (_unreachable_peers, "service.port"),
    "wrong ports, names and protocols": (_wrong_wiring, "service.port"),
    "workloads scaled to zero": (_scaled_to_zero, "service.scaled-to-zero"),
    "stuck rollouts": (_stuck_rollouts, "rollout.stuck-on-old-revision"),
    "failed Jobs": (_failed_jobs, "job.failed"),
    "pods with no room": (_no_room, "scheduling.resources"),
    "claims that do not bind": (_unbound_claims, "storage.no-volume"),
    "lost nodes": (_lost_nodes, "node.not-ready"),
    "stalled resources and failed backups": (_stalled_resources, "operator.reports-trouble"),
}
"""What one member consists of, and a cause that must be found."""


def write_crowd(folder, name, size):
    parts = [node("node"), *(part for number in range(size) for part in CROWDS[name][0](f"db{number:04}"))]
    objects = [part for part in parts if isinstance(part, dict)]
    (folder / "all.json").write_text(json.dumps({"kind": "List", "items": objects}))
    (folder / "logs.txt").write_text("".join(part for part in parts if isinstance(part, str)))
    return folder
