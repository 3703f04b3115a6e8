"""A stand-in for a node. The real API server fetches its pods' logs from it, as from any kubelet."""

import contextlib
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.objects import Obj, format_time
from tests.support.api_server import ApiServer

NODE = "stand-in"
IMAGE = "example.com/db:1"


@contextlib.contextmanager
def kubelet(api: ApiServer, log_of: Callable[[str], Iterable[str]]) -> Iterator[None]:
    """`log_of` gives a pod's log in pieces. A followed log then stays open, as that of a running container does."""

    class Logs(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            self.close_connection = True
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            with contextlib.suppress(OSError):
                for piece in log_of(self.path.split("/")[3]):  # /containerLogs/NAMESPACE/POD/CONTAINER
                    self.wfile.write(piece.encode())
                if "follow=true" in self.path:
                    self.rfile.read()

        def log_message(self, *_: object) -> None:
            return

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(api.folder / "tls.pem")
    with Server(("127.0.0.1", 0), Logs) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        with contextlib.closing(Kube(api.kubeconfig)) as kube:
            kube.request("POST", kube.path(kinds.NODE), _node(server.server_port))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def set_status(kube: Kube, namespace: str, pod: str, state: Obj, *, ready: bool = False) -> Obj:
    """Report on the pod's one container, `db`."""
    container = {"name": "db", "image": IMAGE, "imageID": "", "ready": ready, "restartCount": 0, "state": state}
    if not state.get("waiting"):
        container["containerID"] = f"containerd://{pod}"
    conditions = [
        {"type": name, "status": str(met), "lastTransitionTime": format_time(time.time())}
        for name, met in (("PodScheduled", True), ("Initialized", True), ("ContainersReady", ready), ("Ready", ready))
    ]
    phase = "Pending" if state.get("waiting") else "Running"
    status = {"phase": phase, "conditions": conditions, "containerStatuses": [container]}
    path = f"{kube.path(kinds.POD, namespace, pod)}/status"
    return dict(json.loads(kube.request("PATCH", path, {"status": status}, "application/merge-patch+json")))


def running() -> Obj:
    return {"waiting": None, "running": {"startedAt": format_time(time.time())}}


def _node(port: int) -> Obj:
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}, "status": status}
