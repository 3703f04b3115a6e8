"""Whether the members keep their data on persistent volumes."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from seatrial import Database, InfrastructureError, Kind, Member, field_of

from .replacement import replace_pods

CLAIM = Kind("v1", "PersistentVolumeClaim")


class Mount(NamedTuple):
    container: str
    path: str
    """Empty for a raw block device."""


def assert_on_volumes(db: Database) -> None:
    """Each member that stores data can write to a bound claim."""
    members = list(filter(db.profile.stores_data, db.members()))
    for member in members:
        if not _mounts(db, member):
            text = f"Pod/{member.name} has no persistent volume, so its data goes with the pod"
            unused = [f"not bound, or mounted for writing by no container: {name}" for name in member.claims]
            db.cluster.report("failed", text, *_scratch(member), *unused)
    if members:
        db.cluster.report("passed", f"{len(members)} members mount a bound volume")
    else:
        db.cluster.report("not checked", "volumes: the profile says that no member stores data")


def assert_volumes_hold_data(db: Database) -> None:
    """After some writes. Files on a volume prove little: the data may go elsewhere."""
    report = db.cluster.report
    found = {
        member.name: (member, {_has_files(db, member, mount) for mount in _mounts(db, member)})
        for member in filter(db.profile.stores_data, db.members())
    }
    for member, answers in found.values():
        if answers == {False}:
            text = f"Pod/{member.name} has written nothing to its persistent volume, so its data goes with the pod"
            if db.profile.promises.durable:
                report("failed", text, *_scratch(member))
            report("allowed", f"{text} (the profile does not promise durable)")
    if not db.profile.promises.durable:
        report("not checked", "whether the data outlives its pods: the profile does not promise durable")
    elif found:
        # All at once, or the others would refill each. The closing exam then looks for the rows.
        replace_pods(db, found, "come back from its volumes alone")
        report("passed", f"the pods of all {len(found)} members that store data were replaced at once")


def flush_volumes(db: Database) -> None:
    """As the kernel does twice a minute. So a database that never syncs loses its latest writes, not every file."""
    for member in filter(db.profile.stores_data, db.members()):
        for mount in _mounts(db, member):
            _run_on(db, member, mount, "sync", "-f", mount.path)


def file_system_sizes(db: Database) -> dict[tuple[str, str], int]:
    """In bytes, by member and path. One that `df` cannot measure is left out."""
    sizes = {}
    for member in filter(db.profile.stores_data, db.members()):
        for mount in _mounts(db, member):
            _, output = _run_on(db, member, mount, "df", "-Pk", mount.path)
            if found := re.search(r"\s(\d+)\s+\d+\s+\d+\s+\d+%", output):
                sizes[member.name, mount.path] = int(found[1]) * 1024
    return sizes


def _mounts(db: Database, member: Member) -> list[Mount]:
    def is_bound(volume: dict[str, Any]) -> bool:
        source = volume.get("persistentVolumeClaim")
        claim = db.cluster.get(CLAIM, source["claimName"]) if source and not source.get("readOnly") else None
        return bool(field_of(claim, "status.phase") == "Bound")

    spec = member.pod["spec"]
    bound = {volume["name"] for volume in spec.get("volumes", []) if is_bound(volume)}
    sidecars = [container for container in spec.get("initContainers", []) if container.get("restartPolicy") == "Always"]
    return [
        Mount(container["name"], use.get("mountPath", ""))
        for container in [*spec["containers"], *sidecars]
        for use in [*container.get("volumeMounts", []), *container.get("volumeDevices", [])]
        if use["name"] in bound and not use.get("readOnly")
    ]


def _has_files(db: Database, member: Member, mount: Mount) -> bool | None:
    """None if that cannot be told, as in an image without tools."""
    has_worked, output = _run_on(db, member, mount, "find", "-H", mount.path, "-type", "f")
    if any(line.startswith(mount.path) for line in output.splitlines()):
        return True
    return False if has_worked else None


def _run_on(db: Database, member: Member, mount: Mount, *command: str) -> tuple[bool, str]:
    """Whether it worked, and its output."""
    if mount.path:
        with contextlib.suppress(InfrastructureError):
            result = db.cluster.exec(member.name, command, container=mount.container)
            return not result.code, result.output
    return False, ""


def _scratch(member: Member) -> Iterator[str]:
    if names := [volume["name"] for volume in field_of(member.pod, "spec.volumes", []) if "emptyDir" in volume]:
        yield f"on emptyDir: {', '.join(names)}"
