"""Machines that differ from ours. Docker's real client library talks to a stand-in for the engine."""

import json
import os
import platform
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from seatrial.host import tools
from seatrial.model.steps import Steps
from seatrial.provision.engine import Engine
from seatrial.provision.providers.kind import inotify
from seatrial.provision.providers.kind.provider import KindProvider
from seatrial.provision.providers.records import ClusterRecord
from tests.support.needs import ROOT


@pytest.fixture
def engine():
    """It has every image, and no network."""
    state = SimpleNamespace(kernel=platform.release(), built=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = 200
            content = {"ApiVersion": "1.45", "Architecture": "x86_64", "KernelVersion": state.kernel, "Id": "a"}
            if "/distribution/" in self.path:
                status, content = 500, {"message": "dial tcp: lookup the registry: no such host"}
            elif "/build?" in self.path:
                state.built.append(self.path)
                content = {"stream": "Successfully built a"}
            body = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        state.address = {"DOCKER_HOST": f"tcp://127.0.0.1:{server.server_port}"}
        yield state
        server.shutdown()


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    return tmp_path / "config.json"


@pytest.mark.parametrize("config", [{"credHelpers": {"example.com": "expired"}}, {"credsStore": "expired"}])
def test_a_broken_credential_helper_stops_no_build_and_hides_no_lack_of_network(
    engine, docker_config, tmp_path, monkeypatch, config
):
    docker_config.write_text(json.dumps(config))
    (tmp_path / "docker-credential-expired").write_text("#!/bin/sh\necho 'Reauthentication failed.'\nexit 1\n")
    (tmp_path / "docker-credential-expired").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "Dockerfile").write_text("FROM scratch\n")
    Engine(engine.address).build(tmp_path, "mine", {}, "amd64")
    assert ["t=mine" in request for request in engine.built] == [True]
    assert not Engine(engine.address).reaches_registry_of("example.com/python:3")


@pytest.mark.parametrize(
    ("instances", "nodes", "in_a_vm", "warned"),
    [(128, 4, False, True), (256, 4, False, False), (128, 2, False, False), (128, 4, True, False)],
)
def test_a_low_inotify_limit_is_a_warning_before_the_cluster_is_made(
    engine, tmp_path, monkeypatch, instances, nodes, in_a_vm, warned
):
    (tmp_path / "max_user_instances").write_text(f"{instances}\n")
    monkeypatch.setattr(inotify, "FOLDER", tmp_path)
    monkeypatch.setattr(tools, "locate", lambda _: None)
    engine.kernel += "-linuxkit" * in_a_vm
    config = {"definition": {"nodes": [{}] * nodes}, "node_image": "node:1", "kubernetes": "1.34"}
    provider = KindProvider(ClusterRecord("mine", "kind", config), Steps())
    provider.engine, notes = Engine(engine.address), []
    monkeypatch.setattr(provider.steps, "note", notes.append)
    provider.prepare()
    assert ["sudo sysctl fs.inotify.max_user_instances=512" in note for note in notes] == [True] * warned


def test_no_workflow_sets_the_inotify_limits_which_are_higher_on_githubs_runners():
    files = [*ROOT.glob(".github/workflows/*"), ROOT / "harness/seatrial/cli/scaffold/templates/nightly.jinja"]
    assert [file.name for file in files if "fs.inotify" in file.read_text()] == []
