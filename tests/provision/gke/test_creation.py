"""Creating and using a GKE cluster. Every failure must leak nothing."""

import contextlib
import json
import subprocess

import pytest
from google.cloud import container_v1

from seatrial.host import tools
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import Unsupported
from seatrial.model.settings import Settings
from seatrial.provision.providers.choice import configure
from tests.provision.gke.runs import A, B, assert_nothing_leaked, failure_of_a_run, run_on_gke
from tests.support.api_server import TOKEN
from tests.support.google_cloud import PROJECT
from tests.support.needs import ROOT

CREATE = r"POST .*/clusters$"


def test_a_stockout_falls_back_to_the_next_zone(cloud):
    cloud.stocked_out = {A}
    with run_on_gke() as provider:
        assert list(cloud.clusters) == [(B, provider.record.name)]
    assert_nothing_leaked(cloud)


def test_a_stockout_everywhere(cloud):
    cloud.stocked_out = {f"us-central1-{zone}" for zone in "abcf"}
    assert "No zone of us-central1-a" in failure_of_a_run()
    assert_nothing_leaked(cloud)


def test_an_operation_that_is_done_can_have_failed(cloud):
    cloud.creation_error = {"code": 8, "message": "[GCE_QUOTA_EXCEEDED]: Quota 'IN_USE_ADDRESSES' exceeded."}
    assert "A quota is too low" in failure_of_a_run()
    assert_nothing_leaked(cloud)


@pytest.mark.parametrize(
    ("status", "message", "said"),
    [
        (401, "Request had invalid authentication credentials.", "gcloud auth application-default login"),
        (
            403,
            "Kubernetes Engine API has not been used in project 1 before or it is disabled. Enable it by visiting "
            "https://console.developers.google.com/apis/api/container.googleapis.com/overview",
            f"gcloud services enable container.googleapis.com --project {PROJECT}",
        ),
        (403, 'Required "container.clusters.list" permission(s).', "A permission is lacking"),
        (403, "This API method requires billing to be enabled.", "Enable billing"),
        (503, "The service is currently unavailable.", "Google does not answer"),
    ],
)
def test_what_google_refuses_is_said_plainly_before_anything_is_billed(cloud, status, message, said):
    cloud.refuse("GET .*/clusters$", status, message)
    assert said in failure_of_a_run()
    assert cloud.operations == {}
    assert_nothing_leaked(cloud)


def test_no_credentials(cloud, monkeypatch):
    monkeypatch.delenv("SEATRIAL_GKE_ENDPOINT")
    assert "there are no valid Google credentials" in failure_of_a_run()
    assert_nothing_leaked(cloud)


def test_a_cluster_that_could_not_be_deleted_is_not_made(cloud):
    cloud.permissions.remove("container.clusters.delete")
    assert "lack container.clusters.delete" in failure_of_a_run()
    assert cloud.operations == {}


def test_the_check_of_permissions_is_optional(cloud):
    cloud.refuse("testIamPermissions", 403, "Cloud Resource Manager API has not been used in project 1 before.")
    with run_on_gke():
        assert cloud.clusters


def test_too_little_quota_is_known_in_advance(cloud):
    cloud.cpu_quota = 8
    assert "us-central1 has 6 of CPUS free, and the cluster needs 12" in failure_of_a_run()
    assert cloud.operations == {}


def test_a_quota_that_only_the_creation_reveals(cloud):
    cloud.refuse(CREATE, 403, 'Insufficient regional quota to satisfy request: resource "SSD_TOTAL_GB".')
    assert "A quota is too low" in failure_of_a_run()
    assert_nothing_leaked(cloud)


def test_busy_answers_blips_and_a_lost_answer_are_ridden_out(cloud):
    cloud.refuse(CREATE, 400, "Cluster is running incompatible operation operation-9.", times=2)
    cloud.refuse(CREATE, 0, "", times=1)
    cloud.refuse("GET .*/operations/", 503, "Try again.", times=3)
    cloud.refuse("GET .*/aggregated/disks", 429, "Slow down.", times=2)
    cloud.refuse("DELETE .*/clusters/", 400, "Cluster is running incompatible operation operation-9.", times=3)
    with run_on_gke():
        assert len(cloud.clusters) == 1
    assert_nothing_leaked(cloud)


def test_tokens_are_renewed_for_the_harness_and_work_for_kubectl_and_helm(cloud):
    answers = iter([{"access_token": "about-to-expire", "expires_in": 1}])
    cloud.issue_token = lambda: next(answers, {"access_token": TOKEN, "expires_in": 3600})
    with run_on_gke() as provider:
        answers = iter([{"access_token": "about-to-expire", "expires_in": 1}])
        with contextlib.closing(Kube(provider.kubeconfig)) as kube:
            assert kube.list(kinds.NAMESPACE)
        assert TOKEN not in provider.kubeconfig.read_text()
        for tool, *arguments in ((tools.KUBECTL, "get", "namespaces"), (tools.HELM, "list")):
            command = [tools.locate(tool), f"--kubeconfig={provider.kubeconfig}", *arguments]
            assert "NAME" in subprocess.check_output(command, text=True)


def test_a_reset_names_the_nodes_vm_and_other_faults_are_unsupported(cloud):
    reset = []
    cloud.on_reset = reset.append
    with run_on_gke() as provider:
        provider.reset({"metadata": {"name": "n"}, "spec": {"providerID": f"gce://{PROJECT}/{A}/vm-1"}})
        with pytest.raises(Unsupported, match="the gke provider cannot switch a node off"):
            provider.freeze("n")
    assert reset == ["vm-1"]


def test_mistakes_in_a_definition_are_named_with_their_place(cloud, tmp_path):
    definition = tmp_path / "mine.yaml"
    definition.write_text("apiVersion: seatrial.dev/v1\nkind: GkeCluster\nzones: [us-central1]\nnode: 3\n")
    said = failure_of_a_run(cluster=str(definition))
    assert f"{definition}: zones[0]:" in said
    assert f"{definition}: node: no such key" in said
    assert cloud.requests == []


@pytest.fixture
def defined(tmp_path):
    def write(**keys):
        content = {"apiVersion": "seatrial.dev/v1", "kind": "GkeCluster", "zones": [A], **keys}
        (tmp_path / "gke.yaml").write_text(json.dumps(content))
        return str(tmp_path / "gke.yaml")

    return write


def test_arm_nodes_get_no_taint_and_hyperdisk_becomes_the_default(cloud, defined, kube, namespace, request):
    request.addfinalizer(lambda: kube.delete(kinds.STORAGE_CLASS, "", "seatrial-hyperdisk-balanced"))
    request.addfinalizer(lambda: kube.delete(kinds.STORAGE_CLASS, "", "standard-rwo"))
    metadata = {"name": "standard-rwo", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    kube.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "pd"})
    definition = defined(machineType="c4a-standard-4", diskType="hyperdisk-balanced", releaseChannel="extended")
    with run_on_gke(cluster=definition, kubernetes="1.35") as provider:
        provider.tune()
    asked = container_v1.Cluster.from_json(json.dumps(cloud.asked_for))
    machine = asked.node_pools[0].config
    assert asked.release_channel.channel.name == "EXTENDED"
    assert (machine.taint_config.architecture_taint_behavior.name, machine.disk_type) == ("NONE", "hyperdisk-balanced")
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "4Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    chosen = kube.apply(claim, namespace, dry_run=True)["spec"]["storageClassName"]
    assert kube.get(kinds.STORAGE_CLASS, "", chosen)["parameters"] == {"type": "hyperdisk-balanced"}


@pytest.mark.parametrize(
    ("keys", "kubernetes", "said"),
    [
        ({"machineType": "n4-standard-4"}, "", "set `diskType: hyperdisk-balanced`"),
        ({"machineType": "c4-standard-4"}, "", "c4-standard-4 machines cannot attach GKE's default volumes"),
        ({"machineType": "t2a-standard-4"}, "1.34", "GKE 1.34 taints Arm nodes"),
        ({"machineType": "t2a-standard-4"}, "1.35.0-gke.100", "with 1.35.0-gke.2141000 or later"),
        ({"machineType": "t2a-standard-4", "releaseChannel": "extended"}, "", "GKE 1.34.6-gke.1000 taints Arm nodes"),
    ],
)
def test_machines_that_could_run_no_database_are_not_paid_for(cloud, defined, keys, kubernetes, said):
    assert said in failure_of_a_run(cluster=defined(**keys), kubernetes=kubernetes)
    assert cloud.operations == {}


def test_a_definition_of_the_first_release_still_finds_its_kept_cluster(cloud):
    config = configure(Settings(cluster="gke"))[1]
    assert "diskType" not in config["definition"]


def test_the_page_names_the_api_of_keyless_sign_in_and_the_role_of_the_nodes():
    page = (ROOT / "docs/how-to/gke.md").read_text()
    assert "`iamcredentials.googleapis.com`" in page
    assert "`roles/container.defaultNodeServiceAccount`" in page
