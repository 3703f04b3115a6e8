"""The objects with which TiDB Operator runs BR, its tool for backups."""

from typing import Any

from seatrial import Bucket, Cluster, Kind, field_of

from .rules import KIND

Obj = dict[str, Any]

RESTORE = Kind(KIND.api_version, "Restore")
_ACCOUNT = "tidb-backup-manager"  # the operator's default for its Jobs
_RBAC = "rbac.authorization.k8s.io"


def request(kind: str, name: str, database: str, s3: Obj) -> Obj:
    content = {"br": {"cluster": database}, "s3": s3}
    return {"apiVersion": KIND.api_version, "kind": kind, "metadata": {"name": name}, "spec": content}


def place(bucket: Bucket, prefix: str) -> Obj:
    where = {"endpoint": bucket.endpoint, "region": bucket.region, "bucket": bucket.name, "prefix": prefix}
    return {"provider": "aws", "forcePathStyle": True, "secretName": _ACCOUNT, **where}


def rights_and_keys(cluster: Cluster, bucket: Bucket) -> list[Obj]:
    """The operator reads the keys under names of its own."""
    data = field_of(cluster.get("Secret", bucket.key_id.secret), "data")
    keys = {"access_key": data[bucket.key_id.key], "secret_key": data[bucket.secret_key.key]}
    rules = [
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
        {"apiGroups": [KIND.group], "resources": ["backups", "restores"], "verbs": ["get", "list", "watch", "update"]},
    ]
    binding = {"roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": _ACCOUNT}}
    objects: list[Obj] = [
        {"apiVersion": "v1", "kind": "Secret", "data": keys},
        {"apiVersion": "v1", "kind": "ServiceAccount"},
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "rules": rules},
        {"apiVersion": f"{_RBAC}/v1", "kind": "RoleBinding", "subjects": [{"kind": "ServiceAccount", "name": _ACCOUNT}]}
        | binding,
    ]
    return [obj | {"metadata": {"name": _ACCOUNT}} for obj in objects]
