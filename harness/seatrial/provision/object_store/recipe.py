"""The image of the S3 server, and how to build one from a package."""

import shutil
from pathlib import Path

from seatrial.host import conda
from seatrial.model.images import Recipe

_VERSION = "4.18"
STORE_IMAGE = f"chrislusf/seaweedfs:{_VERSION}"


def _stage(folder: Path, architecture: str) -> None:
    shutil.copy(conda.environment([f"seaweedfs=={_VERSION}"], architecture=architecture) / "bin/weed", folder)


STORE_RECIPE = Recipe(Path(__file__).with_name("image"), {}, _stage)
