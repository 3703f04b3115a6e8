"""Installs the class in a cluster whose nodes are containers, and makes it the default."""

import contextlib
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seatrial.host.stored import fingerprint
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError
from seatrial.model.marks import HELPER_LABEL, SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, dig, name_of, unobserved_generation
from seatrial.observe.wait.conditions import Verdict
from seatrial.offline import debian
from seatrial.provision.access import Access
from seatrial.provision.disks import provisioner
from seatrial.provision.helper_pods import helper_object, script_command
from seatrial.provision.providers.base import Provider

NAME = "seatrial"
_PLAIN = "standard"
_AGENT = "disks"
_SCRIPT = (Path(__file__).parent / "seatrial-disk.sh").read_text()
_VERSION = fingerprint(Path(__file__).parent)
# The node image from packages has no mkfs. It serves locked-down hosts, on which a mounted ext4 may not be grown.
XFS_PACKAGES = ("xfsprogs", "libinih1", "liburcu8t64")


def is_due(provider: Provider) -> bool:
    """Also in a kept cluster that has no such class yet, or an older one. An existing cluster keeps its own."""
    is_our_kind = provider.owns_cluster and provider.shares_engine()
    return is_our_kind and dig(provider.record.details, "disks.version") != _VERSION


def why_plain(provider: Provider) -> str:
    """Why a volume of this cluster is of another class."""
    provider.record.refresh()
    if not (noted := provider.record.details.get("disks")):
        return f"only kind clusters have the storage class {NAME}"
    return str(noted["obstacle"] or f"it is not of the storage class {NAME}")


def on_node(provider: Provider, node: str, *arguments: str) -> str:
    """Call a function of seatrial-disk.sh."""
    return provider.run_on(node, shlex.join([provisioner.PROGRAM, *arguments])).strip()


def cut_power(provider: Provider, node: str) -> None:
    """Silence the node, stop its processes, and drop what its volumes have not synced. The caller then ends it."""
    # The link goes first, or the kernel would close each dying process's connections, and so tell its peers.
    silence = "touch /run/seatrial-power-cut; ip link set eth0 down"
    provider.run_on(node, f"{silence}; [ ! -x {provisioner.PROGRAM} ] || {provisioner.PROGRAM} cut_power")


def is_half_cut(provider: Provider, node: str) -> bool:
    """Whether a process died between `cut_power` and the end of the node."""
    with contextlib.suppress(InfrastructureError):  # it is off or frozen
        return bool(provider.run_on(node, "find /run -maxdepth 1 -name seatrial-power-cut"))
    return False


def install(access: Access) -> None:
    provider, problem = access.provider, ""
    nodes = [name_of(node) for node in access.kube.list(kinds.NODE)]
    with access.steps.step("Install the storage class", "phase"):
        try:
            with ThreadPoolExecutor() as pool:
                is_expandable = all(list(pool.map(lambda node: _set_up(provider, node, len(nodes)), nodes)))
        except InfrastructureError as error:
            problem = f"the nodes cannot have disks of their own ({str(error).strip().splitlines()[-1].strip()})"
            access.steps.note(f"Volumes stay plain folders: {problem}")
        else:
            _start(access, is_expandable=is_expandable)
    provider.record.refresh()
    provider.record.details["disks"] = {"version": _VERSION, "obstacle": problem}
    provider.record.save()


def _set_up(provider: Provider, node: str, nodes: int) -> bool:
    """Returns whether the node can grow a volume."""
    if not provider.run_on(node, "command -v mkfs.ext4 mkfs.xfs || true"):
        for package in debian.packages(XFS_PACKAGES):
            with package.open("rb") as file:
                provider.engine.cli("exec", "--interactive", node, "dpkg-deb", "--extract", "-", "/", stdin=file)
    path = provisioner.PROGRAM
    provider.run_on(node, f"printf %s {shlex.quote(_SCRIPT)} > {path}.new; chmod 755 {path}.new; mv {path}.new {path}")
    return on_node(provider, node, "setup", str(nodes)).endswith("expandable")


def _start(access: Access, *, is_expandable: bool) -> None:
    kube = access.kube
    for obj in _agents(access.python_image):
        kube.apply(obj)

    def running(_: object) -> Verdict:
        found = kube.get(kinds.DAEMON_SET, SYSTEM_NAMESPACE, _AGENT) or {}
        wanted, *done = (
            dig(found, f"status.{key}", 0)
            for key in ("desiredNumberScheduled", "numberReady", "updatedNumberScheduled")
        )
        return Verdict(0 < wanted == min(done) and not unobserved_generation(found), f"{min(done)} of {wanted} run")

    access.waiter.expect("the storage class's provisioners to run", running, 180, every=0.3)
    storage_class = helper_object("StorageClass", NAME, "", _AGENT, provisioner=provisioner.NAME)
    storage_class["metadata"]["annotations"] = {kinds.DEFAULT_CLASS_ANNOTATION: "true"}
    kube.apply(storage_class | {"volumeBindingMode": "WaitForFirstConsumer", "allowVolumeExpansion": is_expandable})
    if kube.get(kinds.STORAGE_CLASS, "", _PLAIN):
        kube.patch(
            kinds.STORAGE_CLASS, "", _PLAIN, {"metadata": {"annotations": {kinds.DEFAULT_CLASS_ANNOTATION: "false"}}}
        )


def _agents(image: str) -> list[Obj]:
    labels, rbac, name = {HELPER_LABEL: _AGENT}, "rbac.authorization.k8s.io", f"seatrial-{_AGENT}"
    container = {
        "name": "provisioner",
        "image": image,
        "command": script_command(Path(provisioner.__file__)),
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "securityContext": {"privileged": True},
    }
    pod = {"serviceAccountName": _AGENT, "hostPID": True, "hostNetwork": True, "terminationGracePeriodSeconds": 1}
    pod |= {"tolerations": [{"operator": "Exists"}], "containers": [container]}
    daemons = {
        "selector": {"matchLabels": labels},
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    rights = {
        "persistentvolumes": ["watch", "create", "patch", "delete"],
        "persistentvolumeclaims": ["watch"],
        "persistentvolumeclaims/status": ["patch"],
        "events": ["create"],
    }
    rules = [{"apiGroups": [""], "resources": [resource], "verbs": verbs} for resource, verbs in rights.items()]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": _AGENT, "namespace": SYSTEM_NAMESPACE}],
    }
    named = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name, "labels": labels}}
    return [
        helper_object("ServiceAccount", _AGENT, SYSTEM_NAMESPACE, _AGENT),
        named | {"kind": "ClusterRole", "rules": rules},
        named | {"kind": "ClusterRoleBinding"} | binding,
        helper_object("DaemonSet", _AGENT, SYSTEM_NAMESPACE, _AGENT, spec=daemons),
    ]
