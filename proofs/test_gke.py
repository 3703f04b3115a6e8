"""The four scenarios through the GKE provider. The stand-in hands out a real kind cluster."""

import contextlib
import shlex
import threading

import pytest
import yaml

from proofs.registry import PORT, registry_beside
from proofs.runs import PytestRun, kept_cluster
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.images import PYTHON_IMAGE
from seatrial.model.steps import Steps
from seatrial.offline import images
from seatrial.offline.private_engine import PrivateEngine
from seatrial.provision.providers.records import ClusterRecord
from tests.support.google_cloud import PROJECT, GoogleCloud

VMS = ("worker", "worker2", "worker3")
KUBECTL = "kubectl --kubeconfig=/etc/kubernetes/admin.conf"
# kind's nodes share one kernel, and so one boot id. A VM gets a new one.
NEW_BOOT_ID = """
until systemctl is-active -q kubelet; do sleep 0.2; done
cat /proc/sys/kernel/random/uuid > /run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
systemctl restart kubelet
"""


@pytest.fixture
def local(tmp_path):
    """Workers that call themselves VMs, and a control plane on which nothing of a test can run."""

    def vm(name):
        arguments = {"provider-id": f"gce://{PROJECT}/us-central1-b/{name}"}
        patch = {"kind": "JoinConfiguration", "nodeRegistration": {"kubeletExtraArgs": arguments}}
        return {"role": "worker", "kubeadmConfigPatches": [yaml.safe_dump(patch)]}

    nodes = [{"role": "control-plane"}, *map(vm, VMS)]
    (tmp_path / "local.yaml").write_text(
        yaml.safe_dump({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": nodes})
    )
    with kept_cluster("--cluster", tmp_path / "local.yaml") as provider:
        assert provider.engine.isolated, "this proof needs the private engine: run it as root, with no other engine"
        [control_plane] = provider.control_planes()
        provider.run_on(control_plane, f"{KUBECTL} taint node {control_plane} googles=own:NoSchedule")
        provider.run_on(
            control_plane,
            f"{KUBECTL} create clusterrolebinding me --clusterrole=cluster-admin --serviceaccount=default:default",
        )
        gateway = provider.record.details["addresses"][control_plane].rpartition(".")[0] + ".1"
        hosts, folder = shlex.quote(f'[host."http://{gateway}:{PORT}"]'), f"/etc/containerd/certs.d/localhost:{PORT}"
        for name in VMS:
            provider.run_on(f"{provider.record.name}-{name}", f"mkdir -p {folder}; echo {hosts} > {folder}/hosts.toml")
        yield provider


@pytest.fixture
def cloud(local):
    [control_plane] = local.control_planes()
    server = yaml.safe_load(local.kubeconfig.read_text())["clusters"][0]["cluster"]

    def reset(instance):
        node = f"{local.record.name}-{instance}"
        local.power_off(node, clean=False)
        threading.Timer(15, lambda: (local.power_on(node), local.run_on(node, NEW_BOOT_ID))).start()

    def issue_token():
        # The client renews five minutes early, so it asks for a new one every 30 s.
        return {
            "access_token": local.run_on(control_plane, f"{KUBECTL} create token default --duration=10m").strip(),
            "expires_in": 330,
        }

    with contextlib.closing(GoogleCloud()) as stand_in:
        authority = {"clusterCaCertificate": server["certificate-authority-data"]}
        stand_in.access = {"endpoint": server["server"].removeprefix("https://"), "masterAuth": authority}
        stand_in.on_reset, stand_in.issue_token, stand_in.stocked_out = reset, issue_token, {"us-central1-a"}
        yield stand_in


def test_the_four_scenarios(local, cloud, tmp_path):
    python = images.python_image(local.engine, Steps())
    options = [
        "--seatrial-cluster=gke",
        f"--seatrial-registry=localhost:{PORT}/e2e",
        f"--seatrial-image={PYTHON_IMAGE}={python}",
        "--seatrial-quarantine=quarantine.yaml",
        "--seatrial-strict-skips",
    ]
    chosen = "test_create or force_upgrade or test_node_reboot or outage or link-down or hang"
    chosen += " or disk_full or (volume_lost and kept)"
    with registry_beside(PrivateEngine(), tmp_path / "registry"):
        env = {"SEATRIAL_GKE_ENDPOINT": cloud.url, "SEATRIAL_GKE_PROJECT": PROJECT}
        run = PytestRun(
            tmp_path / "run", "suites/test_sample.py", "-k", f"({chosen}) and not crash", "-n", "2", *options, **env
        ).finished()
    assert sorted(run.statuses().values()) == ["passed"] * 4 + ["skipped"] * 4
    assert "the gke provider cannot reach the control plane's machines" in run.output
    assert "the gke provider cannot fill or empty a volume" in run.output
    assert "which this cluster does not allow: the operator and the database are cut off from it" in run.output
    assert sum(request.endswith("/reset") for request in cloud.requests) == 1
    assert cloud.requests.count("POST /token") > 6
    assert cloud.clusters == {}
    assert [record for record in ClusterRecord.all() if record.provider == "gke"] == []
    with contextlib.closing(Kube(local.kubeconfig)) as kube:
        assert len({node["status"]["nodeInfo"]["bootID"] for node in kube.list(kinds.NODE)}) == 2
