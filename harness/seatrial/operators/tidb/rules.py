"""TiDB Operator's own diagnosis."""

from collections.abc import Iterator
from typing import Any

from seatrial import Depth, Finding, Kind, Ref, Snapshot, field_of, same_image

KIND = Kind("pingcap.com/v1alpha1", "TidbCluster")
FORCE = "tidb.pingcap.com/force-upgrade"


def pd_needs_force(snapshot: Snapshot) -> Iterator[Finding]:
    for cluster in snapshot.all(KIND.name):
        ref = Ref.of(cluster)
        stateful_set = snapshot.get(Ref("StatefulSet", ref.namespace, f"{ref.name}-pd"))
        containers = field_of(stateful_set, "spec.template.spec.containers", [])
        running = next((container["image"] for container in containers if container["name"] == "pd"), None)
        forced = field_of(cluster, "metadata.annotations", {}).get(FORCE) == "true"
        blocked = (
            not field_of(cluster, "status.pd.synced") and not forced and field_of(cluster, "spec.pd.replicas", 0) > 1
        )
        if running and blocked and not same_image(running, _pd_image(cluster)):
            yield Finding(
                cause="tidb.needs-force-upgrade",
                object=ref,
                summary=f"TiDB Operator will not upgrade a PD whose status it cannot read, and {ref} lacks {FORCE}",
                evidence=(
                    f"the spec asks for {_pd_image(cluster)}; the StatefulSet has {running}",
                    "status.pd.synced is false",
                ),
                advice=f"annotate it with {FORCE}=true, and remove that once PD is healthy",
                depth=Depth.ROOT,
                grace=90,
            )


def refused_by_tidb_scheduler(snapshot: Snapshot) -> Iterator[Finding]:
    """kube-scheduler's own event blames whatever else it saw, such as the control plane's taint."""
    for pod in snapshot.all("Pod"):
        if (
            not field_of(pod, "spec.nodeName")
            and (events := snapshot.events_about(pod, "HAScheduling"))
            and events[0].warning
        ):
            yield Finding(
                cause="tidb.ha-scheduling",
                object=Ref.of(pod),
                summary=(
                    f"tidb-scheduler keeps {Ref.of(pod)} off every node, so that no node holds a majority of members"
                ),
                evidence=(events[0].message,),
                advice="add a worker node, or run fewer members",
                depth=Depth.ROOT,
                grace=90,
            )


def pd_member_outlives_its_pod(snapshot: Snapshot) -> Iterator[Finding]:
    for cluster in snapshot.all(KIND.name):
        ref = Ref.of(cluster)
        size = field_of(snapshot.get(Ref("StatefulSet", ref.namespace, f"{ref.name}-pd")), "spec.replicas")
        for name, member in field_of(cluster, "status.pd.members", {}).items():
            pod = Ref("Pod", ref.namespace, name.partition(".")[0])
            is_scaled_in = bool(size) and pod.name not in {f"{ref.name}-pd-{number}" for number in range(size)}
            if is_scaled_in and not member.get("health") and snapshot.lacks(pod):
                yield Finding(
                    cause="tidb.member-without-pod",
                    object=ref,
                    summary=f"PD still counts {name} as a member, though TiDB Operator has scaled its pod in",
                    evidence=(f"the StatefulSet has {size} replicas", "a pod that joins while it stops is not removed"),
                    advice=f"pd-ctl member delete name {name}",
                    depth=Depth.ROOT,
                    grace=60,
                )


RULES = (pd_needs_force, refused_by_tidb_scheduler, pd_member_outlives_its_pod)


def _pd_image(cluster: dict[str, Any]) -> str:
    base, version = (
        field_of(cluster, "spec.pd.baseImage"),
        field_of(cluster, "spec.pd.version") or field_of(cluster, "spec.version"),
    )
    return f"{base}:{version}" if base and version else str(base or field_of(cluster, "spec.pd.image", ""))
