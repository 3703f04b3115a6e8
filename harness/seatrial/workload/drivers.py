"""Packs the pure-Python drivers into a zip that fits in a ConfigMap."""

import functools
import io
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_DRIVERS = {"postgres": "pg8000", "mysql": "pymysql"}


@functools.cache
def drivers_zip(protocol: str) -> bytes:
    """Empty for a protocol whose client needs only the standard library."""
    if protocol not in _DRIVERS:
        return b""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(_with_dependencies(_DRIVERS[protocol])):
            for file in metadata.files(name) or ():
                # The drivers read their own version from METADATA.
                if file.suffix == ".py" or file.name == "METADATA":
                    archive.writestr(str(file), file.read_binary())
    return content.getvalue()


def _with_dependencies(name: str) -> set[str]:
    """Read from what is installed, since a driver's dependencies change between its releases."""
    required = map(Requirement, metadata.requires(name) or ())
    needed = (found.name for found in required if not found.marker or found.marker.evaluate({"extra": ""}))
    return {str(canonicalize_name(name))}.union(*map(_with_dependencies, needed))
