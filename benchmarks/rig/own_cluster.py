"""A kind cluster that only this run knows, so that one which was kept before is neither used nor deleted."""

import contextlib
import functools
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from proofs.runs import kept_cluster
from seatrial.host import process, tools
from seatrial.host.places import clusters_folder
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import configure, provider_for
from seatrial.provision.providers.engines import python_image
from seatrial.provision.providers.kind import network
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session.cleanup import finish_run
from seatrial.session.runs import Run


class Kept(NamedTuple):
    kubeconfig: Path
    seconds_to_create: float


class OwnCluster:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        """Starts the engine and fetches the images, which happens once on a machine and so is never timed."""
        self._folder, self._stack, self._definition = folder, stack, folder / "kind.yaml"
        name = f"seatrial-{secrets.token_hex(3)}"
        definition = yaml.safe_load((clusters_folder() / "kind.yaml").read_text())
        # A kept cluster is reused only for an equal definition.
        definition["nodes"][0]["labels"] = {"seatrial.dev/benchmark": name}
        self._definition.write_text(yaml.safe_dump(definition))
        # The peer's cluster gets a run and a record too, so that `seatrial gc` finds it if this process is killed.
        run = Run.new()
        stack.callback(finish_run, run, Steps())
        run.register()
        run.use_cluster(name)
        self._peer = provider_for(ClusterRecord(name, *configure(Settings(cluster=str(self._definition)))), Steps())
        self._peer.prepare()
        python_image(self._peer.engine, self._peer.architecture(), Steps())

    @property
    def option(self) -> str:
        return f"--seatrial-cluster={self._definition}"

    @functools.cached_property
    def kept(self) -> Kept:
        began = time.monotonic()
        up = kept_cluster("--cluster", self._definition, "--reports", self._folder / "reports")
        return Kept(self._stack.enter_context(up).kubeconfig, time.monotonic() - began)

    def time_plain_kind(self) -> float:
        """The same definition, image and engine. The cluster is deleted again at once."""
        peer, name = self._peer, self._peer.record.name
        command = [
            *(tools.locate(tools.KIND), "create", "cluster", "--wait=5m", f"--name={name}"),
            f"--config={self._definition}",
            f"--image={peer.record.details['node_image']}",
            f"--kubeconfig={peer.kubeconfig}",
        ]
        env = peer.engine.env | {"KIND_EXPERIMENTAL_DOCKER_NETWORK": name, "KIND_EXPERIMENTAL_PROVIDER": "docker"}
        said: list[str] = []
        try:
            began = time.monotonic()
            network.create_network(peer.engine, name)
            process.run(command, env=env, timeout=900, on_progress=said.append)
            seconds = time.monotonic() - began
        finally:
            peer.delete()
        if any("Timed out waiting" in line for line in said):  # kind only warns, and exits with 0
            raise RuntimeError("kind's own cluster never became ready:\n" + "\n".join(said))
        return seconds
