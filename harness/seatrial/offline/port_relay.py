"""Stands in for docker-proxy: listens on the machine's loopback and connects inside the engine's network.

So a published port is reachable from the machine, as with any engine, though no route leads in.
"""

import contextlib
import ctypes
import itertools
import os
import signal
import socket
import sys
import threading


def enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "setns")


def pump(source: socket.socket, sink: socket.socket) -> None:
    ending = socket.SHUT_RDWR
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        ending = socket.SHUT_WR
    with contextlib.suppress(OSError):
        sink.shutdown(ending)


def relay(client: socket.socket, target: tuple[str, int]) -> None:
    with client, contextlib.suppress(OSError), socket.create_connection(target) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = threading.Thread(target=pump, args=(client, server), daemon=True)
        upstream.start()
        pump(server, client)
        upstream.join()


def main(outside_path: str, *arguments: str) -> None:
    options = dict(itertools.pairwise(arguments))  # since Docker 28, one of them has no value
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    inside = os.open("/proc/self/ns/net", os.O_RDONLY)
    enter(os.open(outside_path, os.O_RDONLY))
    listener = socket.create_server(("127.0.0.1", int(options["-host-port"])), backlog=256)
    enter(inside)
    os.write(3, b"0\n")  # dockerd waits for this
    os.close(3)
    target = options["-container-ip"], int(options["-container-port"])
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0], target), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
