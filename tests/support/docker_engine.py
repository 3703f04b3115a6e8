"""A stand-in for a Docker engine, its `docker` command, a registry and kind's nodes. It runs no container.

The command is confined as the snap's is: it can open no file of the caller's, and uses only pipes.
"""

import hashlib
import io
import json
import platform
import re
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from seatrial.model.images import ImageName

COMMAND = """
import json, os, socket, stat, sys
names_a_file = sys.argv[1] != "run" and "{temporary}" in " ".join(sys.argv[1:])
if names_a_file or any(stat.S_ISREG(os.fstat(fd).st_mode) for fd in (0, 1)):
    sys.exit("permission denied")
call = json.dumps([sys.argv[1:], os.environ.get("DOCKER_DEFAULT_PLATFORM", "")])
given = sys.stdin.buffer.read() if "-" in sys.argv else b""
engine = socket.create_connection(("127.0.0.1", {port}))  # http.client takes longer to import than all else here
engine.sendall(b"POST /command HTTP/1.0\\nCall: %b\\nContent-Length: %d\\n\\n%b" % (call.encode(), len(given), given))
head, _, answer = engine.makefile("rb").read().partition(b"\\r\\n\\r\\n")
sys.stdout.buffer.write(answer) if head.split()[1] == b"200" else sys.exit(answer.decode())
"""


class Refusal(Exception):
    def __init__(self, message, status=500):
        super().__init__(message)
        self.status = status


def image(content, architecture="amd64"):
    return {"Id": hashlib.sha256(content.encode()).hexdigest(), "Architecture": architecture}


def digest_of(held):
    return f"sha256:{held['Id'][::-1]}"


def key_of(reference):
    name = ImageName.parse(reference)
    return f"{name.repository}@{name.digest}" if name.digest else str(name)


class DockerEngine:
    def __init__(self, folder, temporary):
        self.info = {"Architecture": "x86_64", "KernelVersion": platform.release(), "MemTotal": 8 << 30}
        self.info |= {"ServerVersion": "28.0.0", "CgroupVersion": "2"}
        self.engine_name, self.command_name = "Engine", "Docker"
        self.images, self.registry = {}, None
        """Both by full name. No registry means no network."""
        self.nodes, self.snapshotter, self.has_transfer_service = {}, "overlayfs", True
        self.inotify = "8192\n1048576\n"
        self.lookups, self.pulls, self.built, self.started = [], [], {}, {}
        self.all_started = threading.Barrier(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.engine = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.address = {"DOCKER_HOST": f"tcp://127.0.0.1:{self._server.server_port}"}
        program = COMMAND.format(port=self._server.server_port, temporary=temporary)
        (folder / "docker").write_text(f"#!{sys.executable} -IS\n{program}")
        (folder / "docker").chmod(0o755)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, query, body):
        match method, *re.fullmatch(r"(?:/v[\d.]+)?/(\w+)/?(.*?)(?:/(json|tag))?", path).groups():
            case _, "version", *_:
                return {"ApiVersion": "1.45", "Components": [{"Name": self.engine_name}]}
            case _, "info", *_:
                return self.info
            case _, "distribution", name, _:
                self.lookups.append(name)
                return {"Descriptor": {"digest": digest_of(self._published(name))}}
            case "GET", "images", name, _:
                return self._held(name)
            case "POST", "images", name, "tag":
                found = next(held for held in self.images.values() if held["Id"] == name)
                self.images[key_of(f"{query['repo']}:{query['tag']}")] = found
            case "DELETE", "images", name, _:
                del self.images[key_of(name)]
            case _, "build", *_:
                self.built[query["t"]] = json.loads(query.get("buildargs", "{}"))
                self.images[key_of(query["t"])] = image(query["t"])
            case _, "networks", *_:
                return {"Id": "net", "IPAM": {"Config": [{"Subnet": "10.0.0.0/24"}]}}
            case _, "containers", "json", _:
                return [{"Id": name} for name in self.nodes]
            case _, "containers", name, "json":
                return {"Id": name, "Name": name, "Config": {"Labels": {"io.x-k8s.kind.role": "worker"}}}
        return {}

    def exec_run(self, node, command):
        """In place of the library's, which takes over the connection. The command begins with `timeout`."""
        return 0, self._on_node(node, command[3:]).encode()

    def command(self, arguments, default_platform, given):
        options = [word for word in arguments if word.startswith("-")]
        match arguments:
            case ["--version"]:
                return f"{self.command_name} version 28.0.0"
            case ["pull", *_, wanted, name]:
                self.pulls.append(key_of(name))
                self.images[key_of(name)] = self._published(name) | {"Architecture": wanted.removeprefix("linux/")}
            case ["save", *names] if "--help" not in options:
                return json.dumps({key_of(name): self._held(name) for name in names})
            case ["exec", "--interactive", node, *command]:
                return self._on_node(node, command, given)
            case ["import", "-", name]:
                self.images[key_of(name)] = image(given.decode())
            case ["build", *_, "-"]:
                with tarfile.open(fileobj=io.BytesIO(given)) as context:
                    self.built[options[-2].removeprefix("--tag=")] = context.getnames()
            case ["run", "--name", node, *_, name]:  # by kind, which is stopped here
                self.started[node] = (self.built[name]["NODE"], default_platform)
                self.all_started.wait(30)
                raise Refusal("error: the stand-in starts no node")
            case ["run", *rest] if "--entrypoint=cat" in options:
                self._held(next(word for word in rest if word not in options))
                return self.inotify
            case ["info", *_]:
                return "{}"
        return ""

    def _on_node(self, node, command, given=b""):
        held = self.nodes[node]
        match command[3:] if command[0] == "ctr" else command:
            case ["containerd", "config", "dump"]:
                return f"[plugins]\n  snapshotter = '{self.snapshotter}'\n"
            case ["list", "--quiet"]:
                return "\n".join(held)
            case ["import", "--help"]:
                return "--snapshotter" + " --local" * self.has_transfer_service
            case ["import", *options, "-"]:
                if "--local" in options and not self.has_transfer_service:
                    raise Refusal("flag provided but not defined: -local")
                if self.has_transfer_service and "--local" not in options and self.snapshotter != "overlayfs":
                    raise Refusal("unable to initialize unpacker: no unpack platforms defined")
                held |= json.loads(given)
            case ["tag", "--force", source, target]:
                held[target] = held[source]
            case ["rm", name]:
                del held[name]
        return ""

    def _held(self, name):
        if key_of(name) not in self.images:
            raise Refusal(f"No such image: {name}", 404)
        return self.images[key_of(name)]

    def _published(self, name):
        if self.registry is None:
            raise Refusal("dial tcp: lookup the registry: no such host")
        for tag, held in self.registry.items():
            if key_of(name) in (tag, f"{ImageName.parse(tag).repository}@{digest_of(held)}"):
                return held
        raise Refusal("access denied", 403)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        engine, url, status = self.server.engine, urlsplit(self.path), 200
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if url.path == "/command":
                content = engine.command(*json.loads(self.headers["Call"]), body).encode()
            else:
                content = engine.answer(self.command, unquote(url.path), dict(parse_qsl(url.query)), body)
        except Refusal as refusal:
            status, content = refusal.status, {"message": str(refusal)}
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
