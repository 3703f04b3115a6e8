"""The profile of TiDB Operator v1."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seatrial import (
    Backups,
    Bucket,
    Components,
    Condition,
    Connection,
    Database,
    Helm,
    Manifests,
    Member,
    Pausing,
    Profile,
    Promises,
    Resizing,
    Settings,
    Spec,
    State,
    Switchover,
    Unsupported,
    Verdict,
    field_of,
    has_condition,
)

from . import br
from .rules import FORCE, KIND, RULES

_COMPONENT = "app.kubernetes.io/component"
_MEMBER = {"seatrial.dev/member": "true"}  # the operator's own labels are on the discovery pod too
_SMALL_TIKV = {
    # Or each TiKV would size its cache by the memory of the whole machine, which all of kind's nodes report.
    "storage": {"reserve-space": "0MB", "block-cache": {"capacity": "256MB"}},
    "rocksdb": {"max-open-files": 256},
    "raftdb": {"max-open-files": 256},
}
# TiKV's logs and files grow in large steps, and PD places no region on a store that is low on space.
# While a store has few regions, PD never calls it that if 8 GiB are free. On kind, the unused part takes no disk.
_TIKV_RESOURCES = {"requests": {"storage": "10Gi", "memory": "512Mi"}, "limits": {"memory": "4Gi"}}


class TiDB(Profile, Backups, Settings, Switchover, Pausing, Resizing, Components):
    """`replicas` counts PD, whose leader is the primary. Three TiKV and two TiDB survive the loss of a node."""

    kind = KIND
    operator_namespace = "tidb-admin"
    operator_labels: Mapping[str, str] = {"app.kubernetes.io/name": "tidb-operator"}
    versions: Sequence[str] = ("v8.5.6", "v8.5.7")
    # No single writer, since every TiDB server takes writes.
    promises = Promises(keeps_volumes=True, single_writer=False, refills_empty_volume=True)
    rules = RULES
    release = "v1.6.6"
    previous_release = "v1.6.5"
    pd_only = False
    scheduler = False
    """Schedule through tidb-scheduler."""
    # PD's. Most others it keeps in etcd after its first start, and then ignores its file.
    setting_to_restart = ("lease", "7")
    # Of the right type: with a wrong one, the operator could read no TidbCluster at all.
    setting_to_break = ("tso-save-interval", "soon")
    chooses_successor = False

    def departures(self) -> Sequence[str]:
        of_pd = ["pdFailoverPeriod is 2m, not 5m", "PD's maxFailoverCount is 1, not 3", "volumes are not retained"]
        of_others = ["TiKV and TiDB have no automatic failover", "evictLeaderTimeout is 1m", "TiKV's caches are small"]
        return of_pd + of_others * (not self.pd_only)

    def install(self) -> Sequence[Helm | Manifests]:
        return self._release(self.release)

    def previous_install(self) -> Sequence[Helm | Manifests]:
        return self._release(self.previous_release)

    def images(self, version: str) -> Sequence[str]:
        return [f"pingcap/{component}:{version}" for component in ("pd", *self.components())]

    def resource(self, spec: Spec) -> dict[str, Any]:
        content: dict[str, Any] = {"version": spec.version, "pvReclaimPolicy": "Delete", "enablePVReclaim": True}
        content |= {"schedulerName": "tidb-scheduler"} if self.scheduler else {}
        # The default, busybox 1.26, has no build for arm64. PD alone needs no helper.
        content |= {} if self.pd_only else {"helper": {"image": "busybox:1.37.0"}}
        extras: dict[str, dict[str, Any]] = {
            # Only the operator's failover rebuilds a PD that has lost its data.
            "pd": {"requests": {"storage": "1Gi"}, "maxFailoverCount": 1},
            "tikv": {"config": _SMALL_TIKV, "evictLeaderTimeout": "1m", **_TIKV_RESOURCES},
            "tidb": {"service": {"type": "ClusterIP"}},
        }
        for (component, count), image in zip(self._counts(spec).items(), spec.images, strict=True):
            apart = {
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": _labels(spec.name, component)},
            }
            preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]}
            base, _, tag = image.rpartition(":")
            content[component] = {"baseImage": base, "version": tag, "replicas": count}
            content[component] |= {"maxFailoverCount": 0, "config": {}, "affinity": {"podAntiAffinity": preferred}}
            content[component] |= {"labels": _MEMBER} | extras[component]
        return {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": spec.name}, "spec": content}

    def member_labels(self, name: str) -> Mapping[str, str]:
        return {"app.kubernetes.io/instance": name, **_MEMBER}

    def member_count(self, spec: Spec) -> int:
        return sum(self._counts(spec).values())

    def components(self) -> Mapping[str, int]:
        return {} if self.pd_only else {"tikv": 3, "tidb": 2}

    def component_of(self, member: Member) -> str:
        return _component_of(member)

    def stores_data(self, member: Member) -> bool:
        return _component_of(member) != "tidb"

    def ready(self, state: State) -> Verdict:
        # There is no observedGeneration, and Ready stays True for a while after a change.
        for component, count in self._counts(state.spec).items():
            status = state.field(f"status.{component}", {})
            members = (status.get("stores") or status.get("members") or {}).values()
            healthy = sum(bool(member.get("health") or member.get("state") == "Up") for member in members)
            rolled = field_of(status, "statefulSet.currentRevision") == field_of(status, "statefulSet.updateRevision")
            if status.get("phase") != "Normal" or not rolled or not healthy == len(members) == count:
                return Verdict(False, f"{component} is in phase {status.get('phase')}, {healthy} of {count} healthy")
        if not state.field("status.pd.synced"):
            return Verdict(False, "it cannot read PD's status")
        return has_condition("Ready")(state.resource)

    def primary(self, state: State) -> str | None:
        return state.field("status.pd.leader.name") if state.field("status.pd.synced") else None

    def connection(self, name: str) -> Connection:
        if self.pd_only:
            return Connection(protocol="etcd", service=f"{name}-pd", port=2379)
        return Connection(protocol="mysql", service=f"{name}-tidb", port=4000, user="root", database="test")

    def services(self, spec: Spec) -> Sequence[str]:
        suffixes = ("pd", "pd-peer", "discovery", *(() if self.pd_only else ("tikv-peer", "tidb")))
        return [f"{spec.name}-{suffix}" for suffix in suffixes]

    def reported_version(self, database: Database, member: Member) -> str | None:
        component = _component_of(member)
        if component == "tidb":
            return super().reported_version(database, member)
        return database.cluster.exec(member.name, [f"/{component}-server", "-V"], container=component).output

    def sabotage(self, database: Database) -> None:
        """The operator stops after one broken member, and needs no force until PD has lost its quorum."""
        database.break_image()
        pd = [member for member in database.members() if _component_of(member) == "pd"]
        for member in [member for member in pd if member.is_ready][len(pd) // 2 :]:
            containers = [{"name": "pd", "image": database.spec.image}]
            database.cluster.patch("Pod", member.name, {"spec": {"containers": containers}}, strategic=True)
        lost = Condition[State]("lose PD's quorum", lambda state: not state.field("status.pd.synced"))
        database.wait(lost, early_stop=False)

    def force(self, database: Database) -> None:
        database.annotate(FORCE, "true")

    def after_force(self, database: Database) -> None:
        database.annotate(FORCE, None)  # the operator never does, and it would force the next upgrade too

    def with_backups(self, bucket: Bucket) -> dict[str, Any]:
        if self.pd_only:
            raise Unsupported("BR backs up TiKV, and pd_only has none")
        return {}

    def backup_request(self, database: Database, bucket: Bucket, name: str) -> dict[str, Any]:
        database.cluster.apply(br.rights_and_keys(database.cluster, bucket))
        return br.request("Backup", name, database.name, br.place(bucket, name))

    def restore_backup(self, backup: dict[str, Any], bucket: Bucket, create: Callable[..., Database]) -> Database:
        database = create()
        database.cluster.apply(br.request("Restore", database.name, database.name, backup["spec"]["s3"]))
        database.cluster.wait(br.RESTORE, database.name, has_condition("Complete"), timeout=600)
        return database

    def apply_setting(self, database: Database, name: str, value: str | None) -> None:
        typed = int(value) if value and value.isdigit() else value
        database.patch({"spec": {"pd": {"configUpdateStrategy": "RollingUpdate", "config": {name: typed}}}})

    def read_setting(self, database: Database, member: Member, name: str) -> str | None:
        if _component_of(member) != "pd":
            return None
        command = ["wget", "-qO-", "--header=PD-Allow-Follower-Handle: true", "http://127.0.0.1:2379/pd/api/v1/config"]
        answer = database.cluster.exec(member.name, command, container="pd")
        return "nothing" if answer.code else str(json.loads(answer.output).get(name))

    def request_switchover(self, database: Database, member: Member) -> None:
        annotations = {"tidb.pingcap.com/pd-transfer-leader": "none"}  # "none": its pod is not deleted afterwards
        database.cluster.patch("Pod", database.primary().name, {"metadata": {"annotations": annotations}})

    def request_pause(self, database: Database) -> None:
        database.patch({"spec": {"suspendAction": {"suspendStatefulSet": True}}})

    def request_resume(self, database: Database) -> None:
        database.patch({"spec": {"suspendAction": None}})

    def request_resize(self, database: Database, size: str) -> None:
        stores = self._counts(database.spec).keys() - {"tidb"}
        database.cluster.patch(KIND, database.name, {"spec": {c: {"requests": {"storage": size}} for c in stores}})

    def _counts(self, spec: Spec) -> dict[str, int]:
        return {"pd": spec.replicas, **self.components(), **spec.components}

    def _release(self, version: str) -> list[Helm | Manifests]:
        crds = f"https://raw.githubusercontent.com/pingcap/tidb-operator/{version}/manifests/crd.yaml"
        values = {"scheduler": {"create": self.scheduler}, "controllerManager": {"pdFailoverPeriod": "2m"}}
        return [Manifests(crds, name="crds"), Helm("tidb-operator", "https://charts.pingcap.com/", version, values)]


def _component_of(member: Member) -> str:
    return member.labels[_COMPONENT]


def _labels(name: str, component: str) -> dict[str, str]:
    return {"app.kubernetes.io/instance": name, _COMPONENT: component}
