"""Real etcd and kube-apiserver processes on the loopback, and a proxy that can fall silent."""

import contextlib
import json
import socket
import subprocess
import threading

import trustme

from seatrial.kube.client import Kube
from seatrial.model.errors import ApiError
from seatrial.provision.access import Access
from tests.support.needs import eventually, free_port, programs

TOKEN = "token-of-the-admin"
WITHOUT_NODES = """
from seatrial.session import sandbox, shared_cluster

# With no kubelet and no controllers, no canary runs and no namespace ever goes.
shared_cluster.check_healthy = lambda access: None
sandbox.Sandbox._await_deletion = lambda *_: None
"""
"""A conftest.py that lets a whole pytest run use this server as its cluster."""


class ApiServer:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self._bin = programs("kubernetes-server==1.34.3", "etcd==3.4.16")
        self._etcd_url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.private_key_pem.write_to_path(folder / "signing.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\ntoken-of-nobody,nobody,2\n")
        self._etcd = self._spawn(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
        )
        self.kubeconfig = self.write_kubeconfig("kubeconfig", self.port)
        self.start()

    def write_kubeconfig(self, name, port, user=None):
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}}
            ],
            "users": [{"name": "u", "user": user or {"token": TOKEN}}],
            "contexts": [{"name": "local", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "local",
        }
        (self.folder / name).write_text(json.dumps(content))
        return self.folder / name

    def start(self):
        folder = self.folder
        self.process = self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={folder}/tls.pem",
            f"--tls-private-key-file={folder}/tls.pem",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={folder}/signing.pem",
            f"--service-account-signing-key-file={folder}/signing.pem",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",
            "--kubelet-preferred-address-types=InternalIP",
        )
        with contextlib.closing(Kube(self.kubeconfig)) as kube:

            def is_ready():
                assert self.process.poll() is None, (folder / "kube-apiserver.log").read_text()[-2000:]
                with contextlib.suppress(ApiError):
                    return kube.once().request("GET", "/readyz")

            eventually(is_ready, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def close(self):
        self.kill()
        self._etcd.kill()
        self._etcd.wait()

    def _spawn(self, program, *arguments):
        with (self.folder / f"{program}.log").open("a") as log:
            return subprocess.Popen([self._bin / program, *arguments], stdout=log, stderr=log)


class Proxy:
    """Passes bytes on, until told to swallow those of the open connections, as a NAT that forgot them would."""

    def __init__(self, target_port):
        self.refusing = False
        self._target, self._listener = target_port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open, self._silent = [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence_open_connections(self):
        self._silent.update(self._open)

    def cut_open_connections(self):
        for end in self._open:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut_open_connections()
        for end in (self._listener, *self._open):
            end.close()

    def _accept(self):
        while True:
            try:
                client = self._listener.accept()[0]
            except OSError:
                return
            try:
                if self.refusing:
                    raise ConnectionRefusedError
                server = socket.create_connection(("127.0.0.1", self._target))
            except OSError:
                client.close()
                continue
            self._open += [client, server]
            for ends in ((client, server), (server, client)):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source not in self._silent:
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def access_of(kube, waiter):
    """With no provider."""
    parts = {"mirror": waiter.mirror, "recorder": waiter.collector.recorder, "evidence": waiter.collector}
    return Access(provider=None, kube=kube, python_image="", steps=waiter.steps, waiter=waiter, **parts)
