"""Finds the volumes of a pod."""

from typing import NamedTuple

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.objects import Obj, dig, namespace_of, uid_of
from seatrial.model.pods import claims_of
from seatrial.provision.disks import provisioner


class Volume(NamedTuple):
    name: str
    claim: str
    claim_uid: str
    is_disk: bool
    """Whether seatrial's own class made it."""


def volumes_of(kube: Kube, pod: Obj) -> list[Volume]:
    found = []
    for name in claims_of(pod):
        claim = kube.get(kinds.CLAIM, namespace_of(pod), name)
        if claim and (volume := dig(claim, "spec.volumeName")):
            maker = dig(claim, "metadata.annotations", {}).get("volume.kubernetes.io/storage-provisioner")
            found.append(Volume(volume, name, uid_of(claim), maker == provisioner.NAME))
    return found
