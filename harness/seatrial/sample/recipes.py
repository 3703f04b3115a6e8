"""How the sample's images are built. Downloads happen outside the build, so it works with or without a registry."""

import functools
import json
import shutil
import sys
from pathlib import Path

from seatrial.host import conda, process
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import Recipe

_HERE = Path(__file__).parent
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
# Only psql wants these. Their file names differ by letter case alone, which a Mac's disk cannot hold.
_NOT_NEEDED = ("ncurses", "readline", "libedit")
_NEEDED_FOLDERS = ("bin/", "lib/", "share/", "ssl/")
_BALLAST = ("*.a", "*.pc", "share/doc/*", "share/man/*", "lib/lib*san.so*", "lib/libitm*", "lib/libquadmath*")


def recipe_of(image: str) -> Recipe | None:
    match image.partition(":"):
        case "seatrial/sample-operator", _, version if version:
            return Recipe(_HERE / "operator_image", {"VERSION": version}, _stage_wheels)
        case "seatrial/sample-postgres", _, version if version.replace(".", "").isdigit():
            return Recipe(_HERE / "postgres_image", {"VERSION": version}, functools.partial(_stage_postgres, version))
    return None


def _stage_wheels(folder: Path, architecture: str) -> None:
    platforms = [f"--platform=manylinux{tag}_{_MACHINES[architecture]}" for tag in ("2014", "_2_28", "_2_34")]
    options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--python-version=3.13", *platforms]
    install = [sys.executable, "-m", "pip", "install", *options, "--target=wheels", "--requirement=requirements.txt"]
    try:
        process.run(install, cwd=folder, timeout=900)
    except process.CommandError as error:
        raise InfrastructureError(f"pip cannot download what the sample's images need.\n{error}") from None
    shutil.rmtree(folder / "wheels/bin", ignore_errors=True)  # these scripts name this machine's Python


def _stage_postgres(version: str, folder: Path, architecture: str) -> None:
    """PostgreSQL and its libraries are layers of their own, so that two versions share the larger one."""
    _stage_wheels(folder, architecture)
    prefix = conda.environment(
        [f"postgresql=={version}"], architecture=architecture, runs_at="/opt/postgres", without=_NOT_NEEDED
    )
    for manifest in prefix.glob("conda-meta/*.json"):
        package = json.loads(manifest.read_text())
        layer = folder / ("postgres" if package["name"] in ("postgresql", "libpq") else "libraries")
        for file in package["files"]:
            if file.startswith(_NEEDED_FOLDERS) and not any(Path(file).match(pattern) for pattern in _BALLAST):
                (layer / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(prefix / file, layer / file, follow_symlinks=False)
