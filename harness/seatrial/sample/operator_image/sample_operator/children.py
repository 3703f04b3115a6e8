"""The objects that make up one database."""

import hashlib
import json
import secrets
from pathlib import Path
from typing import Any

from . import pod_options

Obj = dict[str, Any]
TEMPLATE_HASH = "sample.seatrial.dev/template"
TASKS = Path(__file__).with_name("tasks.py").read_text()


def labels(database: Obj) -> dict[str, str]:
    return {"app.kubernetes.io/name": "sample-postgres", "app.kubernetes.io/instance": database["metadata"]["name"]}


def child(database: Obj, api_version: str, kind: str, suffix: str = "", **content: Any) -> Obj:
    metadata = database["metadata"]
    owner = {"apiVersion": database["apiVersion"], "kind": database["kind"], "controller": True}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "name": metadata["name"] + suffix,
            "namespace": metadata["namespace"],
            "labels": labels(database),
            "ownerReferences": [owner | {"name": metadata["name"], "uid": metadata["uid"]}],
        },
        **content,
    }


def fixed(database: Obj) -> list[Obj]:
    """Created once and never changed."""
    name, rbac = database["metadata"]["name"], "rbac.authorization.k8s.io"
    rules = [
        {
            "apiGroups": [""],
            "resources": ["configmaps"],
            "verbs": ["get", "list", "watch", "create", "patch", "update", "delete"],
        },
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch", "update"]},
    ]
    role = {"apiGroup": rbac, "kind": "Role", "name": name}
    ports = [{"name": "postgres", "port": 5432}]
    members = {"clusterIP": "None", "selector": labels(database), "ports": ports}
    # Patroni has users and a password of its own, so that the clients' can change under it.
    logins = {"username": "postgres", "password": secrets.token_urlsafe(18), "internal": secrets.token_urlsafe(18)}
    files = {"patroni.yaml": json.dumps(patroni(database), indent=1), "tasks.py": TASKS}
    return [
        child(database, "v1", "Secret", stringData=logins),
        child(database, "v1", "ServiceAccount"),
        child(database, f"{rbac}/v1", "Role", rules=rules),
        child(database, f"{rbac}/v1", "RoleBinding", roleRef=role, subjects=[{"kind": "ServiceAccount", "name": name}]),
        child(database, "v1", "ConfigMap", "-patroni", data=files),
        child(database, "v1", "Service", spec={"selector": primary_labels(database), "ports": ports}),
        child(database, "v1", "Service", "-members", spec=members),
    ]


def primary_labels(database: Obj) -> dict[str, str]:
    return labels(database) | {"role": "primary"}


def replication() -> Obj:
    # With failsafe_mode, a primary that reaches all its replicas stays primary while the API server is away.
    return {"synchronous_mode": True, "failsafe_mode": True, "ttl": 20, "loop_wait": 2, "retry_timeout": 5}


def shared_settings(database: Obj) -> Obj:
    parameters = {"shared_buffers": "16MB", "max_connections": 40, "wal_keep_size": "32MB", "wal_log_hints": "on"}
    parameters |= database["spec"].get("parameters", {})
    return replication() | {"postgresql": {"use_pg_rewind": True, "parameters": parameters}}


def patroni(database: Obj) -> Obj:
    return {
        "scope": database["metadata"]["name"],
        "kubernetes": {
            "namespace": database["metadata"]["namespace"],
            "labels": {"app.kubernetes.io/name": "sample-postgres"},
            "scope_label": "app.kubernetes.io/instance",
        },
        "restapi": {"listen": "0.0.0.0:8008"},
        "bootstrap": {
            "dcs": shared_settings(database),
            "post_bootstrap": "python3 /etc/patroni/tasks.py bootstrap",
            "initdb": [{"sync-method": "syncfs"}, {"encoding": "UTF8"}, {"locale": "C"}, {"wal-segsize": "2"}],
        },
        "postgresql": {
            "listen": "0.0.0.0:5432",
            "data_dir": "/data/postgres",
            "pgpass": "/tmp/pgpass",
            "parameters": {"unix_socket_directories": "/tmp"},
            "pg_hba": [
                "local all all trust",
                "host all all all scram-sha-256",
                "host replication all all scram-sha-256",
            ],
            "basebackup": [{"checkpoint": "fast"}],
            "remove_data_directory_on_rewind_failure": True,
        },
    }


def budget(database: Obj) -> Obj:
    spec = {"minAvailable": database["spec"]["replicas"] - 1, "selector": {"matchLabels": labels(database)}}
    return child(database, "policy/v1", "PodDisruptionBudget", spec=spec)


def pod_template(database: Obj) -> Obj:
    name = database["metadata"]["name"]
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels(database)}}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]}
    spec = {
        "serviceAccountName": name,
        "affinity": {"podAntiAffinity": preferred},
        "securityContext": {"fsGroup": 999, "fsGroupChangePolicy": "OnRootMismatch"},
        "containers": [_container(database)],
        "volumes": [{"name": "patroni", "configMap": {"name": f"{name}-patroni"}}],
    }
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:10]
    template = {"metadata": {"labels": labels(database), "annotations": {TEMPLATE_HASH: digest}}, "spec": spec}
    return pod_options.applied(database, template, TEMPLATE_HASH)


def _container(database: Obj) -> Obj:
    password = _secret(database, "internal")
    return {
        "name": "postgres",
        "image": database["spec"]["image"],
        "args": ["/etc/patroni/patroni.yaml"],
        "env": [
            {"name": "PATRONI_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "PATRONI_KUBERNETES_POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "PATRONI_POSTGRESQL_CONNECT_ADDRESS", "value": "$(PATRONI_KUBERNETES_POD_IP):5432"},
            {"name": "PATRONI_RESTAPI_CONNECT_ADDRESS", "value": "$(PATRONI_KUBERNETES_POD_IP):8008"},
            {"name": "PATRONI_SUPERUSER_USERNAME", "value": "patroni"},
            {"name": "PATRONI_SUPERUSER_PASSWORD", "valueFrom": password},
            {"name": "PATRONI_REPLICATION_USERNAME", "value": "replicator"},
            {"name": "PATRONI_REPLICATION_PASSWORD", "valueFrom": password},
            {"name": "CLIENT_PASSWORD", "valueFrom": _secret(database, "password")},
            *_backup_variables(database["spec"].get("restoreFrom")),
        ],
        "ports": [{"name": "postgres", "containerPort": 5432}, {"name": "patroni", "containerPort": 8008}],
        "readinessProbe": {"httpGet": {"path": "/readiness", "port": 8008}, "periodSeconds": 2, "timeoutSeconds": 5},
        "resources": database["spec"].get("resources", {}),
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "patroni", "mountPath": "/etc/patroni"}],
    }


def _secret(database: Obj, key: str) -> Obj:
    return {"secretKeyRef": {"name": database["metadata"]["name"], "key": key}}


def _backup_variables(place: Obj | None) -> list[Obj]:
    if not place:
        return []
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    logins = [{"name": key, "valueFrom": {"secretKeyRef": {"name": place["secret"], "key": key}}} for key in keys]
    return [{"name": "BACKUP_URL", "value": place["url"]}, *logins]


def job(owner: Obj, database: Obj, suffix: str, task: str, *, retries: int = 0, place: Obj | None = None) -> Obj:
    """Runs a task of tasks.py against the primary."""
    name = database["metadata"]["name"]
    variables = {"PGHOST": name, "PGUSER": "patroni", "PGDATABASE": "postgres", "PGCONNECT_TIMEOUT": "10"}
    container = {
        "name": task,
        "image": database["spec"]["image"],
        "command": ["python3", "/etc/patroni/tasks.py", task],
        "env": [
            *({"name": variable, "value": value} for variable, value in variables.items()),
            {"name": "PGPASSWORD", "valueFrom": _secret(database, "internal")},
            {"name": "CLIENT_PASSWORD", "valueFrom": _secret(database, "password")},
            *_backup_variables(place),
        ],
        "volumeMounts": [{"name": "patroni", "mountPath": "/etc/patroni"}],
    }
    volumes = [{"name": "patroni", "configMap": {"name": f"{name}-patroni"}}]
    pod = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
    return child(owner, "batch/v1", "Job", suffix, spec={"backoffLimit": retries, "template": {"spec": pod}})


def stateful_set(database: Obj) -> Obj:
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": database["spec"]["storage"]}}}
    spec = {
        "replicas": database["spec"]["replicas"],
        "serviceName": database["metadata"]["name"] + "-members",
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},  # the operator rolls the members itself, replicas first
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"},
        "selector": {"matchLabels": labels(database)},
        "template": pod_template(database),
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return child(database, "apps/v1", "StatefulSet", spec=spec)
