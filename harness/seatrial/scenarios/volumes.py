"""Whether the members keep their data on persistent volumes."""

from collections.abc import Iterator
from typing import NamedTuple

from seatrial.api.database import Database
from seatrial.api.state import Member
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import ApiError, BrokenPromise
from seatrial.model.objects import Obj, dig
from seatrial.model.pods import claims_of


class Mount(NamedTuple):
    container: str
    path: str
    """Empty for a raw block device."""


def assert_on_volumes(db: Database) -> None:
    """Each member that stores data can write to a bound claim."""
    members = list(filter(db.profile.stores_data, db.members()))
    for member in members:
        if not _mounts(db, member):
            lines = [f"Pod/{member.name} has no persistent volume, so its data goes with the pod"]
            lines += _scratch(member.pod)
            lines += [f"not bound, or mounted for writing by no container: {name}" for name in claims_of(member.pod)]
            _fail(db, *lines)
    if members:
        Check("passed", f"{len(members)} members mount a bound volume").announce(db._access.steps)
    else:
        Check("not checked", "volumes: the profile says that no member stores data").announce(db._access.steps)


def assert_volumes_hold_data(db: Database) -> None:
    """After some writes. A mounted volume is no use if the data goes elsewhere."""
    steps = db._access.steps
    found = {
        member.name: (member, {_has_files(db, member, mount) for mount in _mounts(db, member)})
        for member in filter(db.profile.stores_data, db.members())
    }
    for member, answers in found.values():
        if answers == {False}:
            text = f"Pod/{member.name} has written nothing to its persistent volume, so its data goes with the pod"
            if db.profile.promises.durable:
                _fail(db, text, *_scratch(member.pod))
            Check("failed", text).unless("durable", is_made=False).announce(steps)
    if using := [name for name, (_, answers) in found.items() if True in answers]:
        Check("passed", f"{len(using)} members have files on their volumes").announce(steps)
    if unknown := [name for name, (_, answers) in found.items() if name not in using and answers != {False}]:
        Check("not checked", f"what is on the volumes of {', '.join(unknown)}: `find` cannot list it").announce(steps)


def _mounts(db: Database, member: Member) -> list[Mount]:
    def is_bound(volume: Obj) -> bool:
        source = volume.get("persistentVolumeClaim")
        claim = db.cluster.get(kinds.CLAIM, source["claimName"]) if source and not source.get("readOnly") else None
        return bool(dig(claim, "status.phase") == "Bound")

    bound = {volume["name"] for volume in dig(member.pod, "spec.volumes", []) if is_bound(volume)}
    sidecars = [c for c in dig(member.pod, "spec.initContainers", []) if c.get("restartPolicy") == "Always"]
    return [
        Mount(container["name"], use.get("mountPath", ""))
        for container in [*dig(member.pod, "spec.containers"), *sidecars]
        for use in [*dig(container, "volumeMounts", []), *dig(container, "volumeDevices", [])]
        if use["name"] in bound and not use.get("readOnly")
    ]


def _has_files(db: Database, member: Member, mount: Mount) -> bool | None:
    """None if that cannot be told, as in an image without tools."""
    if not mount.path:
        return None
    try:
        result = db.cluster.exec(member.name, ["find", "-H", mount.path, "-type", "f"], container=mount.container)
    except ApiError:
        return None
    if any(line.startswith(mount.path) for line in result.output.splitlines()):
        return True
    return None if result.code else False


def _scratch(pod: Obj) -> Iterator[str]:
    if names := [volume["name"] for volume in dig(pod, "spec.volumes", []) if "emptyDir" in volume]:
        yield f"on emptyDir: {', '.join(names)}"


def _fail(db: Database, headline: str, *details: str) -> None:
    Check("failed", headline, details).announce(db._access.steps)
    raise BrokenPromise("\n  ".join([headline, *details]))
