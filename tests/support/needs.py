"""What a test needs of the machine. In CI a missing tool is a failure; elsewhere it is a skip."""

import contextlib
import functools
import http.server
import os
import socket
import threading
import time
from pathlib import Path

import pytest

from seatrial.host import conda, tools

ROOT = Path(__file__).parents[2]


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def programs(*packages, **options):
    """The bin folder of these conda-forge packages."""
    if tools.this_platform() != ("linux", "amd64"):
        lacking(f"conda-forge's {packages[0]} is used on Linux x86-64 only")
    return conda.environment(packages, **options) / "bin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def serving(folder):
    """The URL of a web server for this folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def eventually(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.05)
    return result
