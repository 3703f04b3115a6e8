"""Runs privileged on a node, and kills pods there or cuts them off. A cut ends by itself at its deadline.

It works inside the pod's own network namespace, where a Service's address is not yet translated,
and with the node's own iptables. So it needs nothing of the image, the network plugin or the provider.
"""

import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CHAIN = "SEATRIAL"
LIBC = ctypes.CDLL(None, use_errno=True)
NODE_NETWORK = os.open("/proc/1/ns/net", os.O_RDONLY)


def processes_of(*markers: str) -> list[int]:
    """Those whose control group carries one of these pod UIDs or container IDs."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            groups = (entry / "cgroup").read_text().replace("_", "-")
            if any(marker in groups for marker in markers):
                found.append(int(entry.name))
    return sorted(found)


@contextlib.contextmanager
def inside(pod_uid: str) -> Iterator[bool]:
    """Yields False if the pod is gone, and its rules with it."""
    for pid in processes_of(pod_uid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
            if not os.path.sameopenfile(network, NODE_NETWORK):
                break
            os.close(network)
    else:
        yield False
        return
    if LIBC.setns(network, 0):
        raise OSError(ctypes.get_errno(), "setns")
    try:
        yield True
    finally:
        LIBC.setns(NODE_NETWORK, 0)
        os.close(network)


def iptables(*arguments: str) -> bool:
    done = subprocess.run(
        ["iptables", "-w", *arguments],
        preexec_fn=lambda: os.chroot("/proc/1/root"),
        env={"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"},
        capture_output=True,
        check=False,
    )
    return done.returncode == 0


def reaches(probe: list[Any]) -> bool:
    try:
        socket.create_connection((probe[0], probe[1]), 2).close()
    except ConnectionRefusedError:
        return True  # a refusal is an answer
    except OSError:
        return False
    return True


def cut(plan: dict[str, Any]) -> str:
    if not all(map(reaches, plan["probes"])):
        return "could not reach its targets even before the cut"
    until = ["-m", "time", "--datestop", time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(plan["deadline"]))]
    iptables("-N", CHAIN)
    for address, port in plan["blocked"]:
        # Both directions: a one-way drop lets data through that is already on its way.
        for side, port_side in (("-d", "--dport"), ("-s", "--sport")):
            rule = ["-A", CHAIN, side, address, *(["-p", "tcp", port_side, str(port)] if port else []), "-j", "DROP"]
            # With the kernel's time match the rule expires even if this process is killed.
            if not iptables(*rule, *until):
                iptables(*rule)
    for hook in ("INPUT", "OUTPUT"):
        iptables("-I", hook, "-j", CHAIN)
    return "still reaches its targets" if any(map(reaches, plan["probes"])) else ""


def mend() -> str:
    for hook in ("INPUT", "OUTPUT"):
        while iptables("-D", hook, "-j", CHAIN):
            pass
    iptables("-F", CHAIN)
    iptables("-X", CHAIN)
    return "still has the rules" if iptables("-S", CHAIN) else ""


def act(action: str, plan: dict[str, Any]) -> list[str]:
    """What went wrong, if anything."""
    if action == "kill":
        victims = processes_of(*plan["containers"])
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return [] if victims else ["no process of the pod runs on this node"]
    problems = []
    for name, uid in plan["pods"].items():
        with inside(uid) as found:
            if found:
                problem = cut(plan) if action == "cut" else mend()
            else:
                problem = "has no network of its own on this node" if action == "cut" else ""
        problems += [f"{name} {problem}"] if problem else []
    return problems


def stand_by(plan: dict[str, Any]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        time.sleep(max(plan["deadline"] - time.time(), 0))
    finally:
        act("mend", plan)


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.exit("; ".join(act(sys.argv[2], json.loads(sys.argv[1]))) or None)
    stand_by(json.loads(sys.argv[1]))
