"""A GKE cluster's kubeconfig. It holds no token: each client asks the exec plugin, and again when its token expires."""

import json
import sys
from pathlib import Path
from typing import Any

from seatrial.host.stored import write_atomically
from seatrial.model.objects import Obj
from seatrial.provision.providers.gke import token


def write_kubeconfig(path: Path, cluster: Any, endpoint: str) -> None:
    """`endpoint` is that of an emulator, or empty for Google."""
    server = {
        "server": f"https://{cluster.endpoint}",
        "certificate-authority-data": cluster.master_auth.cluster_ca_certificate,
    }
    name = cluster.name
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": users_of(name, endpoint),
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    write_atomically(path, json.dumps(content, indent=1), 0o600)


def users_of(name: str, endpoint: str) -> list[Obj]:
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": sys.executable,
        "args": ["-m", token.__name__, *filter(None, [endpoint])],
    }
    return [{"name": name, "user": {"exec": plugin}}]
