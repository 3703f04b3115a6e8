"""Which Docker engine to use, and where the Python image comes from."""

import shutil

from seatrial.model.errors import InfrastructureError
from seatrial.model.images import PYTHON_IMAGE
from seatrial.model.steps import Steps
from seatrial.provision.engine import Engine, active_address
from seatrial.provision.packaged import images, private_engine
from seatrial.provision.packaged.private_engine import PrivateEngine

_INSTALL = "Install Docker Engine or Docker Desktop, and start it."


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
            raise InfrastructureError(
                f"No Docker engine runs here. {_INSTALL} (No private one can start: {reason}.)"
            ) from None
        return None
    if not shutil.which("docker"):
        raise InfrastructureError(f"A Docker engine runs, but the `docker` command is not on PATH. {_INSTALL}")
    return engine


def open_engine(address: dict[str, str] | None, steps: Steps) -> Engine:
    """The engine at a recorded address, or with None, the one that a new cluster should use."""
    private = PrivateEngine()
    if address is None:
        return users_engine() or private.start(steps)
    return private.start(steps) if address == private.address else Engine(address)


def python_image(engine: Engine, architecture: str, steps: Steps) -> str:
    """The name in this engine of the stock Python image, or of its stand-in where no registry can be reached."""
    if (present := engine.find(PYTHON_IMAGE)) and present.architecture == architecture:
        return PYTHON_IMAGE
    if pulled(engine, PYTHON_IMAGE, architecture, steps):
        return PYTHON_IMAGE
    return images.python_image(engine, steps)


def pulled(engine: Engine, reference: str, architecture: str, steps: Steps) -> bool:
    """Pull the image. Return False if neither the registry nor a mirror of it can be reached."""
    if not engine.reaches_registry_of(reference):
        return False
    with steps.step(f"Pull {reference.partition('@')[0]}", "phase"):
        engine.pull(reference, architecture)
    return True
