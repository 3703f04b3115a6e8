"""The code that a client pod gets: the program, its client file and the drivers, which together fit in a ConfigMap."""

import ast
import base64
import functools
import io
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from seatrial.host.documents import read_text
from seatrial.model.connection import Connection
from seatrial.model.objects import Obj

PROGRAM = "program.zip"
_SCRIPTS = Path(__file__).parent / "pod"
_DRIVERS = {"postgres": ["pg8000"], "mysql": ["pymysql"], "mongodb": ["pymongo/bson", "scramp"]}
"""Each is a distribution with all that it depends on, or one package of a distribution."""


def pod_code(connection: Connection) -> Obj:
    """The content of the ConfigMap."""
    archives = {PROGRAM: _program_zip()}
    if connection.protocol in _DRIVERS:
        archives["drivers.zip"] = _drivers_zip(connection.protocol)
    return {
        "data": {"client.py": client_source(connection)},
        "binaryData": {name: base64.b64encode(content).decode() for name, content in archives.items()},
    }


def client_source(connection: Connection) -> str:
    protocol = connection.protocol
    return read_text(protocol if isinstance(protocol, Path) else _SCRIPTS / f"{protocol}.py")


def client_has(connection: Connection, function: str) -> bool:
    body = ast.parse(client_source(connection)).body
    return any(isinstance(node, ast.FunctionDef) and node.name == function for node in body)


@functools.cache
def _program_zip() -> bytes:
    """Its modules keep their package, so none can hide the client file or a module that the client file imports."""
    package = PurePosixPath("seatrial/workload/pod")
    files = {f"{parent}/__init__.py": b"" for parent in package.parents[:-1]}  # the real ones need the whole harness
    files |= {f"{package}/{script.name}": script.read_bytes() for script in _SCRIPTS.glob("*.py")}
    files["__main__.py"] = files.pop(f"{package}/__main__.py")
    return _zipped(files)


@functools.cache
def _drivers_zip(protocol: str) -> bytes:
    files = (file for driver in _DRIVERS[protocol] for file in _files_of(driver))
    # The drivers read their own version from METADATA.
    return _zipped({str(file): file.read_binary() for file in files if file.suffix == ".py" or file.name == "METADATA"})


def _files_of(driver: str) -> list[metadata.PackagePath]:
    name, _, package = driver.partition("/")
    if package:
        return [file for file in metadata.files(name) or () if file.parts[0] == package]
    return [file for needed in _with_dependencies(name) for file in metadata.files(needed) or ()]


def _zipped(files: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            archive.writestr(name, files[name])
    return content.getvalue()


def _with_dependencies(name: str) -> set[str]:
    """Read from what is installed, since a driver's dependencies change between its releases."""
    required = map(Requirement, metadata.requires(name) or ())
    needed = (found.name for found in required if not found.marker or found.marker.evaluate({"extra": ""}))
    return {str(canonicalize_name(name))}.union(*map(_with_dependencies, needed))
