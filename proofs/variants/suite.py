"""The shipped scenarios on a broken sample operator. `--seatrial-set flaw=NAME` chooses how it is broken."""

from pathlib import Path

import pytest

from seatrial import Manifests, Resilience, Sample
from seatrial.provision.install.plan import manifest_objects

SOURCE = Path(__file__).with_name("flawed_operator.py").read_text()
RIGHTS_TO_LEAK = {
    "apiGroups": ["", "rbac.authorization.k8s.io"],
    "resources": ["persistentvolumeclaims", "persistentvolumes", "clusterroles"],
    "verbs": ["get", "list", "create", "patch"],
}


class Flawed(Sample):
    flaw = ""
    source = SOURCE

    def install(self):
        return self._flawed(super().install())

    def previous_install(self):
        return self._flawed(super().previous_install())

    def _flawed(self, parts):
        objects = list(manifest_objects(parts[0]))
        [container] = next(obj for obj in objects if obj["kind"] == "Deployment")["spec"]["template"]["spec"][
            "containers"
        ]
        kopf = "python3 -u -m kopf run --standalone -A --liveness=http://0.0.0.0:8080/healthz /tmp/flawed.py"
        container["command"] = ["sh", "-c", f'printf %s "$SOURCE" > /tmp/flawed.py && exec {kopf}']
        container["env"] = [{"name": "FLAW", "value": self.flaw}, {"name": "SOURCE", "value": self.source}]
        if self.flaw == "leaks-outside":
            next(obj for obj in objects if obj["kind"] == "ClusterRole")["rules"].append(RIGHTS_TO_LEAK)
        return [Manifests(objects)]


class TestFlawed(Resilience):
    profile = Flawed()

    @pytest.fixture(autouse=True)
    def leaks_removed(self, cluster):
        yield
        cluster.delete("ClusterRole", cluster.namespace)
        for volume in cluster.list("PersistentVolume"):
            spec = volume["spec"]
            is_ours = spec.get("claimRef", {}).get("namespace") == cluster.namespace
            if is_ours and spec["persistentVolumeReclaimPolicy"] == "Retain":
                reclaimed = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
                cluster.patch("PersistentVolume", volume["metadata"]["name"], reclaimed)
