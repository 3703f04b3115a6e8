"""Runs privileged on a node, and limits a pod's processor or disks there, as its control groups allow."""

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NODE = Path("/proc/1/root")
SAVED = Path("/tmp/limits.json")
"""What each file that was changed must get back."""
QUOTA_MICROSECONDS, PERIOD_MICROSECONDS = 10_000, 500_000
WRITES_PER_SECOND = 10


def groups_of(pod_uid: str) -> list[Path]:
    """The deepest first: version 1 refuses a group less than its children have."""
    every = (Path(folder) for folder, _, _ in os.walk(NODE / "sys/fs/cgroup", topdown=False))
    return [group for group in every if pod_uid in str(group).replace("_", "-")]


def disks_of(groups: list[Path]) -> set[str]:
    """The devices of the pod's volumes. The node's own is left, or its journal would hold up every pod."""
    own = {os.stat(NODE / folder).st_dev for folder in ("", "var/lib/kubelet")}
    found = set()
    for pid in {pid for group in groups for pid in (group / "cgroup.procs").read_text().split()}:
        with contextlib.suppress(OSError):
            found |= {line.split()[2] for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines()}
    mounted = (NODE / "proc/1/mountinfo").read_text().splitlines()
    volumes = {line.split()[2] for line in mounted if "/volumes/" in line}
    return {d for d in found & volumes if not d.startswith("0:") and os.makedev(*map(int, d.split(":"))) not in own}


def limits(what: str, pod_uid: str) -> Iterator[tuple[Path, str, str]]:
    """Each file, the limit to write, and what takes it back. Those of versions 1 and 2 have different names."""
    groups = groups_of(pod_uid)
    disks = disks_of(groups) if what == "disk" else ()
    for group in groups:
        if what == "processor":
            quota, period = str(QUOTA_MICROSECONDS), str(PERIOD_MICROSECONDS)
            wanted = {"cpu.cfs_period_us": period, "cpu.cfs_quota_us": quota, "cpu.max": f"{quota} {period}"}
            yield from ((f, text, f.read_text()) for name, text in wanted.items() if (f := group / name).exists())
        for disk in disks:
            if (file := group / "blkio.throttle.write_iops_device").exists():
                yield file, f"{disk} {WRITES_PER_SECOND}", f"{disk} 0"
            if (file := group / "io.max").exists():
                yield file, f"{disk} wiops={WRITES_PER_SECOND}", f"{disk} wiops=max"


def slow(plan: dict[str, Any]) -> str:
    every = [limit for uid in plan["pods"].values() for limit in limits(plan["what"], uid)]
    SAVED.write_text(json.dumps([(str(file), text, before) for file, text, before in every]))
    for file, text, _ in every:
        with contextlib.suppress(FileNotFoundError):  # that of a container that has just ended
            file.write_text(text)
    return check(plan)


def check(plan: dict[str, Any]) -> str:
    if not (every := json.loads(SAVED.read_text())):
        return f"this node cannot limit its {plan['what']} apart from other pods'"
    for file, text, _ in every:
        with contextlib.suppress(FileNotFoundError):
            if not set(text.split()) <= set(Path(file).read_text().split()):
                return f"{Path(file).name} has lost its limit"
    return ""


def mend() -> None:
    for file, _, before in reversed(json.loads(SAVED.read_text()) if SAVED.exists() else []):
        with contextlib.suppress(OSError):  # the group or the disk has gone
            Path(file).write_text(before)


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    if sys.argv[2:]:
        sys.exit({"slow": slow, "check": check}[sys.argv[2]](order) or None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        time.sleep(max(order["deadline"] - time.time(), 0))
    finally:
        mend()
