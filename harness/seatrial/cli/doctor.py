"""doctor: looks at the machine, and changes nothing."""

import argparse
import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import Literal, NamedTuple

import psutil

from seatrial.host import tools
from seatrial.host.places import cache_folder
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import PYTHON_IMAGE
from seatrial.provision.engine import Engine
from seatrial.provision.packaged import debian
from seatrial.provision.packaged.private_engine import PrivateEngine
from seatrial.provision.providers.engines import users_engine
from seatrial.provision.providers.kind import inotify
from seatrial.provision.providers.kind.provider import DEFAULT_KUBERNETES, NODE_IMAGES
from seatrial.provision.providers.records import ClusterRecord

_GIB = 1 << 30
# What each needs at the least, and what is comfortable, for four nodes and a database.
_MEMORY, _DISK = (3.5, 6), (6, 15)


class Check(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    topic: str
    text: str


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
    for limit in inotify.limits(nodes=4):
        yield Check("warn" if limit.is_low else "ok", "inotify", limit.text)
    for tool in (tools.KIND, tools.KUBECTL, tools.HELM):
        own = tools.on_path(tool)
        yield Check(
            "ok", tool.name, str(own or f"none new enough on PATH; {tool.pinned} goes into the cache when needed")
        )
    for record in ClusterRecord.all():
        yield Check("ok", "cluster", f"{record.name} ({record.provider}{', kept' if record.kept else ''})")


def _of_engine(engine: Engine) -> Iterator[Check]:
    info = engine.info
    yield Check(
        "ok",
        "engine",
        f"Docker {info['ServerVersion']} at {engine}, {engine.architecture}, cgroup v{info.get('CgroupVersion', '?')}",
    )
    yield _amount("memory", info["MemTotal"], _MEMORY, "give Docker more (Docker Desktop: Settings, Resources)")
    if free := _free_disk(engine):
        yield _amount("disk", free, _DISK, "free some with `docker system prune`")
    else:
        yield Check("warn", "disk", f"the engine's disk cannot be seen from here; it needs {_DISK[0]} GiB free")
    needed = [image for image in (NODE_IMAGES[DEFAULT_KUBERNETES], PYTHON_IMAGE) if not engine.find(image)]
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
    yield _amount("memory", psutil.virtual_memory().total, _MEMORY, "use a larger machine")
    existing = next(folder for folder in (cache_folder(), *cache_folder().parents) if folder.exists())
    yield _amount("disk", shutil.disk_usage(existing).free, _DISK, "free some, or set SEATRIAL_HOME to a larger disk")


def _free_disk(engine: Engine) -> int:
    root = engine.info.get("DockerRootDir", "")
    if os.path.isdir(root) and "Desktop" not in engine.info.get("OperatingSystem", ""):
        return shutil.disk_usage(root).free
    with contextlib.suppress(InfrastructureError, ValueError, IndexError):  # in a VM, only a container can see it
        listing = engine.cli(
            "run", "--rm", "--pull=never", "--network=none", PYTHON_IMAGE, "df", "-Pk", "/", timeout=60
        )
        return int(listing.split()[-3]) * 1024
    return 0


def _amount(topic: str, size: float, limits: tuple[float, float], advice: str) -> Check:
    gib, (least, comfortable) = size / _GIB, limits
    if gib >= comfortable:
        return Check("ok", topic, f"{gib:.0f} GiB")
    return Check("FAIL" if gib < least else "warn", topic, f"{gib:.1f} GiB, and {comfortable} are advisable: {advice}")
