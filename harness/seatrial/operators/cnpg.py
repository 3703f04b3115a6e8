"""CloudNativePG."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seatrial import (
    Connection,
    Database,
    Depth,
    Finding,
    Kind,
    Manifests,
    Profile,
    Promises,
    Ref,
    SecretKey,
    Snapshot,
    Spec,
    State,
    Verdict,
    field_of,
    has_condition,
    same_image,
)

KIND = Kind("postgresql.cnpg.io/v1", "Cluster")
_HEALTHY = "Cluster in healthy state"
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


class CloudNativePG(Profile):
    """Replication is synchronous. Without the promise `durable` it is asynchronous, and losses are only reported."""

    kind = KIND
    operator_namespace = "cnpg-system"
    operator_labels: Mapping[str, str] = {"app.kubernetes.io/name": "cloudnative-pg"}
    versions: Sequence[str] = ("17.5", "17.6")
    image = "ghcr.io/cloudnative-pg/postgresql:{version}"
    # A new operator brings a new instance manager, and restarts every instance to hand it over.
    promises = Promises(rollback_needs_force=True, operator_upgrade_restarts_members=True)
    rules = (stuck_cluster,)
    release = "1.30.0"
    previous_release = "1.29.2"
    smart_shutdown_timeout = 5
    """The writers' open connections would hold up every shutdown for the operator's default of 180 s."""

    def install(self) -> Sequence[Manifests]:
        return [_release_manifest(self.release)]

    def previous_install(self) -> Sequence[Manifests]:
        return [_release_manifest(self.previous_release)]

    def resource(self, spec: Spec) -> dict[str, Any]:
        content: dict[str, Any] = {"instances": spec.replicas, "imageName": spec.image, "storage": {"size": "1Gi"}}
        content["smartShutdownTimeout"] = self.smart_shutdown_timeout
        content["postgresql"] = {"parameters": {"shared_buffers": "32MB"}}
        if self.promises.durable and spec.replicas > 1:
            # Without the quorum check, a failover may promote the standby that missed the last commits.
            content["postgresql"]["synchronous"] = {"method": "any", "number": 1, "failoverQuorum": spec.replicas > 2}
        return {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": spec.name}, "spec": content}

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

    def force(self, database: Database) -> None:
        for member in database.members():
            if not member.is_ready and not self.runs(member, database.spec):
                database.cluster.delete("Pod", member.name)


def _release_manifest(version: str) -> Manifests:
    branch = f"release-{version.rpartition('.')[0]}"
    return Manifests(
        f"https://raw.githubusercontent.com/cloudnative-pg/cloudnative-pg/{branch}/releases/cnpg-{version}.yaml"
    )
