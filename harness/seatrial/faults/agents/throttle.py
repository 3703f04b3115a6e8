"""Runs privileged on a node, and limits a pod's processor or disks there, as its control groups allow."""

import contextlib
import errno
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
    return next((f"{Path(file).name} has lost its limit" for file, text, _ in every if holds(file, text) is False), "")


def mend(plan: dict[str, Any]) -> str:
    every = json.loads(SAVED.read_text()) if SAVED.exists() else []
    for file, _, before in every[::-1] * 2:  # version 1 may refuse a quota until the children have theirs back
        with contextlib.suppress(OSError):  # the group or the disk may have gone, so what counts is what is left
            Path(file).write_text(before)
    left = (file for file, text, before in every if text != before.strip() and holds(file, text))
    return next((f"{Path(file).name} still has its limit" for file in left), "")


def holds(file: str, limit: str) -> bool | None:
    """None if the group has gone. A file has a line for each disk."""
    try:
        lines = Path(file).read_text().splitlines()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV):
            return None
        raise
    return any(set(limit.split()) <= set(line.split()) for line in lines)


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    if sys.argv[2:]:
        sys.exit({"slow": slow, "check": check, "mend": mend}[sys.argv[2]](order) or None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        time.sleep(max(order["deadline"] - time.time(), 0))
    finally:
        mend(order)
