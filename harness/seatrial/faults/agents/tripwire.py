"""An admission webhook that notes the operator's writes, and can hold one back just before it lands.

From that write on, nothing from the same pod is let through, so the operator is as good as dead before it is killed.
"""

import json
import re
import signal
import ssl
import sys
import threading
import time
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


def name_of_write(request: dict[str, Any], namespace: str) -> str:
    """The same for the same write in every run. Empty if it changes nothing, or is about another namespace."""
    old, new = request.get("oldObject") or {}, request.get("object") or {}
    is_ours = request.get("namespace") == namespace or (
        not request.get("namespace") and namespace in json.dumps(new or old)
    )
    fields = changed_fields(old, new) if request["operation"] == "UPDATE" else []
    if not is_ours or request.get("dryRun") or (request["operation"] == "UPDATE" and not fields):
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


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    lock = threading.Lock()
    doomed: set[str] = set()  # noqa: RUF012

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        refusal = PROBE if request.get("name") == PROBE else self.judge(request)
        verdict = {"uid": request["uid"], "allowed": not refusal, "status": {"message": refusal}}
        body = json.dumps(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict}
        ).encode()
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )

    def judge(self, request: dict[str, Any]) -> str:
        pod = "".join(request["userInfo"].get("extra", {}).get("authentication.kubernetes.io/pod-uid", []))
        with self.lock:
            order = json.loads((STATE / "order").read_text()) if (STATE / "order").exists() else {}
            write = name_of_write(request, order["namespace"]) if order and pod not in self.doomed else ""
            if write:
                log = STATE / order["namespace"]
                trips = write == order["stop_at"] and bool(pod) and '"tripped": true' not in log.read_text()
                with log.open("a") as file:
                    file.write(json.dumps({"write": write, "pod": pod, "tripped": trips}) + "\n")
                if trips:
                    self.doomed.add(pod)
        if pod not in self.doomed:
            return ""
        time.sleep(_HOLD)  # so that it is killed before it has even seen an error
        return "seatrial has stopped this operator pod at a crash point"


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
