"""Copy images from the engine into kind's nodes."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seatrial.host.engine import Engine, LocalImage
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import ImageName
from seatrial.model.steps import Steps
from seatrial.model.wording import counted

PREFIX = "seatrial.local"
_CTR = ("ctr", "--namespace=k8s.io", "images")


def load_images(engine: Engine, nodes: Sequence[str], images: Mapping[str, LocalImage], steps: Steps) -> None:
    """Each name contains its image's ID, so a node that already has the name needs no new copy."""
    lacking = _lacking(engine, nodes, images)
    if missing := {name: images[name] for names in lacking.values() for name in names}:
        with (
            steps.step(f"Load {counted(len(missing), 'image')} into the nodes", "phase"),
            engine.archive(missing) as archive,
            ThreadPoolExecutor() as pool,
        ):
            list(pool.map(lambda node: _import(engine, node, archive), lacking))


def preload(engine: Engine, nodes: Sequence[str], references: Iterable[str], steps: Steps) -> None:
    """Pull each image once, and give it to the nodes under its own name.

    The nodes may be able to pull what the engine cannot, through a pull secret or a mirror. So no failure is final.
    """
    for reference in filter(engine.reaches_registry_of, references):
        name = ImageName.parse(reference)
        on_node = f"{name.repository}@{name.digest}" if name.digest else str(name)
        try:
            if lacking := list(_lacking(engine, nodes, [on_node])):
                with steps.step(f"Pull {reference.partition('@')[0]}", "phase"):
                    image = engine.pull_untagged(reference)
                # An archive can only carry a tag, and the user may have an image of their own under this one.
                carrier = f"{PREFIX}/pulled:{image.id[:12]}"
                load_images(engine, lacking, {carrier: image}, steps)
                for node in lacking:
                    engine.run_in(node, [*_CTR, "tag", "--force", carrier, on_node])
                    engine.run_in(node, [*_CTR, "rm", carrier])  # or a pod's status could give this name
        except InfrastructureError as error:
            steps.note(f"Each node will pull {reference} for itself: {str(error).splitlines()[-1].strip()}")


def _lacking(engine: Engine, nodes: Sequence[str], names: Collection[str]) -> dict[str, set[str]]:
    with ThreadPoolExecutor() as pool:
        held = pool.map(lambda node: set(engine.run_in(node, [*_CTR, "list", "--quiet"]).split()), nodes)
        return {node: absent for node, has in zip(nodes, held, strict=True) if (absent := set(names) - has)}


def _import(engine: Engine, node: str, archive: Path) -> None:
    # `kind load` would fail: it asks for every platform, and an archive from Docker Desktop holds only one.
    config = engine.run_in(node, ["containerd", "config", "dump"])
    found = re.search(r"""^\s*snapshotter = ["']([\w-]+)["']""", config, re.MULTILINE)
    snapshotter = found[1] if found else "overlayfs"
    command = [*_CTR, "import", f"--snapshotter={snapshotter}"]
    # As on ZFS. containerd 2 imports through a service that unpacks only for overlayfs; 1.6 lacks the option.
    if snapshotter != "overlayfs" and "--local" in engine.run_in(node, [*_CTR, "import", "--help"]):
        command.append("--local")
    with archive.open("rb") as file:
        engine.cli("exec", "--interactive", node, *command, "-", stdin=file)
