"""The code that a client pod gets: its client file, and the drivers in a zip that fits in a ConfigMap."""

import ast
import functools
import io
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from seatrial.host.documents import read_text
from seatrial.model.connection import Connection

SCRIPTS = Path(__file__).parent / "pod"
_DRIVERS = {"postgres": "pg8000", "mysql": "pymysql"}


def client_source(connection: Connection) -> str:
    protocol = connection.protocol
    return read_text(protocol if isinstance(protocol, Path) else SCRIPTS / f"{protocol}.py")


def client_has(connection: Connection, function: str) -> bool:
    body = ast.parse(client_source(connection)).body
    return any(isinstance(node, ast.FunctionDef) and node.name == function for node in body)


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
