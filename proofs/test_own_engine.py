"""The path that most users take, as far as it can run without the internet.

An engine that was started beforehand, chosen by a Docker context; a user who is not root; images pulled from a
registry. That registry is a mirror on the loopback, and what it serves are the images built from packages.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from proofs.registry import PORT, registry_beside
from proofs.runs import ROOT
from seatrial.model.images import PYTHON_IMAGE
from seatrial.model.steps import Steps
from seatrial.offline import images
from seatrial.offline.private_engine import PrivateEngine

USER = 54321
NODE_IMAGE = "kindest/node:v1.34.3"
BY_TAG, BY_DIGEST = "acme/by-tag:1", "acme/by-digest:1"
# The nodes reach no registry, so this Deployment starts only if its images were loaded into them.
PUBLIC_IMAGES = """
from seatrial import Manifests, Sample


class WithPublicImages(Sample):
    def install(self):
        command = ["python3", "-c", "import time; time.sleep(9999)"]
        containers = [{"name": f"c{n}", "image": image, "command": command} for n, image in enumerate(IMAGES)]
        template = {"metadata": {"labels": {"app": "public"}}, "spec": {"containers": containers}}
        spec = {"selector": {"matchLabels": {"app": "public"}}, "template": template}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "public"}, "spec": spec}
        return [*super().install(), Manifests([deployment], name="public")]


profile = WithPublicImages()


def test_public_images(cluster):
    assert len(cluster.workers()) == 1
"""


@pytest.fixture
def folder():
    assert os.geteuid() == 0, "only root can start the engine and become another user"
    with tempfile.TemporaryDirectory() as made:
        Path(made).chmod(0o755)
        yield Path(made)


@pytest.fixture
def engine_with_mirror(folder):
    private = PrivateEngine(folder / "engine")
    engine = private.start(Steps(), [f"--registry-mirror=http://127.0.0.1:{PORT}", f"--group={USER}"])
    try:
        with registry_beside(private, folder / "registry") as log:
            built = {
                NODE_IMAGE: images.node_image(engine, "1.34", Steps()),
                f"library/{PYTHON_IMAGE}": images.python_image(engine, Steps()),
            }
            built |= dict.fromkeys((BY_TAG, BY_DIGEST), built[f"library/{PYTHON_IMAGE}"])
            engine.push({f"127.0.0.1:{PORT}/{name}": engine.find(tag) for name, tag in built.items()})
            engine.cli("image", "prune", "--all", "--force")
            yield engine, log
    finally:
        private.stop()


def test_the_four_scenarios(folder, engine_with_mirror):
    engine, registry_log = engine_with_mirror
    home = folder / "home"
    home.mkdir()
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", home, ROOT], check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", _venv_in(home), "install", "-q", *home.glob("*.whl")], check=True
    )
    subprocess.run(["chown", "-R", f"{USER}:{USER}", home], check=True)
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SEATRIAL", "XDG", "DOCKER", "PYTHON"))
    }
    docker = Path(shutil.which("docker", path=engine.env["PATH"])).parent
    env = inherited | {"HOME": str(home), "USER": "somebody", "PATH": f"{home}/venv/bin:{docker}:/usr/bin:/bin"}

    def as_user(*command):
        options = {
            "user": USER,
            "group": USER,
            "extra_groups": [],
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        done = subprocess.run(command, cwd=home, env=env, text=True, check=False, **options)
        print(done.stdout)
        return done

    assert "No Docker engine runs here. Install Docker" in as_user("seatrial", "up").stdout
    as_user("docker", "context", "create", "mine", f"--docker=host={engine.address['DOCKER_HOST']}")
    as_user("docker", "context", "use", "mine")
    assert "at context mine" in as_user("seatrial", "doctor").stdout
    as_user("seatrial", "init")
    run = as_user("pytest", f"--seatrial-node-image={NODE_IMAGE}")
    assert "4 passed" in run.stdout
    assert f"Pull {NODE_IMAGE}" in run.stdout
    assert f"Pull {PYTHON_IMAGE}" in run.stdout
    assert "from packages" not in run.stdout
    assert "GET /v2/kindest/node/blobs/" in registry_log.read_text()

    digest = engine.client.api.inspect_distribution(BY_DIGEST, auth_config={})["Descriptor"]["digest"]
    (home / "test_public.py").write_text(f"{PUBLIC_IMAGES}\nIMAGES = {[BY_TAG, f'{BY_DIGEST}@{digest}']}\n")
    nodes = [
        {"role": "control-plane", "image": NODE_IMAGE},
        {"role": "worker"},
    ]  # the pinned image is not in the mirror
    definition = {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": nodes}
    (home / "kind.yaml").write_text(json.dumps(definition))
    run = as_user("pytest", "test_public.py", "--seatrial-cluster=kind.yaml")
    assert "1 passed" in run.stdout
    assert f"Pull {BY_TAG}" in run.stdout
    assert "for itself" not in run.stdout
    assert "seatrial" not in engine.cli("ps", "--all") + engine.cli("network", "ls")


def _venv_in(home):
    """On the system's Python: root's own may lie where nobody else can read."""
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", home / "venv"], check=True)
    return home / "venv/bin/python"
