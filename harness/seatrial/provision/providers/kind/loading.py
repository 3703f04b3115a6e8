"""Copy images from the engine into kind's nodes."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seatrial.model.steps import Steps
from seatrial.provision.engine import Engine, LocalImage

PREFIX = "seatrial.local"
_CTR = ("ctr", "--namespace=k8s.io", "images")


def load_images(engine: Engine, nodes: Sequence[str], images: Mapping[str, LocalImage], steps: Steps) -> None:
    """Each name contains its image's ID, so a node that already has the name needs no new copy."""
    with ThreadPoolExecutor() as pool:
        held = pool.map(lambda node: set(engine.run_in(node, [*_CTR, "list", "--quiet"]).split()), nodes)
        lacking = {node: absent for node, names in zip(nodes, held, strict=True) if (absent := images.keys() - names)}
        missing = {name: images[name] for names in lacking.values() for name in names}
        if missing:
            with (
                steps.step(f"Load {len(missing)} image(s) into the nodes", "phase"),
                engine.archive(missing) as archive,
            ):
                list(pool.map(lambda node: _import(engine, node, archive), lacking))


def _import(engine: Engine, node: str, archive: Path) -> None:
    # `kind load` would fail: it asks for every platform, and an archive from Docker Desktop holds only one.
    config = engine.run_in(node, ["containerd", "config", "dump"])
    found = re.search(r"""^\s*snapshotter = ["']([\w-]+)["']""", config, re.MULTILINE)
    with archive.open("rb") as file:
        snapshotter = f"--snapshotter={found[1] if found else 'overlayfs'}"
        engine.cli("exec", "--interactive", node, *_CTR, "import", snapshotter, "-", stdin=file)
