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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PREFIX = "SEATRIAL"
"""Each cut has a chain whose name begins so."""
HOOKS = ("INPUT", "OUTPUT")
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


def run_iptables(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        ["iptables", "-w", *arguments],
        preexec_fn=lambda: os.chroot("/proc/1/root"),
        env={"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"},
        capture_output=True,
        text=True,
        check=False,
    )


def iptables(*arguments: str) -> bool:
    return run_iptables(*arguments).returncode == 0


def reaches(probe: list[Any]) -> bool:
    try:
        socket.create_connection((probe[0], probe[1]), 2).close()
    except ConnectionRefusedError:
        return True  # a refusal is an answer
    except OSError:
        return False
    return True


def reaches_any(plan: dict[str, Any]) -> bool:
    with ThreadPoolExecutor() as pool:  # its threads begin in this one's network namespace
        return any(pool.map(reaches, plan["probes"]))


def block(plan: dict[str, Any]) -> str:
    until = ["-m", "time", "--datestop", time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(plan["deadline"]))]
    for address, port in plan["blocked"]:
        # Both directions: a one-way drop lets data through that is already on its way.
        for side, port_side in (("-d", "--dport"), ("-s", "--sport")):
            rule = ["-A", plan["chain"], side, address, *(["-p", "tcp", port_side, str(port)] if port else [])]
            # With the kernel's time match the rule expires even if this process is killed.
            if not iptables(*rule, "-j", "DROP", *until) and not iptables(*rule, "-j", "DROP"):
                return f"took no rule for {address}"
    return ""


def cut(plan: dict[str, Any]) -> str:
    if not reaches_any(plan) and f"-j {PREFIX}" not in run_iptables("-S").stdout:  # another cut would explain it
        return "could not reach its targets even before the cut"
    iptables("-N", plan["chain"])
    if problem := block(plan):
        return problem
    for hook in HOOKS:
        iptables("-I", hook, "-j", plan["chain"])
    return check(plan)


def check(plan: dict[str, Any]) -> str:
    if not all(iptables("-C", hook, "-j", plan["chain"]) for hook in HOOKS):
        return "lacks the rules"
    return "still reaches its targets" if reaches_any(plan) else ""


def mend(plan: dict[str, Any]) -> str:
    chain = plan["chain"]
    for hook in HOOKS:
        while iptables("-D", hook, "-j", chain):
            pass
    iptables("-F", chain)
    iptables("-X", chain)
    return "still has the rules" if iptables("-S", chain) else ""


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
                problem = {"cut": cut, "block": block, "check": check, "mend": mend}[action](plan)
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
