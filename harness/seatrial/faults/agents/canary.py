"""Runs in a pod on each node. It answers on a port, and when asked, checks DNS and reaches the others."""

import signal
import socket
import sys

PORT = 8080


def serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server = socket.create_server(("", PORT))
    while True:
        server.accept()[0].close()


def check(service: str, *peers: str) -> None:
    doing = f"resolve the Service {service}"
    try:
        address = socket.gethostbyname(service)
        for name, target in [("the Service", address), *(("a pod on another node", peer) for peer in peers)]:
            doing = f"reach {name} at {target}"
            socket.create_connection((target, PORT), 2).close()
    except OSError as error:
        sys.exit(f"cannot {doing}: {error}")


if __name__ == "__main__":
    check(*sys.argv[1:]) if sys.argv[1:] else serve()
