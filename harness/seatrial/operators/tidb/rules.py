"""TiDB Operator's own diagnosis."""

from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.model.images import same_image
from seatrial.model.objects import Kind, Obj, Ref, dig
from seatrial.model.pods import node_of
from seatrial.model.snapshot import Snapshot

KIND = Kind("pingcap.com/v1alpha1", "TidbCluster")
FORCE = "tidb.pingcap.com/force-upgrade"


def pd_needs_force(snapshot: Snapshot) -> Iterator[Finding]:
    for cluster in snapshot.all(KIND.name):
        ref = Ref.of(cluster)
        stateful_set = snapshot.get(Ref("StatefulSet", ref.namespace, f"{ref.name}-pd"))
        containers = dig(stateful_set, "spec.template.spec.containers", [])
        running = next((container["image"] for container in containers if container["name"] == "pd"), None)
        forced = dig(cluster, "metadata.annotations", {}).get(FORCE) == "true"
        blocked = not dig(cluster, "status.pd.synced") and not forced and dig(cluster, "spec.pd.replicas", 0) > 1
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
        if not node_of(pod) and (events := snapshot.events_about(pod, "HAScheduling")) and events[0].warning:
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


def _pd_image(cluster: Obj) -> str:
    base, version = dig(cluster, "spec.pd.baseImage"), dig(cluster, "spec.pd.version") or dig(cluster, "spec.version")
    return f"{base}:{version}" if base and version else str(base or dig(cluster, "spec.pd.image", ""))
