"""mariadb-operator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seatrial import (
    Backups,
    Bucket,
    Connection,
    Database,
    Helm,
    Kind,
    Member,
    PasswordRotation,
    Profile,
    Promises,
    Ref,
    RelatedObjects,
    Resizing,
    SecretKey,
    Settings,
    Spec,
    State,
    Switchover,
    Tls,
    Unsupported,
    Verdict,
    field_of,
    has_condition,
    has_field,
)

API = "k8s.mariadb.com/v1alpha1"
KIND = Kind(API, "MariaDB")
_CHARTS = "oci://ghcr.io/mariadb-operator/charts"
_SECTION = "[mariadb]"


class MariaDB(Profile, Backups, Settings, PasswordRotation, Switchover, Tls, Resizing, RelatedObjects):
    """One primary, and semi-synchronous replicas. The clients are not root, who may write to a read-only member."""

    kind = KIND
    operator_namespace = "mariadb-system"
    operator_labels: Mapping[str, str] = {"app.kubernetes.io/name": "mariadb-operator"}
    versions: Sequence[str] = ("10.11.17", "10.11.18")
    image = "mariadb:{version}"
    needs_bucket = True
    """A new replica begins from a backup."""
    promises = Promises(rollback_needs_force=True, keeps_volumes=True, backs_up_whole_server=True)
    related_kinds = tuple(Kind(API, name) for name in ("PhysicalBackup", "User", "Grant", "Database"))
    release = "26.6.0"
    root_password = "Only-for-tests-1"
    setting_to_restart = ("max_connections", "222")
    setting_to_break = ("no_such_variable", "1")

    def departures(self) -> Sequence[str]:
        return [
            "each commit syncs the binary log",
            "a replica reconnects every 5 s, and is rebuilt after 30 s of errors",
        ]

    def install(self) -> Sequence[Helm]:
        return [
            Helm(f"{_CHARTS}/mariadb-operator-crds", version=self.release, name="crds"),
            Helm(f"{_CHARTS}/mariadb-operator", version=self.release),
        ]

    def resource(self, spec: Spec) -> list[dict[str, Any]]:
        if (spec.replicas == 1) != (self.replicas == 1):
            raise Unsupported(
                "the clients of a lone MariaDB use another Service than those of a cluster, so neither can become "
                f"the other: give the profile itself replicas={spec.replicas}"
            )
        login = f"{spec.name}-login"
        # The same for every database, since a restored one has the accounts of its source.
        passwords = {"root": self.root_password, "app": "Only-for-tests-2", "replication": "Only-for-tests-3"}
        content: dict[str, Any] = {
            "image": spec.image,
            "replicas": spec.replicas,
            "storage": {"size": "1Gi"},
            "rootPasswordSecretKeyRef": {"name": login, "key": "root"},
            "username": "app",
            "database": "app",
            "passwordSecretKeyRef": {"name": login, "key": "app"},
        }
        content |= self.topology(spec) if spec.replicas > 1 else {}
        objects = [_secret(login, **passwords), _object("MariaDB", spec.name, content)]
        if spec.bucket:
            template = _backup(f"{spec.name}-template", spec.name, spec.bucket)
            template["spec"] |= {"schedule": {"suspend": True}, "mariaDbRef": {"name": spec.name, "waitForIt": False}}
            objects.append(template)
        return objects

    def topology(self, spec: Spec) -> dict[str, Any]:
        """The part of the resource's spec that joins its members."""
        replica = {
            "replPasswordSecretKeyRef": {"name": f"{spec.name}-login", "key": "replication"},
            "bootstrapFrom": {"physicalBackupTemplateRef": {"name": f"{spec.name}-template"}},
            "recovery": {"enabled": True, "errorDurationThreshold": "30s"},
            "connectionRetrySeconds": 5,  # a first try may come before the account, and must not lead to a rebuild
        }
        return {"replication": {"enabled": True, "syncBinlog": 1, "replica": replica}}

    def member_labels(self, name: str) -> Mapping[str, str]:
        return {"app.kubernetes.io/instance": name, "app.kubernetes.io/name": "mariadb"}

    def ready(self, state: State) -> Verdict:
        return has_condition("Ready")(state.resource) and has_condition("Updated")(state.resource)

    def primary(self, state: State) -> str | None:
        return state.field("status.currentPrimary") or None

    def connection(self, name: str) -> Connection:
        service, password = f"{name}-primary" if self.replicas > 1 else name, SecretKey(f"{name}-login", "app")
        return Connection(protocol="mysql", service=service, port=3306, user="app", password=password, database="app")

    def force(self, database: Database) -> None:
        has_image = has_field("spec.template.spec.containers[0].image", database.spec.image)
        database.cluster.wait("StatefulSet", database.name, has_image)
        for member in database.members():
            if not member.is_ready and not self.runs(member, database.spec):
                database.cluster.delete("Pod", member.name)

    def backup_request(self, database: Database, bucket: Bucket, name: str) -> dict[str, Any]:
        return _backup(name, database.name, bucket)

    def restore_backup(self, backup: dict[str, Any], bucket: Bucket, create: Callable[..., Database]) -> Database:
        source = {"name": Ref.of(backup).name, "kind": "PhysicalBackup"}
        return create(patch={"spec": {"bootstrapFrom": {"backupRef": source}}})

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        file = field_of(database.cluster.get(KIND, database.name) or {}, "spec.myCnf", _SECTION)
        lines = [line for line in file.splitlines() if line.partition("=")[0] != name]
        database.patch({"spec": {"myCnf": "\n".join(lines + [f"{name}={value}"] * (value is not None))}})

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        return str(database.query(f"select @@global.{name}", member=member)[0][0])

    def related_objects(self, database: Database) -> Sequence[dict[str, Any]]:
        """After those in the operator's examples/manifests."""
        common = {"mariaDbRef": {"name": database.name}, "cleanupPolicy": "Delete", "retryInterval": "2s"}
        return [
            _secret("clerk", password="Only-for-tests-4", username="clerk"),
            _object("Database", "shop", common),
            _object("User", "clerk", common | {"passwordSecretKeyRef": {"name": "clerk", "key": "password"}}),
            _object("Grant", "clerk", common | {"username": "clerk", "database": "*", "privileges": ["SELECT"]}),
        ]

    def request_switchover(self, database: Database, member: Member) -> None:
        [topology] = self.topology(database.spec)
        database.patch({"spec": {topology: {"primary": {"podIndex": int(member.name.rpartition("-")[2])}}}})

    def request_resize(self, database: Database, size: str) -> None:
        database.patch({"spec": {"storage": {"size": size}}})

    def tls_authority(self, name: str) -> SecretKey:
        return SecretKey(f"{name}-ca-bundle", "ca.crt")

    def request_new_certificate(self, database: Database) -> None:
        database.cluster.delete("Secret", f"{database.name}-server-cert")


class MariaDBGalera(MariaDB):
    """Every member takes writes, and the Service leads to one of them."""

    needs_bucket = False
    scale_by = 2
    promises = Promises(single_writer=False, rollback_needs_force=True, keeps_volumes=True, backs_up_whole_server=True)

    def departures(self) -> Sequence[str]:
        return ()

    def topology(self, spec: Spec) -> dict[str, Any]:
        return {"galera": {"enabled": True}}


def _object(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _secret(name: str, **data: str) -> dict[str, Any]:
    watched = {"name": name, "labels": {"k8s.mariadb.com/watch": ""}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": watched, "stringData": data}


def _backup(name: str, database: str, bucket: Bucket) -> dict[str, Any]:
    keys = {"accessKeyIdSecretKeyRef": bucket.key_id, "secretAccessKeySecretKeyRef": bucket.secret_key}
    store = {"bucket": bucket.name, "endpoint": bucket.endpoint.removeprefix("http://"), "region": bucket.region}
    store["prefix"] = name  # a restore takes the newest backup that it finds, whichever one it names
    s3 = store | {field: {"name": key.secret, "key": key.key} for field, key in keys.items()}
    content = {"mariaDbRef": {"name": database}, "target": "PreferReplica", "storage": {"s3": s3}}
    return _object("PhysicalBackup", name, content)
