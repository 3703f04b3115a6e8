"""Where things are kept on this machine."""

import os
import tempfile
from pathlib import Path

import platformdirs

from seatrial.model.errors import UsageError


def cache_folder() -> Path:
    """Tools, packages and images: safe to delete while no cluster exists."""
    return _home("cache") or platformdirs.user_cache_path("seatrial")


def state_folder() -> Path:
    """Kubeconfigs, journals and locks of the clusters and runs that exist now."""
    return _home("state") or platformdirs.user_state_path("seatrial")


def clusters_folder() -> Path:
    """The shipped cluster definitions: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "clusters" if (package / "clusters").is_dir() else package.parents[1] / "clusters"


def require_writable_home() -> None:
    """Leaves nothing behind. A run as root may have left folders that are its own."""
    for folder in (state_folder() / "runs", state_folder() / "clusters", state_folder(), cache_folder()):
        nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
        try:
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(b"a full disk takes an empty file")
        except OSError as error:
            raise UsageError(
                f"Cannot write to {nearest}: {error.strerror}. seatrial keeps its state and its downloads there. "
                "Make it writable, or set SEATRIAL_HOME to a folder that is."
            ) from None


def _home(part: str) -> Path | None:
    home = os.environ.get("SEATRIAL_HOME")
    return Path(home).resolve() / part if home else None
