"""Where things are kept on this machine."""

import os
from pathlib import Path

import platformdirs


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


def _home(part: str) -> Path | None:
    home = os.environ.get("SEATRIAL_HOME")
    return Path(home).resolve() / part if home else None
