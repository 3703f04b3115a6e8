"""The node image and the Python image, built from packages. Their recipes are in clusters/node."""

import shutil
import tempfile
from pathlib import Path

from seatrial.host import conda
from seatrial.host.engine import Engine
from seatrial.host.locks import locked
from seatrial.host.places import cache_folder, clusters_folder
from seatrial.host.stored import fingerprint
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.steps import Steps
from seatrial.offline import debian

KUBERNETES_VERSIONS = {"1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
_PROGRAMS = {
    "on-node": ("kubelet", "kubeadm", "kubectl"),
    "in-pods": ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns"),
}


def recipe_id() -> str:
    return fingerprint(clusters_folder() / "node", debian.ROOT_ID)


def node_image(engine: Engine, minor: str, steps: Steps) -> str:
    if minor not in KUBERNETES_VERSIONS:
        raise UsageError(f"With no registry, Kubernetes can be {', '.join(KUBERNETES_VERSIONS)}, but not {minor}.")
    version = KUBERNETES_VERSIONS[minor]
    tag = f"seatrial/node:v{version}-{recipe_id()}"
    with locked(cache_folder() / "packaged-images.lock"):
        if not engine.find(tag):
            base = _debian_image(engine, steps)
            with steps.step("Assemble a node image from packages (once)", "phase"):
                programs = conda.environment(
                    [f"kubernetes-{part}=={version}" for part in ("server", "client")] + ["coredns"]
                )
                with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
                    folder = Path(shutil.copytree(clusters_folder() / "node", Path(scratch, "node")))
                    for place, names in _PROGRAMS.items():
                        (folder / place).mkdir()
                        for name in names:
                            shutil.copy(programs / "bin" / name, folder / place)
                    engine.build(folder, tag, {"DEBIAN": base, "KUBERNETES": version}, "amd64")
    return tag


def python_image(engine: Engine, steps: Steps) -> str:
    tag = f"seatrial/python:{recipe_id()}"
    with locked(cache_folder() / "packaged-images.lock"):
        if not engine.find(tag):
            base = _debian_image(engine, steps)
            with steps.step("Assemble a Python image from packages (once)", "phase"):
                engine.build(clusters_folder() / "node", tag, {"DEBIAN": base}, "amd64", dockerfile="python.Dockerfile")
    return tag


def _debian_image(engine: Engine, steps: Steps) -> str:
    tag = f"seatrial/debian:{debian.ROOT_ID}"
    if not engine.find(tag):
        if reason := debian.obstacle():
            raise InfrastructureError(
                f"Docker reaches no registry, and seatrial cannot build its images from packages here: {reason}.\n"
                "Give Docker a registry or a mirror, or `docker load` the images that `seatrial doctor` lists."
            )
        with debian.root_archive(steps).open("rb") as archive:
            engine.cli("import", "-", tag, stdin=archive)
    return tag
