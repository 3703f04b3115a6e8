"""An operator of one sleeping pod, to watch what gets installed. proofs/test_cluster.py runs this."""

import os
from pathlib import Path

from seatrial import Connection, Kind, Manifests, Profile
from tests.support.objects import WIDGETS


class Widgets(Profile):
    kind = Kind("example.com/v1", "Widget")
    operator_namespace = "widgets"
    versions = ("1",)

    def install(self):
        return [Manifests([WIDGETS], name="crds"), Manifests("given-by-an-option")]

    def resource(self, spec):
        return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": spec.name}}

    def member_labels(self, name):
        return {"app": name}

    def connection(self, name):
        return Connection(protocol="mysql", service=name, port=3306)


profile = Widgets()


def test_what_runs(cluster):
    [pod] = cluster.operator.pods()
    container = pod["spec"]["containers"][0]
    lines = cluster._access.kube.request("GET", f"/api/v1/namespaces/widgets/pods/{pod['metadata']['name']}/log")
    assert container["imagePullPolicy"] == "IfNotPresent"
    Path(os.environ["PROOF_FOLDER"], "ran").write_text(lines.decode().strip())
    Path(os.environ["PROOF_FOLDER"], "image").write_text(container["image"])


def test_another(cluster):
    assert cluster.operator.pods()
