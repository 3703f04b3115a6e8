"""doctor: looks at the machine, and changes nothing."""

import argparse
import contextlib
import os
import shutil
from collections.abc import Iterator

import psutil

from seatrial.host import tools
from seatrial.host.engine import Engine
from seatrial.host.places import cache_folder
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import PYTHON_IMAGE
from seatrial.offline import debian
from seatrial.offline.private_engine import PrivateEngine
from seatrial.provision.providers.engines import users_engine
from seatrial.provision.providers.kind import machine
from seatrial.provision.providers.kind.machine import Check, amount
from seatrial.provision.providers.kind.provider import DEFAULT_KUBERNETES, NODE_IMAGES
from seatrial.provision.providers.records import ClusterRecord

_DISK = (6, 15)
"""The least and the comfortable GiB, for four nodes and a database."""


def doctor(_: argparse.Namespace) -> int:
    checks = list(_checks())
    for check in checks:
        print(f"{check.level:<5} {check.topic:<9} {check.text}")
    return int(any(check.level == "FAIL" for check in checks))


def _checks() -> Iterator[Check]:
    try:
        engine = users_engine()
    except InfrastructureError as error:
        yield Check("FAIL", "engine", str(error))
    else:
        yield from _of_engine(engine) if engine else _of_private_engine()
    for tool in (tools.KIND, tools.KUBECTL, tools.HELM):
        own = tools.on_path(tool)
        yield Check(
            "ok", tool.name, str(own or f"none new enough on PATH; {tool.pinned} goes into the cache when needed")
        )
    for record in ClusterRecord.all():
        yield Check("ok", "cluster", f"{record.name} ({record.provider}{', kept' if record.kept else ''})")


def _of_engine(engine: Engine) -> Iterator[Check]:
    if problems := list(machine.podman(engine)):
        yield from problems
        return
    info = engine.info
    yield Check(
        "ok",
        "engine",
        f"Docker {info['ServerVersion']} at {engine}, {engine.architecture}, cgroup v{info.get('CgroupVersion', '?')}",
    )
    yield machine.memory(info["MemTotal"])
    images = (NODE_IMAGES[DEFAULT_KUBERNETES], PYTHON_IMAGE)
    needed = [image for image in images if not engine.find(image)]
    at_hand = next((image for image in images if image not in needed), PYTHON_IMAGE)
    yield from machine.inotify(engine, at_hand)
    if machine.has_our_kernel(engine):
        yield from machine.apparmor()
    if free := _free_disk(engine, at_hand):
        yield amount("disk", free, _DISK, "free some with `docker system prune`")
    else:
        yield Check("warn", "disk", f"the engine's disk cannot be seen from here; it needs {_DISK[0]} GiB free")
    if not needed or engine.reaches_registry_of(needed[0]):
        yield Check("ok", "images", "pulled from the registry" if needed else "already present")
    elif reason := debian.obstacle():
        yield Check(
            "FAIL",
            "images",
            f"no registry, and no build from packages ({reason}); `docker load` {' and '.join(needed)}",
        )
    else:
        yield Check("ok", "images", "no registry: they will be built from packages")


def _of_private_engine() -> Iterator[Check]:
    private = PrivateEngine()
    state = "runs" if private.daemon() else "will start"
    where = f"DOCKER_HOST={private.address['DOCKER_HOST']}"
    yield Check("ok", "engine", f"seatrial's private one {state} at {where}; images are built from packages")
    yield machine.memory(psutil.virtual_memory().total)
    yield from machine.inotify(None, "")
    yield from machine.apparmor()
    existing = next(folder for folder in (cache_folder(), *cache_folder().parents) if folder.exists())
    yield amount("disk", shutil.disk_usage(existing).free, _DISK, "free some, or set SEATRIAL_HOME to a larger disk")


def _free_disk(engine: Engine, image: str) -> int:
    root = engine.info.get("DockerRootDir", "")
    if os.path.isdir(root) and "Desktop" not in engine.info.get("OperatingSystem", ""):
        return shutil.disk_usage(root).free
    with contextlib.suppress(InfrastructureError, ValueError, IndexError):  # in a VM, only a container can see it
        return int(engine.run_once(image, "df", "-Pk", "/").split()[-3]) * 1024
    return 0
