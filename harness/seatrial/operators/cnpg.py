"""CloudNativePG."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from seatrial import (
    Bucket,
    Connection,
    Database,
    Demotion,
    Depth,
    Finding,
    Kind,
    LogVolume,
    MajorUpgrade,
    Manifests,
    Member,
    OlderReleases,
    PasswordRotation,
    Pausing,
    PointInTimeRecovery,
    Profile,
    Promises,
    Ref,
    RelatedObjects,
    Resizing,
    SecretKey,
    Settings,
    Snapshot,
    Spec,
    State,
    Switchover,
    Tls,
    Verdict,
    field_of,
    has_condition,
    same_image,
)

KIND = Kind("postgresql.cnpg.io/v1", "Cluster")
_HEALTHY = "Cluster in healthy state"
_LOGIN = "kubernetes.io/basic-auth"
_ELSEWHERE = {"name": "elsewhere", "connectionParameters": {"host": "127.0.0.1", "port": "1"}}
_NEEDS_A_PERSON = ("Waiting for user action", "unrecoverable", "Invalid cluster definition", "Unable to create")


def _instance_labels(name: str) -> dict[str, str]:
    return {"cnpg.io/cluster": name, "cnpg.io/podRole": "instance"}


def stuck_cluster(snapshot: Snapshot) -> Iterator[Finding]:
    for cluster in (obj for obj in snapshot.all(KIND.name) if Kind.of(obj).group == KIND.group):
        ref, phase, wanted = Ref.of(cluster), field_of(cluster, "status.phase", ""), field_of(cluster, "spec.imageName")
        if any(words in phase for words in _NEEDS_A_PERSON):
            reason = field_of(cluster, "status.phaseReason", "")
            yield Finding(cause="cnpg.needs-action", object=ref, summary=f"{ref} reports: {phase}", evidence=(reason,))
        for pod in snapshot.all("Pod", Ref.of(cluster).namespace):
            image = field_of(pod, "spec.containers", [{}])[0].get("image", "")
            waits = any(field_of(status, "state.waiting") for status in field_of(pod, "status.containerStatuses", []))
            is_member = _instance_labels(ref.name).items() <= field_of(pod, "metadata.labels", {}).items()
            outdated = wanted and is_member and not same_image(image, wanted)
            if outdated and waits and not has_condition("Ready")(pod) and snapshot.is_older(pod, 15):
                yield Finding(
                    cause="cnpg.stuck-on-old-image",
                    object=Ref.of(pod),
                    summary=(
                        f"{Ref.of(pod)} is broken on {image}, "
                        "and CloudNativePG rolls no instance while one is not ready"
                    ),
                    evidence=(f"spec.imageName is {wanted}",),
                    advice=f"delete the pod {Ref.of(pod).name}; it comes back on the new image",
                    depth=Depth.ROOT,
                )


class CloudNativePG(
    Profile,
    PointInTimeRecovery,
    Settings,
    PasswordRotation,
    Switchover,
    Pausing,
    Demotion,
    Tls,
    Resizing,
    LogVolume,
    RelatedObjects,
    MajorUpgrade,
    OlderReleases,
):
    """Replication is synchronous. Without the promise `durable` it is asynchronous."""

    kind = KIND
    operator_namespace = "cnpg-system"
    operator_labels: Mapping[str, str] = {"app.kubernetes.io/name": "cloudnative-pg"}
    versions: Sequence[str] = ("17.10-system-trixie", "17.11-system-trixie")
    """Only the `system` images hold barman-cloud, which the backups need."""
    major_version = "18.4-system-trixie"
    image = "ghcr.io/cloudnative-pg/postgresql:{version}"
    # A new operator brings a new instance manager, and restarts every instance to hand it over.
    promises = Promises(rollback_needs_force=True, operator_upgrade_restarts_members=True, backs_up_whole_server=True)
    rules = (stuck_cluster,)
    release = "1.30.0"
    previous_release = "1.29.2"
    older_releases: Sequence[str] = ("1.28.1", "1.27.1")
    smart_shutdown_timeout = 5
    """The writers' open connections would hold up every shutdown for the operator's default of 180 s."""
    setting_to_reload = ("work_mem", "7MB")
    setting_to_restart = ("max_connections", "120")
    setting_to_break = ("huge_pages", "on")  # the pods ask for none

    def departures(self) -> Sequence[str]:
        timeout = self.smart_shutdown_timeout
        found = [f"smartShutdownTimeout is {timeout} s, not 180 s"] * (timeout != 180)
        return found + ["replication is synchronous, with a failover quorum"] * self.promises.durable

    def install(self) -> Sequence[Manifests]:
        return [_release_manifest(self.release)]

    def previous_install(self) -> Sequence[Manifests]:
        return [_release_manifest(self.previous_release)]

    def older_installs(self) -> Mapping[str, Sequence[Manifests]]:
        return {release: [_release_manifest(release)] for release in self.older_releases}

    def resource(self, spec: Spec) -> dict[str, Any]:
        content: dict[str, Any] = {"instances": spec.replicas, "imageName": spec.image, "storage": {"size": "1Gi"}}
        content["smartShutdownTimeout"] = self.smart_shutdown_timeout
        content["postgresql"] = {"parameters": {"shared_buffers": "32MB"}}
        if self.promises.durable and spec.replicas > 1:
            # Without the quorum check, a failover may promote the standby that missed the last commits.
            content["postgresql"]["synchronous"] = {"method": "any", "number": 1, "failoverQuorum": spec.replicas > 2}
        return _object(KIND.name, spec.name, content)

    def member_labels(self, name: str) -> Mapping[str, str]:
        return _instance_labels(name)

    def ready(self, state: State) -> Verdict:
        phase, count = state.field("status.phase", "no phase"), state.field("status.readyInstances", 0)
        # There is no observedGeneration, so the status is compared with the spec field by field.
        current = count == state.spec.replicas and state.field("status.image") == state.spec.image
        settled = state.field("status.currentPrimary") == state.field("status.targetPrimary")
        return Verdict(
            phase == _HEALTHY and current and settled, f"{phase}, {count} ready, on {state.field('status.image')}"
        )

    def primary(self, state: State) -> str | None:
        current = state.field("status.currentPrimary")
        return current if current == state.field("status.targetPrimary") else None

    def connection(self, name: str) -> Connection:
        user, password = SecretKey(f"{name}-app", "username"), SecretKey(f"{name}-app", "password")
        return Connection(
            protocol="postgres", service=f"{name}-rw", port=5432, user=user, password=password, database="app"
        )

    def services(self, spec: Spec) -> Sequence[str]:
        return [f"{spec.name}-{suffix}" for suffix in ("rw", "r", "ro")[: 3 if spec.replicas > 1 else 2]]

    def request_resize(self, database: Database, size: str) -> None:
        database.cluster.patch(KIND, database.name, {"spec": {"storage": {"size": size}}})

    def with_log_volume(self) -> dict[str, Any]:
        return {"spec": {"walStorage": {"size": "1Gi"}}}

    def force(self, database: Database) -> None:
        for member in database.members():
            if not member.is_ready and not self.runs(member, database.spec):
                database.cluster.delete("Pod", member.name)

    def with_backups(self, bucket: Bucket) -> dict[str, Any]:
        keys = {"accessKeyId": bucket.key_id, "secretAccessKey": bucket.secret_key}
        store = {
            "destinationPath": f"s3://{bucket.name}/{bucket.folder}",
            "endpointURL": bucket.endpoint,
            "s3Credentials": {field: {"name": key.secret, "key": key.key} for field, key in keys.items()},
            "data": {"immediateCheckpoint": True},
            "wal": {"compression": "gzip"},
        }
        settings = {"parameters": {"archive_timeout": "10s"}}  # a backup is not whole until its last WAL is archived
        return {"spec": {"backup": {"barmanObjectStore": store, "target": "primary"}, "postgresql": settings}}

    def backup_request(self, database: Database, bucket: Bucket, name: str) -> dict[str, Any]:
        return _object("Backup", name, {"cluster": {"name": database.name}})

    def restore_backup(self, backup: dict[str, Any], bucket: Bucket, create: Callable[..., Database]) -> Database:
        # Without a target it would replay the whole archive, which would hide what the backup lacks.
        return create(patch=_recovery(backup, targetImmediate=True))

    def await_archive(self, database: Database) -> None:
        [(segment,)] = database.query("select pg_walfile_name(pg_current_wal_lsn())")
        database.cluster.wait_for(
            "the current WAL segment to be archived",
            lambda: (database.query("select last_archived_wal from pg_stat_archiver")[0][0] or "") >= segment,
            every=2,
        )

    def restore_to_time(
        self, backup: dict[str, Any], bucket: Bucket, create: Callable[..., Database], moment: str
    ) -> Database:
        return create(patch=_recovery(backup, targetTime=moment))

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        database.cluster.patch(KIND, database.name, {"spec": {"postgresql": {"parameters": {name: value}}}})

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        return str(database.query(f"show {name}", member=member)[0][0])

    def related_objects(self, database: Database) -> Sequence[dict[str, Any]]:
        """After those in the operator's docs/src/samples."""
        owner = {"cluster": {"name": database.name}}
        specs: dict[str, dict[str, Any]] = {
            "Database": {"name": "one", "owner": "app"},
            "Pooler": {"instances": 1, "type": "rw", "pgbouncer": {"poolMode": "session"}},
            "ScheduledBackup": {"schedule": "0 0 0 * * *", "backupOwnerReference": "self"},
        }
        own = {
            "managed": {"roles": [{"name": "clerk", "login": True, "passwordSecret": {"name": "clerk"}}]},
            "enableSuperuserAccess": True,
            "superuserSecret": {"name": "postgres"},
            "externalClusters": [_ELSEWHERE | {"sslRootCert": {"name": "elsewhere", "key": "ca.crt"}}],
        }
        return [
            *(_secret(user, _LOGIN, username=user, password="For-tests-4") for user in ("clerk", "postgres")),
            _secret("elsewhere", "Opaque", **{"ca.crt": "Nothing connects with this.\n"}),
            *(_object(kind, kind.lower(), owner | spec) for kind, spec in specs.items()),
            _object(KIND.name, database.name, own),
        ]

    def request_switchover(self, database: Database, member: Member) -> None:
        """As `kubectl cnpg promote` does."""
        now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
        status = {"targetPrimary": member.name, "targetPrimaryTimestamp": now, "phase": "Switchover in progress"}
        database.cluster.patch(KIND, database.name, {"status": status}, subresource="status")

    def request_pause(self, database: Database) -> None:
        database.annotate("cnpg.io/hibernation", "on")

    def request_resume(self, database: Database) -> None:
        database.annotate("cnpg.io/hibernation", "off")

    def request_demotion(self, database: Database) -> None:
        spec = {"replica": {"enabled": True, "source": _ELSEWHERE["name"]}, "externalClusters": [_ELSEWHERE]}
        database.cluster.patch(KIND, database.name, {"spec": spec})

    def is_demoted(self, state: State) -> Verdict:
        if state.field("status.switchReplicaClusterStatus.inProgress"):
            return Verdict(False, "its switch to a replica cluster is in progress")
        return self.ready(state) if state.field("status.demotionToken") else Verdict(False, "it has no demotionToken")

    def request_promotion(self, database: Database) -> None:
        database.cluster.patch(KIND, database.name, {"spec": {"replica": {"enabled": False}}})

    def tls_authority(self, name: str) -> SecretKey:
        return SecretKey(f"{name}-ca", "ca.crt")

    def request_new_certificate(self, database: Database) -> None:
        """A change of names takes the same path through the operator as a certificate that is about to expire."""
        database.cluster.patch(
            KIND,
            database.name,
            {"spec": {"certificates": {"serverAltDNSNames": [f"{database.name}.seatrial.invalid"]}}},
        )


def _object(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": KIND.api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _secret(name: str, sort: str, **content: str) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": sort, "stringData": content}


def _recovery(backup: dict[str, Any], **target: object) -> dict[str, Any]:
    target["backupID"] = backup["status"]["backupId"]
    return {"spec": {"bootstrap": {"recovery": {"backup": {"name": Ref.of(backup).name}, "recoveryTarget": target}}}}


def _release_manifest(version: str) -> Manifests:
    branch = f"release-{version.rpartition('.')[0]}"
    return Manifests(
        f"https://raw.githubusercontent.com/cloudnative-pg/cloudnative-pg/{branch}/releases/cnpg-{version}.yaml"
    )
