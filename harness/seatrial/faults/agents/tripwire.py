"""An admission webhook that notes the operator's writes, and can hold one back just before it lands.

From that write on, nothing from the same pod is let through, so the operator is as good as dead before it is killed.
The one exception is a namespace that shares the crash, and has not yet come to its own write.
"""

import contextlib
import json
import re
import signal
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PORT = 10250  # the one port besides 443 that a private GKE cluster's control plane may reach
PROBE = "seatrial-tripwire-probe"
STATE = Path("/state")
_HOLD = 20
_BOOKKEEPING = {"resourceVersion", "generation", "managedFields", "creationTimestamp", "uid"}
_RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|(?<=-)[0-9a-f]{6,}$|(?<=-)[a-z0-9]{8,10}-[a-z0-9]{5}$")


def changed_fields(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    fields = []
    for part in sorted(old.keys() | new.keys()):
        before, after = old.get(part) or {}, new.get(part) or {}
        if part in ("metadata", "spec") and isinstance(before, dict) and isinstance(after, dict):
            keys = sorted((before.keys() | after.keys()) - _BOOKKEEPING)
            fields += [f"{part}.{key}" for key in keys if before.get(key) != after.get(key)]
        elif before != after:
            fields.append(part)
    return fields


def is_about(request: dict[str, Any], namespace: str) -> bool:
    if request.get("namespace"):
        return bool(request["namespace"] == namespace)
    return namespace in json.dumps(request.get("object") or request.get("oldObject"))


def name_of_write(request: dict[str, Any], namespace: str) -> str:
    """The same for the same write in every run. Empty if it changes nothing, or is about another namespace."""
    old, new = request.get("oldObject") or {}, request.get("object") or {}
    fields = changed_fields(old, new) if request["operation"] == "UPDATE" else []
    if not is_about(request, namespace) or request.get("dryRun") or (request["operation"] == "UPDATE" and not fields):
        return ""
    metadata = (new or old).get("metadata", {})
    name = request.get("name") or metadata.get("name", "")
    prefix = metadata.get("generateName", "")
    if prefix and not name.removeprefix(prefix).isdigit():
        name = f"{prefix}*"
    name = _RANDOM.sub("*", name.replace(namespace, "NAMESPACE"))
    if len(fields) > 1 and "status" in fields:  # it comes along or not, by timing
        fields.remove("status")
    return ":".join(
        filter(None, [request["operation"].lower(), f"{request['resource']['resource']}/{name}", "+".join(fields)])
    )


class Judge:
    def __init__(self, state: Path) -> None:
        self._state, self._lock = state, threading.Lock()
        self._victims: dict[str, str] = {}
        """The operator's pod, for each crash that has begun."""
        self._stopped: set[tuple[str, str]] = set()
        """Each crash, with a namespace that has come to its write."""

    def holds_back(self, request: dict[str, Any]) -> bool:
        pod = "".join(request["userInfo"].get("extra", {}).get("authentication.kubernetes.io/pod-uid", []))
        with self._lock:
            is_doomed = pod in self._victims.values()
            orders = ((name, order) for name, order in self._orders() if is_about(request, name))
            namespace, order = next(orders, ("", {}))
            if not order or (is_doomed and (order["crash"], namespace) in self._stopped):
                return is_doomed
            if not (write := name_of_write(request, namespace)):
                return False
            trips = write == order["stop_at"] and bool(pod) and self._victims.setdefault(order["crash"], pod) == pod
            with (self._state / namespace).open("a") as file:
                file.write(json.dumps({"write": write, "pod": pod, "tripped": trips}) + "\n")
            if trips:
                self._stopped.add((order["crash"], namespace))
            return trips

    def _orders(self) -> Iterator[tuple[str, dict[str, str]]]:
        for file in self._state.glob("*.order"):
            with contextlib.suppress(FileNotFoundError):
                yield file.stem, json.loads(file.read_text())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    judge = Judge(STATE)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        refusal = PROBE if request.get("name") == PROBE else ""
        if not refusal and self.judge.holds_back(request):
            time.sleep(_HOLD)  # so that it is killed before it has even seen an error
            refusal = "seatrial has stopped this operator pod at a crash point"
        verdict = {"uid": request["uid"], "allowed": not refusal, "status": {"message": refusal}}
        body = json.dumps(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict}
        ).encode()
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )


class Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a killed operator hangs up
            super().handle_error(request, client_address)


def serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/tls/tls.pem")
    server = Server(("", PORT), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    serve()
