"""The kind provider."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from docker.models.containers import Container

from seatrial.host import process, tools
from seatrial.host.documents import validate
from seatrial.host.engine import LocalImage, active_address, docker_errors
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.images import REFERENCE, ImageName
from seatrial.model.objects import Obj
from seatrial.model.settings import Settings
from seatrial.offline import images as packaged
from seatrial.offline.private_engine import PrivateEngine
from seatrial.provision.providers.base import Capability, Provider
from seatrial.provision.providers.engines import obtained
from seatrial.provision.providers.kind import host_kernel, lanes, loading, machine, network
from seatrial.provision.providers.kind.definition import KindDefinition

DEFAULT_KUBERNETES = "1.34"
# From the releases of kind 0.31.0 and, since 1.36, kind 0.33.0. Each digest is an index that covers amd64 and arm64.
NODE_IMAGES = {
    "1.32": "kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
    "1.33": "kindest/node:v1.33.7@sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040",
    "1.34": "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
    "1.35": "kindest/node:v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f",
    "1.36": "kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed",
    "1.37": "kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5",
}
# On a faulted worker, these would fail lookups and leave claims unbound, whatever the operator does.
_KEPT_OFF_WORKERS = (
    ("kube-system", "coredns", "k8s-app=kube-dns"),
    ("local-path-storage", "local-path-provisioner", "app=local-path-provisioner"),
)
# Eight times a worker's. With an equal share of a full processor, the API server takes seconds, and leases are lost.
_CONTROL_PLANE_CPU_SHARES = 8 * 1024
_ROLE = "io.x-k8s.kind.role"
_CONTROL_PLANE_LOGS = "tail -qn 150 /var/log/pods/kube-system_{0}-*/{0}/*.log"


def likely_version(asked: str) -> str:
    """The full version of a cluster that does not run yet. Charts expect all three numbers."""
    asked = asked.removeprefix("v") or DEFAULT_KUBERNETES
    if asked in NODE_IMAGES:
        return ImageName.parse(NODE_IMAGES[asked]).tag
    return f"v{asked}.0" if asked.count(".") == 1 else f"v{asked}"


class KindProvider(Provider):
    capabilities = frozenset({Capability.POWER, Capability.NODE_SHELL, Capability.CONTROL_PLANE, Capability.DISKS})
    is_local = True

    @classmethod
    def configure(cls, settings: Settings, definition: Obj, source: Path) -> dict[str, Any]:
        named = validate(KindDefinition, definition, source).node_images()
        minor = settings.kubernetes.removeprefix("v") or DEFAULT_KUBERNETES
        if minor not in NODE_IMAGES:
            raise UsageError(
                f"--seatrial-kubernetes can be {', '.join(NODE_IMAGES)}, but not {minor!r}. "
                "For another version, pass --seatrial-node-image."
            )
        if settings.node_image and not REFERENCE.fullmatch(settings.node_image):
            raise UsageError(f"--seatrial-node-image: {settings.node_image!r} is not an image name.")
        address = active_address()
        # As in kind itself, an option outranks the config.
        is_up_to_config = any(named) and not settings.node_image and not settings.kubernetes
        return ({"node_images": named} if is_up_to_config else {}) | {
            "definition": {key: value for key, value in definition.items() if key != "name"},
            "kubernetes": minor,
            "node_image": settings.node_image,
            "docker": {} if address == PrivateEngine().address else address,
            "recipe": packaged.recipe_id(),
        }

    def prepare(self) -> None:
        self.record.details["engine"] = self.engine.address
        self.record.save()
        self._heed([*machine.podman(self.engine), machine.memory(self.engine.info["MemTotal"], len(self._nodes))])
        self._refuse_old_cgroups()
        with self.steps.step("Find or install kind", "phase"):
            self._kind()
        images = {asked: self._node_image(asked) for asked in dict.fromkeys(self._asked_images)}
        nodes = [node | {"image": images[asked]} for node, asked in zip(self._nodes, self._asked_images, strict=True)]
        self.record.details["node_image"] = nodes[0]["image"]
        nodes = self._that_fit(nodes)
        self._config_file.write_text(yaml.safe_dump(lanes.with_nodes(self.record.config["definition"], nodes)))
        self.record.details["lanes"] = lanes.names_by_lane(self.record.name, nodes)
        self.record.save()
        self._heed(self._inotify())

    def create(self, load_images: Callable[[], None] = lambda: None) -> None:
        name = self.record.name
        network.create_network(self.engine, name)
        arguments = {"name": name, "config": self._config_file, "kubeconfig": self.kubeconfig}
        loader = ThreadPoolExecutor(1, "seatrial images")

        def progress(line: str) -> None:
            if done := re.match(r"✓ ([A-Za-z -]+)", line):
                self.steps.note(done[1].strip())
                if done[1].startswith("Writing configuration"):  # the nodes run, and kubeadm mostly waits
                    loader.submit(load_images)  # if this fails, the load before the first test says why

        try:
            process.run(
                # Keep the nodes after a failure, for their logs. Readiness is checked later.
                [str(self._kind()), "create", "cluster", "--retain"]
                + [f"--{key}={value}" for key, value in arguments.items()],
                env=self.engine.env
                | {"KIND_EXPERIMENTAL_DOCKER_NETWORK": name, "KIND_EXPERIMENTAL_PROVIDER": "docker"},
                timeout=900,
                on_progress=progress,
            )
        except process.CommandError as error:
            low = [f"inotify: {check.text}" for check in self._inotify() if check.level != "ok"]
            lines = ["kind could not create the cluster; try `seatrial doctor`.", _gist(error), *low]
            raise InfrastructureError("\n".join(lines)) from None
        loader.shutdown()
        self.record.details["addresses"] = {
            node.name: node.attrs["NetworkSettings"]["Networks"][name]["IPAddress"] for node in self._containers()
        }
        self.record.save()

    def tune(self) -> None:
        with docker_errors("give the control plane its share of the processor"):
            for name in self.control_planes():
                self._container(name).update(cpu_shares=_CONTROL_PLANE_CPU_SHARES)
        node, admin = self.control_planes()[0], "kubectl --kubeconfig=/etc/kubernetes/admin.conf"
        for arguments in lanes.set_aside(self.lanes(), self.control_planes()):
            self.run_on(node, f"{admin} {arguments}")
        patch = '{"spec": {"template": {"spec": {"nodeSelector": {"node-role.kubernetes.io/control-plane": ""}}}}}'
        for namespace, name, label in _KEPT_OFF_WORKERS:
            kubectl = f"{admin} -n {namespace}"
            hosts = self.run_on(node, f"{kubectl} get pods -l {label} -o jsonpath='{{.items[*].spec.nodeName}}'")
            if set(hosts.split()) - set(self.control_planes()):
                move = f"{kubectl} patch deploy {name} -p '{patch}'; {kubectl} rollout status deploy {name}"
                self.run_on(node, move, 120)

    def is_alive(self) -> bool:
        nodes = self._containers()
        control_planes = [node for node in nodes if node.labels[_ROLE] == "control-plane"]
        complete = len(nodes) == len(self.record.details.get("addresses", ()))
        return complete and bool(control_planes) and all(node.status == "running" for node in control_planes)

    def delete(self) -> None:
        if "node_image" not in self.record.details:
            return
        with docker_errors(f"delete the nodes of {self.record.name}"):
            for node in self._containers():
                node.remove(force=True, v=True)
        network.remove_network(self.engine, self.record.name)

    def architecture(self) -> str:
        return self.engine.architecture

    def can_pull(self, reference: str) -> bool:
        return self.engine.reaches_registry_of(reference)

    def shares_engine(self) -> bool:
        return True

    def image_prefix(self) -> str:
        return loading.PREFIX

    def deliver(self, images: Mapping[str, LocalImage]) -> None:
        loading.load_images(self.engine, self._in_reach(), images, self.steps)

    def preload(self, references: Sequence[str]) -> None:
        loading.preload(self.engine, self._in_reach(), references, self.steps)

    def evidence(self) -> dict[str, str]:
        found = {}
        for node in self._in_reach():
            scripts = {"kubelet": "journalctl -u kubelet --no-pager -n 150"}
            if node in self.control_planes():
                servers = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
                scripts |= {server: _CONTROL_PLANE_LOGS.format(server) for server in servers}
            for source, script in scripts.items():
                try:
                    found[f"{node}.{source}"] = self.run_on(node, script, 10)
                except InfrastructureError as error:
                    found[f"{node}.{source}"] = f"(not collected: {error})"
        return found

    def control_planes(self) -> list[str]:
        return self._names("control-plane")

    def run_on(self, node: str, script: str, timeout: float = 60) -> str:
        return self.engine.run_in(self._container(node).id or node, ["bash", "-euc", script], timeout)

    def power_off(self, node: str, *, clean: bool) -> None:
        with docker_errors(f"stop {node}"):
            if clean:
                self._container(node).stop(timeout=5)
            else:
                self._container(node).kill()
                self._container(node).wait(timeout=60)

    def freeze(self, node: str) -> None:
        with docker_errors(f"freeze {node}"):
            self._container(node).pause()

    def power_on(self, node: str) -> None:
        container = self._container(node)
        with docker_errors(f"start {node}"):
            if container.status == "paused":
                container.unpause()
            elif container.status != "running":
                network.pin_address(self.engine, self.record.name, node, self.record.details["addresses"][node])
                container.start()

    def running_since(self, node: str) -> str:
        state = self._container(node).attrs["State"]
        return state["StartedAt"] if state["Running"] else ""

    @property
    def _config_file(self) -> Path:
        return self.record.folder / "kind.yaml"

    @property
    def _nodes(self) -> list[Obj]:
        return self.record.config["definition"].get("nodes") or [{"role": "control-plane"}]

    @property
    def _asked_images(self) -> list[str]:
        """For each node. Empty where the user has named none."""
        return self.record.config.get("node_images") or [self.record.config["node_image"]] * len(self._nodes)

    @property
    def _pinned_image(self) -> str:
        return NODE_IMAGES[self.record.config["kubernetes"]]

    def _newest_minor(self) -> int:
        """Such as 34, as far as the images' tags tell."""
        tags = (ImageName.parse(asked or self._pinned_image).tag for asked in self._asked_images)
        return max((int(found[1]) for tag in tags if (found := re.match(r"v1\.(\d+)\.\d", tag))), default=0)

    def _kind(self) -> Path:
        return tools.locate(tools.NEWER_KIND if self._newest_minor() >= 36 else tools.KIND)

    def _refuse_old_cgroups(self) -> None:
        is_allowed = self._newest_minor() < 35 or "failCgroupV1" in str(self.record.config["definition"])
        if self.engine.info.get("CgroupVersion") == "1" and not is_allowed:
            raise InfrastructureError(
                f"Docker's machine has cgroup v1, on which the kubelet of Kubernetes 1.{self._newest_minor()} does "
                "not start. Boot it with cgroup v2, or pass --seatrial-kubernetes=1.34."
            )

    def _node_image(self, asked: str) -> str:
        image = asked or self._pinned_image
        if not obtained(self.engine, image, self.architecture(), self.steps):
            if asked:
                raise UsageError(
                    f"Docker does not have the node image {asked} for {self.architecture()}, "
                    "and cannot reach its registry."
                )
            self.steps.note("No registry can be reached: the node image is built from packages")
            image = packaged.node_image(self.engine, self.record.config["kubernetes"], self.steps)
        return host_kernel.sparing_the_host(self.engine, image)

    def _that_fit(self, nodes: list[Obj]) -> list[Obj]:
        """Lanes only save time, so a small machine goes without them."""
        needed = [node for node in nodes if not lanes.lane_of_entry(node)]
        image = self.record.details["node_image"]
        if needed != nodes and (why := machine.why_too_small(self.engine, image, len(nodes))):
            self.steps.note(f"The cluster gets no lane for node faults. {why}")
            return needed
        return nodes

    def _inotify(self) -> Iterable[machine.Check]:
        needed = sum(not lanes.lane_of_entry(node) for node in self._nodes)
        return machine.inotify(self.engine, self.record.details["node_image"], needed)

    def _in_reach(self) -> list[str]:
        return [node for node in self._names("control-plane", "worker") if node not in self.out_of_reach]

    def _heed(self, checks: Iterable[machine.Check]) -> None:
        for level, topic, text in checks:
            if level == "FAIL":
                raise InfrastructureError(f"No kind cluster can run here. {topic.capitalize()}: {text}")
            if level == "warn":
                self.steps.note(f"{topic}: {text}")

    def _containers(self) -> list[Container]:
        with docker_errors(f"list the nodes of {self.record.name}"):
            wanted: dict[str, Any] = {"label": f"io.x-k8s.kind.cluster={self.record.name}"}
            return sorted(
                self.engine.client.containers.list(all=True, filters=wanted), key=lambda node: node.name or ""
            )

    def _names(self, *roles: str) -> list[str]:
        return [node.name or "" for node in self._containers() if node.labels[_ROLE] in roles]

    def _container(self, node: str) -> Container:
        if not node.startswith(f"{self.record.name}-"):
            raise UsageError(f"{node!r} is not a node of {self.record.name}.")
        with docker_errors(f"find {node}"):
            return self.engine.client.containers.get(node)


def _gist(error: process.CommandError) -> str:
    """The useful lines of kubeadm's output, which has hundreds of lines and ends in a Go stack trace."""
    lines = [line for line in error.output.splitlines() if re.search(r"ERROR|[Ee]rror|Command Output|unable", line)]
    return "\n".join(f"  {line.strip()[:300]}" for line in lines[:3] + lines[3:][-5:]) or str(error)
