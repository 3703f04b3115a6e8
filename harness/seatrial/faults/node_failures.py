"""The ways in which a node fails: those of Kubernetes' own reboot suite, a freeze, and a cloud's reset."""

import contextlib
import itertools
import shlex
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

from seatrial.faults.draws import Area
from seatrial.faults.firewall import add_firewall_table, remove_firewall_table
from seatrial.faults.nodes import NodeFault
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, InfrastructureError
from seatrial.model.objects import Obj, dig, is_true
from seatrial.model.pods import node_of, running_ids
from seatrial.model.wording import counted
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.disks import storage_class
from seatrial.provision.disks.volumes import volumes_of
from seatrial.provision.providers.base import Capability

_TABLE = "seatrial_node"
"""Each direction has a table whose name begins so."""
# Before and after routing, since the input and output hooks never see the pods' traffic.
_DROPS = {
    "in": "type filter hook prerouting priority -400; iifname eth0 drop",
    "out": "type filter hook postrouting priority 400; oifname eth0 drop",
}


class Failing(NodeFault):
    disturbs = Area.NODES | Area.TARGET
    silences_nodes = True
    until_not_ready = False


class _Silenced(Failing):
    """Checked from the control plane: the kubelet answers a request before, and not after."""

    def inject(self, access: Access) -> None:
        self._addresses = {name: _address(access.kube.get(kinds.NODE, "", name) or {}) for name in self.nodes}
        answering = self._answering(access)
        if silent := [node for node in self.nodes if node not in answering and not _is_firewalled(access, node)]:
            raise Inconclusive(f"{', '.join(silent)}: the kubelet did not answer even before the fault.")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: self._break(access, node), self.nodes))
        if self._answering(access):
            raise Inconclusive(f"{self.title}: the fault did not take effect, for the kubelet still answers.")
        self._await_not_ready(access)

    def in_effect(self, access: Access) -> Verdict:
        answering = self._answering(access)
        return Verdict(not answering, f"{', '.join(answering)} answered" if answering else "")

    def _await_not_ready(self, access: Access) -> None:
        def noticed(view: View) -> Verdict:
            ready = [name for name in self.nodes if is_true(view.get(kinds.NODE, name) or {}, "Ready")]
            return Verdict(not ready, f"still Ready: {', '.join(ready)}" if ready else "")

        if self.until_not_ready:
            access.waiter.expect("Kubernetes to call the node NotReady", noticed, 180)

    def _answering(self, access: Access) -> list[str]:
        with ThreadPoolExecutor() as pool:
            answers = pool.map(lambda node: _answers(access, self._addresses[node]), self.nodes)
            return list(itertools.compress(self.nodes, answers))

    def undo(self, access: Access) -> None:
        for node in self.nodes:
            self._mend(access, node)

    @abstractmethod
    def _break(self, access: Access, node: str) -> None: ...

    def _mend(self, access: Access, node: str) -> None:
        access.provider.power_on(node)


class PowerCut(_Silenced):
    name = "power-cut"
    verb = "Cut the power of"
    needs = Capability.POWER

    def inject(self, access: Access) -> None:
        self._boots = {node: access.provider.running_since(node) for node in self.nodes}
        self._containers = sorted(_running_on(access.kube, self.nodes))
        checks = list(self._unsynced_data(access))
        super().inject(access)
        for check in checks:
            check.announce(access.steps)

    def _unsynced_data(self, access: Access) -> Iterator[Check]:
        pods = [pod for pod in access.kube.list(kinds.POD, access.recorder.namespace) if node_of(pod) in self.nodes]
        volumes = {volume for pod in pods for volume in volumes_of(access.kube, pod)}
        if disks := sum(volume.is_disk for volume in volumes):
            yield Check("passed", f"the power cut dropped what was not synced on {counted(disks, 'volume')}")
        if plain := sorted(volume.claim for volume in volumes if not volume.is_disk):
            why = f"such a volume keeps the host's page cache, and {storage_class.why_plain(access.provider)}"
            yield Check("not checked", f"unsynced data on {', '.join(plain)}: {why}")

    def _break(self, access: Access, node: str) -> None:
        storage_class.cut_power(access.provider, node)
        access.provider.power_off(node, clean=False)

    def _mend(self, access: Access, node: str) -> None:
        if storage_class.is_half_cut(access.provider, node):
            access.provider.power_off(node, clean=False)
        super()._mend(access, node)

    def check_undone(self, access: Access) -> None:
        for node, before in self._boots.items():
            if access.provider.running_since(node) in ("", before):
                raise Inconclusive(f"{node} did not boot again: it has been running since {before}.")
        _await_fresh_statuses(access, self.nodes, self._containers)


class Reboot(PowerCut):
    name = "reboot"
    verb = "Cleanly shut down"

    def _unsynced_data(self, access: Access) -> Iterator[Check]:
        return iter(())

    def _break(self, access: Access, node: str) -> None:
        # `systemctl reboot` waits 90 s for containers that ignore SIGTERM, and Docker restarts a node only once.
        access.provider.run_on(node, _STOP_CONTAINERS)
        access.provider.power_off(node, clean=True)


_STOP_CONTAINERS = """
systemctl stop kubelet
ids=$(ctr -n k8s.io containers list -q 'labels."io.cri-containerd.kind"==container')
for id in $ids; do ctr -n k8s.io tasks kill "$id" 2>/dev/null || true; done
for _ in $(seq 60); do ctr -n k8s.io tasks list | grep RUNNING | grep -qF "${ids:-none}" || break; sleep 0.5; done
"""


class Freeze(_Silenced):
    """As a virtual machine that is paused. A paused container's kernel would go on accepting connections and data."""

    name = "freeze"
    verb = "Freeze"
    needs = Capability.POWER

    def _break(self, access: Access, node: str) -> None:
        drops = (add_firewall_table(f"{_TABLE}_frozen_{way}", chain) for way, chain in _DROPS.items())
        access.provider.run_on(node, "; ".join(drops))
        access.provider.freeze(node)
        with contextlib.suppress(InfrastructureError):  # its silence alone would not show that it has stopped
            access.provider.run_on(node, "true")
            raise Inconclusive(f"{self.title}: the fault did not take effect, for {node} still runs commands.")

    def _mend(self, access: Access, node: str) -> None:
        super()._mend(access, node)
        access.provider.run_on(node, "; ".join(remove_firewall_table(f"{_TABLE}_frozen_{way}") for way in _DROPS))


class LinkDown(_Silenced):
    name = "link-down"
    verb = "Take down the link of"
    needs = Capability.NODE_SHELL

    def _break(self, access: Access, node: str) -> None:
        access.provider.run_on(
            node, "ip -4 route show dev eth0 | grep via > /run/seatrial-routes; ip link set eth0 down"
        )

    def _mend(self, access: Access, node: str) -> None:
        # A link loses its routes. Without them the node is Ready while no pod on it reaches another node.
        restore = "while read -r route; do ip route replace $route dev eth0; done < /run/seatrial-routes"
        access.provider.run_on(node, f"ip link set eth0 up; [ ! -f /run/seatrial-routes ] || {restore}")


class DropInbound(_Silenced):
    name = "drop-inbound"
    verb = "Drop inbound traffic of"
    needs = Capability.NODE_SHELL
    table: ClassVar[str] = f"{_TABLE}_in"
    chain: ClassVar[str] = _DROPS["in"]

    def _break(self, access: Access, node: str) -> None:
        access.provider.run_on(node, add_firewall_table(self.table, self.chain))

    def _mend(self, access: Access, node: str) -> None:
        access.provider.run_on(node, remove_firewall_table(self.table))


class DropOutbound(DropInbound):
    name = "drop-outbound"
    verb = "Drop outbound traffic of"
    table = f"{_TABLE}_out"
    chain = _DROPS["out"]


class Reset(Failing):
    """A cloud's hard reset. The machine boots again at once, so it cannot be held down."""

    name = "reset"
    verb = "Reset"
    needs = Capability.RESET
    lasts = False

    def inject(self, access: Access) -> None:
        before = {name: access.kube.get(kinds.NODE, "", name) or {} for name in self.nodes}
        containers = sorted(_running_on(access.kube, self.nodes))
        with ThreadPoolExecutor() as pool:
            list(pool.map(access.provider.reset, before.values()))

        def rebooted(view: View) -> Verdict:
            ids = {name: _boot_id(view.get(kinds.NODE, name) or {}) for name in self.nodes}
            same = [name for name, node in before.items() if ids[name] in ("", _boot_id(node))]
            return Verdict(not same, f"the bootID of {', '.join(same)} is unchanged" if same else "")

        wait = Wait(what="the node to report a new bootID", check=rebooted, timeout=600, failure=Inconclusive)
        access.waiter.until(wait)
        _await_fresh_statuses(access, self.nodes, containers)

    def undo(self, access: Access) -> None:
        return


def _is_firewalled(access: Access, node: str) -> bool:
    """By another fault of ours, which explains its silence."""
    with contextlib.suppress(InfrastructureError):  # it is off or frozen
        return _TABLE in access.provider.run_on(node, "nft list tables")
    return False


def _address(node: Obj) -> str:
    return str(next(entry["address"] for entry in dig(node, "status.addresses", []) if entry["type"] == "InternalIP"))


def _boot_id(node: Obj) -> str:
    return str(dig(node, "status.nodeInfo.bootID", ""))


def _answers(access: Access, address: str) -> bool:
    # A request, not a ping: the kernel of a frozen node still answers pings and accepts connections.
    probe = f"curl -sk --noproxy '*' -m 3 -o /dev/null https://{shlex.quote(address)}:10250/healthz && echo yes || true"
    return "yes" in access.provider.run_on(access.provider.control_planes()[0], probe)


def _running_on(kube: Kube, nodes: Sequence[str]) -> set[str]:
    return {id_ for pod in kube.list(kinds.POD) if node_of(pod) in nodes for id_ in running_ids(pod)}


def _await_fresh_statuses(access: Access, nodes: Sequence[str], containers: list[str]) -> None:
    """Until the kubelet reports again, its pods still look as Ready as they did before the reboot."""

    def reported(_: View) -> Verdict:
        stale = _running_on(access.kube.once(), nodes) & set(containers)
        return Verdict(not stale, f"containers from before the reboot that are still shown as running: {len(stale)}")

    access.waiter.expect("the kubelet to report its pods after the reboot", reported, 300, every=1)
