"""The profile of the sample operator."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from seatrial import (
    Backups,
    Bucket,
    Connection,
    Database,
    Kind,
    Manifests,
    Member,
    PasswordRotation,
    Profile,
    Promises,
    RelatedObjects,
    Resizing,
    SecretKey,
    Settings,
    Spec,
    State,
    Switchover,
)

from .rules import FORCE, KIND, refuses_to_roll

_MANIFEST = Path(__file__).with_name("operator.yaml")


class Sample(Profile, Backups, Settings, PasswordRotation, Switchover, Resizing, RelatedObjects):
    """The bundled operator: PostgreSQL under Patroni."""

    kind: Kind = KIND
    operator_namespace = "sample-operator"
    versions: Sequence[str] = ("17.5", "17.6")
    image = "seatrial/sample-postgres:{version}"
    promises = Promises(
        upgrade_pause=30,
        failover_pause=60,
        partition_failover=True,
        writes_without_replica=True,
        refills_empty_volume=True,
        backs_up_whole_server=True,
    )
    rules = (refuses_to_roll,)
    setting_to_reload = ("work_mem", "7MB")
    setting_to_restart = ("shared_buffers", "24MB")
    setting_to_break = ("shared_preload_libraries", "no_such_library")

    def install(self) -> Sequence[Manifests]:
        return [Manifests(_MANIFEST)]

    def previous_install(self) -> Sequence[Manifests]:
        previous = _MANIFEST.read_text().replace("sample-operator:0.2", "sample-operator:0.1")
        return [Manifests(list(yaml.safe_load_all(previous)))]

    def resource(self, spec: Spec) -> dict[str, Any]:
        content = {"replicas": spec.replicas, "image": spec.image}
        return {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": spec.name}, "spec": content}

    def member_labels(self, name: str) -> Mapping[str, str]:
        return {"app.kubernetes.io/name": "sample-postgres", "app.kubernetes.io/instance": name}

    def primary(self, state: State) -> str | None:
        return state.field("status.primary") or None

    def connection(self, name: str) -> Connection:
        user, password = SecretKey(name, "username"), SecretKey(name, "password")
        return Connection(protocol="postgres", service=name, port=5432, user=user, password=password)

    def services(self, spec: Spec) -> Sequence[str]:
        return [spec.name, f"{spec.name}-members"]

    def request_resize(self, database: Database, size: str) -> None:
        database.cluster.patch(KIND, database.name, {"spec": {"storage": size}})

    def force(self, database: Database) -> None:
        database.annotate(FORCE, "true")

    def after_force(self, database: Database) -> None:
        database.annotate(FORCE, None)

    def backup_request(self, database: Database, bucket: Bucket, name: str) -> dict[str, Any]:
        place = {"url": f"{bucket.endpoint}/{bucket.name}/{name}", "secret": bucket.key_id.secret}
        content = {"database": database.name, "to": place}
        return {"apiVersion": KIND.api_version, "kind": "PostgresBackup", "metadata": {"name": name}, "spec": content}

    def restore_backup(self, backup: dict[str, Any], bucket: Bucket, create: Callable[..., Database]) -> Database:
        return create(patch={"spec": {"restoreFrom": backup["spec"]["to"]}})

    def related_objects(self, database: Database) -> Sequence[dict[str, Any]]:
        return [self.backup_request(database, database.cluster.bucket(), "backup")]

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        database.cluster.patch(KIND, database.name, {"spec": {"parameters": {name: value}}})

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        return str(database.query(f"show {name}", member=member)[0][0])

    def rotate_password(self, database: Database) -> None:
        super().rotate_password(database)
        database.annotate(f"{KIND.group}/rotate-password", secrets.token_hex(3))

    def request_switchover(self, database: Database, member: Member) -> None:
        database.annotate(f"{KIND.group}/switch-to", member.name)
