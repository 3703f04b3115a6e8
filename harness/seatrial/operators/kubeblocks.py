"""KubeBlocks 1.0."""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from seatrial import (
    Condition,
    Connection,
    Database,
    Depth,
    Finding,
    Helm,
    Kind,
    Manifests,
    Member,
    Pausing,
    Profile,
    Promises,
    Ref,
    Resizing,
    SecretKey,
    Settings,
    Snapshot,
    Spec,
    State,
    Switchover,
    Verdict,
    field_of,
    has_condition,
    has_field,
)

_APPS = "apps.kubeblocks.io/v1"
KIND, COMPONENT, VERSIONS = Kind(_APPS, "Cluster"), Kind(_APPS, "Component"), Kind(_APPS, "ComponentVersion")
OPS = Kind("operations.kubeblocks.io/v1alpha1", "OpsRequest")
INSTANCES = Kind("workloads.kubeblocks.io/v1", "InstanceSet")
_VERSION = "apps.kubeblocks.io/service-version"
_API_VERSION = "kubeblocks.io/crd-api-version"
_CHARTS = "https://apecloud.github.io/helm-charts"


def _version_of(instances: dict[str, Any]) -> str | None:
    labels: Mapping[str, str] = field_of(instances, "spec.template.metadata.labels", {})
    return labels.get(_VERSION)


def _has_new_template(state: State) -> bool:
    sets = state.list(INSTANCES, {"app.kubernetes.io/instance": state.spec.name})
    return any(_version_of(instances) == state.spec.version for instances in sets)


def ignored_or_failed(snapshot: Snapshot) -> Iterator[Finding]:
    for cluster in (obj for obj in snapshot.all(KIND.name) if Kind.of(obj).group == KIND.group):
        if not cluster.get("status") and snapshot.is_older(cluster, 15):
            yield Finding(
                cause="kubeblocks.ignored",
                object=Ref.of(cluster),
                summary=f"KubeBlocks ignores {Ref.of(cluster)}, as it does when a definition lacks {_API_VERSION}",
                advice=f"annotate the ComponentDefinition and ComponentVersion with {_API_VERSION}={_APPS}",
                grace=60,
            )
    newest = {
        field_of(ops, "spec.clusterName"): ops for ops in sorted(snapshot.all(OPS.name), key=snapshot.age, reverse=True)
    }
    for ops in newest.values():
        if field_of(ops, "status.phase") == "Failed":
            messages = tuple(condition.get("message", "") for condition in field_of(ops, "status.conditions", [])[-2:])
            summary = f"the {field_of(ops, 'spec.type')} {Ref.of(ops)} failed"
            yield Finding(
                cause="kubeblocks.ops-failed", object=Ref.of(ops), summary=summary, evidence=messages, grace=60
            )


def _is_stuck(snapshot: Snapshot, pod: dict[str, Any]) -> bool:
    """KubeBlocks does replace a Pending pod."""
    stays = field_of(pod, "status.phase") == "Running" and "deletionTimestamp" not in pod["metadata"]
    states = [status.get("state", {}) for status in field_of(pod, "status.containerStatuses", [])]
    fails = any("running" not in state for state in states) or snapshot.events_about(pod, "Unhealthy", "BackOff")
    return stays and bool(fails) and not has_condition("Ready")(pod)


def unready_pod_is_not_updated(snapshot: Snapshot) -> Iterator[Finding]:
    for instances in snapshot.all(INSTANCES.name):
        wanted, selector = _version_of(instances), field_of(instances, "spec.selector.matchLabels", {})
        for pod in snapshot.all("Pod", Ref.of(instances).namespace):
            labels = field_of(pod, "metadata.labels", {})
            runs = labels.get(_VERSION)
            if wanted and runs != wanted and selector.items() <= labels.items() and _is_stuck(snapshot, pod):
                yield Finding(
                    cause="kubeblocks.stuck-on-old-version",
                    object=Ref.of(pod),
                    summary=f"{Ref.of(pod)} is broken on {runs}, and KubeBlocks updates no pod that is not ready",
                    evidence=(f"{Ref.of(instances)} wants {wanted}", "`force` only skips an OpsRequest's own checks"),
                    advice=f"delete the pod {Ref.of(pod).name}; it comes back on the new version",
                    depth=Depth.ROOT,
                )


def _request(database: Database, operation: str, **details: object) -> None:
    name, labels = f"{operation.lower()}-{secrets.token_hex(3)}", {"app.kubernetes.io/instance": database.name}
    content = {"clusterName": database.name, "type": operation, **details}
    metadata = {"name": name, "labels": labels}
    database.cluster.apply({"apiVersion": OPS.api_version, "kind": OPS.name, "metadata": metadata, "spec": content})


class KubeBlocks(Profile, Settings, Switchover, Pausing, Resizing):
    """MySQL through its addon. For another ComponentDefinition, set `definition` and the attributes after it."""

    kind = KIND
    operator_namespace = "kb-system"
    operator_labels: Mapping[str, str] = {"app.kubernetes.io/name": "kubeblocks"}
    versions: Sequence[str] = ("8.0.35", "8.0.36")
    replicas = 2
    promises = Promises(api_outage_pause=None, upgrade_pause=120, rollback_needs_force=True)
    related_kinds = (COMPONENT, OPS, INSTANCES)
    rules = (ignored_or_failed, unready_pod_is_not_updated)
    release = "1.0.2"
    previous_release = "1.0.1"
    addon_release = "1.0.2"
    """Addons are numbered apart from KubeBlocks, and each offers its own `versions`."""
    definition = "mysql-8.0"
    component = "mysql"
    protocol = "mysql"
    port = 3306
    account = "root"
    """Empty for a database with no login."""
    service = ""
    """A Service of the definition to ask for and connect to, if it does not make one by itself."""
    primary_role = "primary"
    delete_stuck_pod = False
    """Forcing also deletes the broken pod, which KubeBlocks 1.0.2 never updates."""
    setting_to_reload = ("max_connections", "173")
    setting_to_restart = ("back_log", "321")
    # Not one that the addon calls immutable: KubeBlocks drops those without a word.
    setting_to_break = ("default_time_zone", "Nowhere")

    def departures(self) -> Sequence[str]:
        return ["the addon controller and data protection are off"]

    def install(self) -> Sequence[Helm | Manifests]:
        return [*self._release(self.release), Helm("mysql", _CHARTS, self.addon_release, name="addon")]

    def previous_install(self) -> Sequence[Helm | Manifests]:
        return self._release(self.previous_release)

    def resource(self, spec: Spec) -> dict[str, Any]:
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        component: dict[str, Any] = {
            "name": self.component,
            "componentDef": self.definition,
            "serviceVersion": spec.version,
        }
        component |= {"replicas": spec.replicas, "volumeClaimTemplates": [{"name": "data", "spec": claim}]}
        component["resources"] = {
            "requests": {"cpu": "100m", "memory": "512Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        }
        if self.service:
            component["services"] = [{"name": self.service}]
        content = {"terminationPolicy": "Delete", "componentSpecs": [component]}
        return {"apiVersion": _APPS, "kind": KIND.name, "metadata": {"name": spec.name}, "spec": content}

    def member_labels(self, name: str) -> Mapping[str, str]:
        return {"app.kubernetes.io/instance": name, "apps.kubeblocks.io/component-name": self.component}

    def ready(self, state: State) -> Verdict:
        for ops in state.list(OPS, {"app.kubernetes.io/instance": state.spec.name}):
            if field_of(ops, "status.phase", "Pending") in ("Pending", "Creating", "Running"):
                return Verdict(False, f"{Ref.of(ops)} is {field_of(ops, 'status.phase', 'Pending')}")
        return has_field("status.phase", "Running")(state.resource)

    def primary(self, state: State) -> str | None:
        primaries = [member for member in state.members if member.labels.get("kubeblocks.io/role") == self.primary_role]
        if len(primaries) > 1:  # a member on a dead node keeps its label
            primaries = [member for member in primaries if member.is_ready]
        return primaries[0].name if len(primaries) == 1 else None

    def runs(self, member: Member, spec: Spec) -> bool:
        # Only the definition knows the images, and their tags need not name the version. Where they do, they count.
        tags_tell = any(super(KubeBlocks, self).runs(member, replace(spec, version=known)) for known in self.versions)
        labelled = member.labels.get(_VERSION) == spec.version
        return labelled and (not tags_tell or super().runs(member, spec))

    def connection(self, name: str) -> Connection:
        secret = f"{name}-{self.component}-account-{self.account}"
        login = {"user": SecretKey(secret, "username"), "password": SecretKey(secret, "password")}
        service = "-".join(filter(None, (name, self.component, self.service)))
        return Connection(protocol=self.protocol, service=service, port=self.port, **(login if self.account else {}))  # type: ignore[arg-type]

    def change(self, database: Database, old: Spec, new: Spec) -> None:
        if new.version == old.version:
            super().change(database, old, new)
            return
        if new.broken:
            self._offer_missing_image(database)
        self._request_upgrade(database, force=False)

    def force(self, database: Database) -> None:
        self._request_upgrade(database, force=True)
        if self.delete_stuck_pod:
            # Any sooner, and the pod would come back from the old template.
            database.wait(Condition("pass the version on to its InstanceSet", _has_new_template), early_stop=False)
            for member in database.members():
                if not member.is_ready and not self.runs(member, database.spec):
                    database.cluster.delete("Pod", member.name)
        moves = Condition[State](
            "update a member once forced",
            lambda state: Verdict(
                any(self.runs(member, state.spec) for member in state.members),
                ", ".join(
                    f"{member.name} is {'ready' if member.is_ready else 'not ready'}" for member in state.members
                ),
            ),
        )
        database.wait(moves, timeout=60, early_stop=False)

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        parameter = {"key": name} | ({} if value is None else {"value": value})
        _request(database, "Reconfiguring", reconfigures=[{"componentName": self.component, "parameters": [parameter]}])

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        return str(database.query(f"select @@global.{name}", member=member)[0][0])

    def request_switchover(self, database: Database, member: Member) -> None:
        names = {"componentName": self.component, "instanceName": database.primary().name, "candidateName": member.name}
        _request(database, "Switchover", switchover=[names])

    def request_pause(self, database: Database) -> None:
        _request(database, "Stop")

    def request_resume(self, database: Database) -> None:
        _request(database, "Start")

    def request_resize(self, database: Database, size: str) -> None:
        expansion = {"componentName": self.component, "volumeClaimTemplates": [{"name": "data", "storage": size}]}
        _request(database, "VolumeExpansion", volumeExpansion=[expansion])

    def _request_upgrade(self, database: Database, *, force: bool) -> None:
        components = [{"componentName": self.component, "serviceVersion": database.spec.version}]
        _request(database, "Upgrade", force=force, upgrade={"components": components})

    def _offer_missing_image(self, database: Database) -> None:
        """A cluster can only name a version, so a broken one must be offered first. It goes with the namespace."""
        cluster, version = database.cluster, database.spec.version
        definition = field_of(cluster.get(COMPONENT, f"{database.name}-{self.component}"), "spec.compDef")
        releases = (
            release
            for offer in cluster.list(VERSIONS)
            for release in field_of(offer, "spec.releases")
            for rule in field_of(offer, "spec.compatibilityRules")
            if release["name"] in rule["releases"]
            and any(re.match(pattern, definition) for pattern in rule["compDefs"])
        )
        images = next(release["images"] for release in releases if version == f"{release['serviceVersion']}-broken")
        main = field_of(database.members()[0].pod, "spec.containers")[0]["name"]
        release = {
            "name": "broken",
            "serviceVersion": version,
            "images": images | {main: f"seatrial.invalid/missing:{version}"},
        }
        owner = {"apiVersion": "v1", "kind": "Namespace", "name": cluster.namespace}
        owner["uid"] = field_of(cluster.get("Namespace", cluster.namespace), "metadata.uid")
        metadata = {"name": cluster.namespace, "annotations": {_API_VERSION: _APPS}, "ownerReferences": [owner]}
        content = {"compatibilityRules": [{"compDefs": [definition], "releases": ["broken"]}], "releases": [release]}
        cluster.apply({"apiVersion": _APPS, "kind": VERSIONS.name, "metadata": metadata, "spec": content})
        cluster.wait(VERSIONS, cluster.namespace, has_field("status.phase", "Available"))

    def _release(self, version: str) -> list[Helm | Manifests]:
        crds = f"https://github.com/apecloud/kubeblocks/releases/download/v{version}/kubeblocks_crds.yaml"
        # The addon is a part of its own, so that an option can replace it. Backups are not under test.
        values = {
            "image": {"registry": "docker.io"},  # the chart's default is a mirror in China
            "autoInstalledAddons": [],
            "addonController": {"enabled": False},
            "dataProtection": {"enabled": False},
        }
        return [Manifests(crds, name="crds"), Helm("kubeblocks", _CHARTS, version, values)]
