"""Install packages from conda-forge, without conda and without root."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from seatrial.host import process
from seatrial.host.locks import filled_once
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.model.errors import InfrastructureError

_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
_GLIBC = "2.28"
_SOLVER = "py-rattler>=0.30.0,<0.31"
"""It takes 86 MB, and only the sample and offline machines need it. Its minor releases change the API."""


def environment(
    specs: Sequence[str], *, architecture: str = "amd64", runs_at: str | None = None, without: Sequence[str] = ()
) -> Path:
    """A cached folder holding these Linux packages. `runs_at` is its path inside an image, if it moves there."""

    def fill(folder: Path) -> None:
        request = [list(specs), _PLATFORMS[architecture], str(folder), runs_at, list(without)]
        try:
            solver = filled_once(cache_folder() / "conda" / fingerprint(_SOLVER, sys.version), _download_solver)
            process.run([sys.executable, "-m", __name__, json.dumps(request), str(solver)], timeout=1200)
        except process.CommandError as error:
            reason = " ".join(error.output.split())[-400:]
            raise InfrastructureError(f"Cannot install {', '.join(specs)} from conda-forge: {reason}") from None

    return filled_once((cache_folder() / "conda").resolve() / fingerprint(specs, architecture, runs_at, without), fill)


def _download_solver(folder: Path) -> None:
    options = ["--quiet", "--no-compile", "--only-binary=:all:", f"--target={folder}"]
    process.run([sys.executable, "-m", "pip", "install", *options, _SOLVER], timeout=900)


async def _install(specs: list[str], platform: str, folder: str, runs_at: str | None, without: list[str]) -> None:
    import rattler

    cache = cache_folder() / "conda"
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", _GLIBC), ("__linux", "4.18"), ("__unix", "0"))
    ]
    records = await rattler.solve(
        [os.environ.get("SEATRIAL_CONDA_CHANNEL", "conda-forge")],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        platforms=[rattler.Subdir(platform), rattler.Subdir("noarch")],
        virtual_packages=system,
    )
    await rattler.install(
        [record for record in records if record.name.normalized not in without],
        folder,
        cache_dir=cache / "packages",
        platform=rattler.Subdir(platform),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=runs_at,
    )


if __name__ == "__main__":
    # rattler's threads can crash Python while it shuts down. So this is a separate process, which ends with os._exit.
    import asyncio

    sys.path.insert(0, sys.argv[2])
    try:
        asyncio.run(_install(*json.loads(sys.argv[1])))
    except Exception as failure:
        print(failure, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
