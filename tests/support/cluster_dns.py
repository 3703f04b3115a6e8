"""Stands in for a cluster's DNS, where members share a port. Here each name leads to ports of 127.0.0.1.

As a script, it takes a JSON file of such names, and the client pod's program with its arguments.
"""

import json
import runpy
import socket
import sys
from pathlib import Path


def resolver(names):
    """In place of getaddrinfo. `names()` gives the ports of each name."""
    resolve = socket.getaddrinfo

    def lookup(host, port, *arguments, **options):
        ports = [port] if host == "127.0.0.1" else names()[host]
        return [found for each in ports for found in resolve("127.0.0.1", each, *arguments, **options)]

    return lookup


if __name__ == "__main__":
    _, file, *sys.argv = sys.argv
    socket.getaddrinfo = resolver(lambda: json.loads(Path(file).read_text()))
    runpy.run_path(sys.argv[0], run_name="__main__")
