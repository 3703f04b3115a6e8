"""What the faults of a member's volumes share."""

from typing import ClassVar

from seatrial.faults.draws import Area
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget, pod_entry, pods_of
from seatrial.model.errors import Inconclusive, Unsupported
from seatrial.model.objects import name_of
from seatrial.provision.access import Access
from seatrial.provision.disks.storage_class import on_node, why_plain
from seatrial.provision.disks.volumes import Volume, volumes_of
from seatrial.provision.providers.base import Capability


class VolumeFault(JournalledFault):
    saved: ClassVar[tuple[str, ...]] = ("targets", "disks")
    disturbs = Area.TARGET
    disks: list[str]
    """Those of the member's volumes that are of seatrial's own class."""

    def _aim_at(self, target: MemberTarget, site: Site, needs_disks_to_be: str) -> list[Volume]:
        """`needs_disks_to_be` is what only seatrial's own class allows, or empty."""
        pod, provider = pods_of(target, site)[0], site.access.provider
        if not (found := volumes_of(site.access.kube, pod)):
            raise Inconclusive(
                f"Pod/{name_of(pod)} has no bound volume claim, so no fault can be aimed at its volumes."
            )
        if needs_disks_to_be:
            provider.require(Capability.DISKS)
            if plain := [volume.claim for volume in found if not volume.is_disk]:
                raise Unsupported(f"the volume of {plain[0]} cannot be {needs_disks_to_be}: {why_plain(provider)}")
        self.targets, self.disks = [pod_entry(pod)], [volume.name for volume in found if volume.is_disk]
        return found

    def _on_each_disk(self, access: Access, function: str) -> list[str]:
        return [on_node(access.provider, self.targets[0]["node"], function, disk) for disk in self.disks]
