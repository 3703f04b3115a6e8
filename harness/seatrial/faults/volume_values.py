"""The faults of volumes that come with seatrial."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from seatrial.faults import pods, volumes
from seatrial.faults.action import Action
from seatrial.faults.fault import Fault, JustBefore
from seatrial.faults.targets import MemberTarget, pods_of
from seatrial.model.errors import Inconclusive, Unsupported
from seatrial.model.objects import Obj, name_of
from seatrial.provision.disks.storage_class import why_plain
from seatrial.provision.disks.volumes import Volume, volumes_of
from seatrial.provision.providers.base import Capability

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster


@dataclass(frozen=True)
class VolumeFull(Fault):
    """Leave no free space on a member's volumes. They must be of seatrial's own storage class.

    Example::

        with cluster.inject(VolumeFull(db.primary), seconds=30):
            pass
    """

    target: MemberTarget

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        pod, found = _volumes(self.target, cluster)
        _require_disks(found, cluster, "filled")
        return volumes.Fill([pods.target(pod)], [volume.name for volume in found])


@dataclass(frozen=True)
class VolumeLost(Fault):
    """Destroy a member's volumes, and delete its claims and its pod. The block runs while the operator rebuilds it.

    With `keep_claims`, the claims stay bound and their volumes come back empty. That needs seatrial's own class.

    Example::

        with cluster.inject(VolumeLost(db.replica)):
            db.wait(ready)
    """

    target: MemberTarget
    _: KW_ONLY
    keep_claims: bool = False

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        pod, found = _volumes(self.target, cluster)
        if self.keep_claims:
            _require_disks(found, cluster, "emptied under its claim")
        claims = {} if self.keep_claims else {volume.claim: volume.claim_uid for volume in found}
        return volumes.Lose([pods.target(pod)], [volume.name for volume in found if volume.is_disk], claims)


def _volumes(target: MemberTarget, cluster: "Cluster") -> tuple[Obj, list[Volume]]:
    pod = pods_of(target, cluster._scope)[0]
    if not (found := volumes_of(cluster._access.kube, pod)):
        raise Inconclusive(f"Pod/{name_of(pod)} has no bound volume claim, so no fault can be aimed at its volumes.")
    return pod, found


def _require_disks(found: list[Volume], cluster: "Cluster", done: str) -> None:
    cluster._access.provider.require(Capability.DISKS)
    if plain := [volume.claim for volume in found if not volume.is_disk]:
        raise Unsupported(f"the volume of {plain[0]} cannot be {done}: {why_plain(cluster._access.provider)}")
