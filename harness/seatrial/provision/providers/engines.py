"""Which Docker engine to use, and where the Python image comes from."""

import shutil

from seatrial.host.engine import Engine, active_address
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import PYTHON_IMAGE
from seatrial.model.steps import Steps
from seatrial.offline import images, private_engine
from seatrial.offline.private_engine import PrivateEngine

_INSTALL = "Install Docker Engine or Docker Desktop, and start it."
NOT_PODMAN = (
    "seatrial makes kind clusters only on Docker. Use that, or make a cluster yourself and pass --seatrial-context."
)


def users_engine() -> Engine | None:
    """The engine of the active Docker context. None if there is none and a private one can take its place."""
    address = active_address()
    if address == PrivateEngine().address:
        return None
    try:
        engine = Engine(address)
    except InfrastructureError as error:
        if address:
            raise InfrastructureError(
                f"{error}. Start that engine, or choose another with `docker context use`."
            ) from None
        if "Permission denied" in str(error):
            raise InfrastructureError(f"{error}. Add this user to the `docker` group, and log in again.") from None
        if reason := private_engine.obstacle():
            raise _no_docker("No Docker engine runs here.", f" (No private one can start: {reason}.)") from None
        return None
    if not shutil.which("docker"):
        raise _no_docker("An engine runs, but the `docker` command is not on PATH.")
    return engine


def _no_docker(problem: str, detail: str = "") -> InfrastructureError:
    advice = f"Podman is installed, but {NOT_PODMAN}" if shutil.which("podman") else _INSTALL
    return InfrastructureError(f"{problem} {advice}{detail}")


def open_engine(address: dict[str, str] | None, steps: Steps) -> Engine:
    """The engine at a recorded address, or with None, the one that a new cluster should use."""
    private = PrivateEngine()
    if address is None:
        return users_engine() or private.start(steps)
    return private.start(steps) if address == private.address else Engine(address)


def python_image(engine: Engine, architecture: str, steps: Steps) -> str:
    """The name in this engine of the stock Python image, or of its stand-in where no registry can be reached."""
    return PYTHON_IMAGE if obtained(engine, PYTHON_IMAGE, architecture, steps) else images.python_image(engine, steps)


def obtained(engine: Engine, reference: str, architecture: str, steps: Steps) -> bool:
    """Pull the image unless the engine has it. False if neither the registry nor a mirror of it can be reached."""
    if engine.has(reference, architecture):
        return True
    if not engine.reaches_registry_of(reference):
        return False
    with steps.step(f"Pull {reference.partition('@')[0]}", "phase"):
        engine.pull(reference, architecture)
    return True
