"""The GKE provider, through Google's real clients, against a stand-in. Every failure must leak nothing."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import google.auth
import pytest
from google.cloud import container_v1

from seatrial.host import tools
from seatrial.host.process import ProcessId
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, SeatrialError, Unsupported
from seatrial.model.objects import is_terminating
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import configure
from seatrial.provision.providers.gke import cloud as cloud_module
from seatrial.provision.providers.gke import load_balancers
from seatrial.provision.providers.gke import provider as provider_module
from seatrial.provision.providers.gke.removal import labels_for
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session import shared_cluster
from seatrial.session.cleanup import finish_run
from seatrial.session.runs import Run
from tests.support.api_server import TOKEN
from tests.support.google_cloud import PROJECT, GoogleCloud
from tests.support.needs import ROOT, eventually

A, B = "us-central1-a", "us-central1-b"
CREATE = r"POST .*/clusters$"


@pytest.fixture
def cloud(monkeypatch):
    def no_discovery(**_):
        raise google.auth.exceptions.DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr(google.auth, "default", no_discovery)  # the real one would ask a metadata address
    monkeypatch.setattr(cloud_module, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(provider_module, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(load_balancers, "POLL_SECONDS", 0.01)
    with contextlib.closing(GoogleCloud()) as stand_in:
        monkeypatch.setenv("SEATRIAL_GKE_ENDPOINT", stand_in.url)
        monkeypatch.setenv("SEATRIAL_GKE_PROJECT", PROJECT)
        yield stand_in


@contextlib.contextmanager
def run_on_gke(**settings):
    """What a pytest run does with the provider, from its first test to its end."""
    run = Run.new()
    bed = shared_cluster.SharedCluster(Settings(**{"cluster": "gke", **settings}), run, [], Steps())
    try:
        bed._provision()
        yield bed.provider
    finally:
        bed.close()
        finish_run(run, Steps())


def failure_of_a_run(**settings):
    with pytest.raises(SeatrialError) as caught, run_on_gke(**settings):
        pass
    return str(caught.value)


def assert_nothing_leaked(cloud):
    assert (cloud.clusters, cloud.disks, ClusterRecord.all()) == ({}, {}, [])


@pytest.fixture(autouse=True)
def reachable(cloud, api):
    """The cluster that the stand-in hands out is a real API server."""
    authority = base64.b64encode((api.folder / "ca.pem").read_bytes()).decode()
    cloud.access = {"endpoint": f"127.0.0.1:{api.port}", "masterAuth": {"clusterCaCertificate": authority}}
    cloud.issue_token = lambda: {"access_token": TOKEN, "expires_in": 3600}


def test_a_cluster_is_labelled_and_goes_with_its_disks_and_no_others(cloud):
    cloud.add_disk(f"zones/{A}", "somebody-elses", {"goog-k8s-cluster-name": "production"})
    with run_on_gke() as provider:
        name = provider.record.name
        labels = cloud.clusters[A, name]["resourceLabels"]
        assert labels["seatrial-owner"]
        assert int(labels["seatrial-expires"]) > time.time() + 11 * 3600
        cloud.add_disk(f"zones/{A}", "pvc-1", {"goog-k8s-cluster-name": name}, users=[f"gke-{name}-node"])
        cloud.add_disk("regions/us-central1", "pvc-2", {"goog-k8s-cluster-name": name})
    assert cloud.disks.pop((f"zones/{A}", "somebody-elses"))["labels"] == {"goog-k8s-cluster-name": "production"}
    assert_nothing_leaked(cloud)


def add_volume(cloud, kube, volume, disk):
    """Its disk has no labels, so only the cluster's API server can tell whose it is."""
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    source = {"csi": {"driver": "pd.csi.storage.gke.io", "volumeHandle": f"projects/p/zones/{A}/disks/{disk}"}}
    kube.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec | source})
    cloud.add_disk(f"zones/{A}", disk, {})


def test_a_disk_without_labels_is_known_by_its_volume(cloud, kube):
    add_volume(cloud, kube, "pvc-7", "pvc-7")
    add_volume(cloud, kube, "mounted-by-name", "precious")
    with run_on_gke():
        pass
    assert list(cloud.disks) == [(f"zones/{A}", "precious")]


@pytest.fixture
def kept_by_the_first_release(cloud, kube):
    """Its kubeconfig names an exec plugin that has moved since."""
    with run_on_gke(keep=True) as provider:
        provider.record.proved = True
        provider.record.save()
    content = json.loads(provider.kubeconfig.read_text())
    content["users"][0]["user"]["exec"]["args"] = ["-m", "seatrial.providers.gke.token", cloud.url]
    provider.kubeconfig.write_text(json.dumps(content))
    add_volume(cloud, kube, "pvc-8", "pvc-8")
    return provider.record


def test_a_cluster_kept_by_the_first_release_is_reused(cloud, kept_by_the_first_release):
    with run_on_gke() as provider, contextlib.closing(Kube(provider.kubeconfig)) as kube:
        assert kube.get(kinds.VOLUME, "", "pvc-8")
        assert provider.kubeconfig.stat().st_mode & 0o777 == 0o600
    assert list(cloud.clusters) == [(A, kept_by_the_first_release.name)]


@pytest.mark.parametrize("command", ["down", "gc"])
def test_a_cluster_of_the_first_release_goes_with_its_disks(cloud, kept_by_the_first_release, seatrial, command):
    replace(kept_by_the_first_release, kept=command == "down").save()
    assert seatrial(command)[0] == 0
    assert_nothing_leaked(cloud)


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("{"), lambda file: file.write_text("[]")])
def test_a_cluster_is_deleted_without_a_usable_kubeconfig(cloud, damage):
    with run_on_gke() as provider:
        damage(provider.kubeconfig)
    assert_nothing_leaked(cloud)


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


def interrupt_at(cloud, *requests):
    pending = list(requests)

    def on_request(request):
        if pending and pending[0] in request:
            del pending[0]
            os.kill(os.getpid(), signal.SIGINT)

    cloud.on_request = on_request


def test_ctrl_c_during_creation_ends_in_deletion(cloud):
    cloud.polls_per_operation = 5
    interrupt_at(cloud, "/operations/")
    with pytest.raises(KeyboardInterrupt), run_on_gke():
        pass
    assert_nothing_leaked(cloud)


def test_a_second_ctrl_c_says_what_is_left_and_gc_removes_it(cloud, seatrial):
    cloud.polls_per_operation = 5
    interrupt_at(cloud, "/operations/", "DELETE")
    said = failure_of_a_run()
    [(zone, name)] = cloud.clusters
    assert f"gcloud container clusters delete {name} --zone {zone} --project {PROJECT}" in said
    assert seatrial("gc")[0] == 0
    assert_nothing_leaked(cloud)


def test_a_disk_that_cannot_be_deleted_is_named_and_labelled_for_gc(cloud):
    with pytest.raises(SeatrialError, match=r"(?s)RESOURCE_IN_USE.*disks delete held --zone"), run_on_gke() as provider:
        labels = {"goog-k8s-cluster-name": provider.record.name}
        cloud.add_disk(f"zones/{A}", "held", labels, users=["another-vm"])
        cloud.add_disk(f"zones/{A}", "free", labels)
    [disk] = cloud.disks.values()
    assert disk["labels"]["seatrial-cluster"] == provider.record.name


def test_gc_takes_what_has_expired_and_touches_nothing_else(cloud, seatrial):
    past, future = time.time() - 60, time.time() + 3600
    cloud.add_cluster(A, "old", labels_for("old", past))
    cloud.add_disk(f"zones/{A}", "of-old", {"goog-k8s-cluster-name": "old"})
    cloud.add_disk(f"zones/{B}", "orphan", labels_for("gone", past))
    cloud.add_cluster(A, "young", labels_for("young", future))
    cloud.add_cluster(B, "seatrial-unlabelled", {})
    cloud.add_cluster(B, "copied-labels", labels_for("old", past))
    cloud.add_disk(f"zones/{A}", "of-young", labels_for("young", future))
    cloud.add_disk(f"zones/{A}", "unlabelled", {})
    code, output, _ = seatrial("gc", "--dry-run")
    assert (code, output.count("Would remove"), len(cloud.clusters), len(cloud.disks)) == (0, 2, 4, 4)
    assert seatrial("gc")[0] == 0
    assert sorted(name for _, name in [*cloud.clusters, *cloud.disks]) == [
        "copied-labels",
        "of-young",
        "seatrial-unlabelled",
        "unlabelled",
        "young",
    ]


def test_gc_spares_a_live_run_and_takes_a_dead_one(cloud, seatrial):
    with run_on_gke() as provider:
        cloud.clusters[A, provider.record.name]["resourceLabels"]["seatrial-expires"] = "1"
        assert seatrial("gc")[1] == "Nothing to remove.\n"
        Run(Run.all()[0].id, ProcessId(os.getpid(), -5)).register()
        assert "whose run is gone" in seatrial("gc")[1]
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


@pytest.fixture
def balanced(kube, namespace):
    """A Service with the finalizer that GKE removes once it has deleted the load balancer."""
    metadata = {"name": "db", "finalizers": ["service.kubernetes.io/load-balancer-cleanup"]}
    spec = {"type": "LoadBalancer", "ports": [{"port": 5432}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
    kube.apply(service, namespace)
    yield service
    with contextlib.suppress(ApiError):
        kube.patch(kinds.SERVICE, namespace, "db", {"metadata": {"finalizers": None}})
    kube.delete(kinds.SERVICE, namespace, "db")


@pytest.mark.parametrize("by", ["a run", "gc"])
def test_load_balancers_go_before_their_cluster_and_do_not_come_back(cloud, kube, namespace, balanced, seatrial, by):
    def as_gke_would():
        eventually(lambda: is_terminating(kube.get(kinds.SERVICE, namespace, "db")), 20)
        had_cluster = not any(request.startswith("DELETE") for request in cloud.requests)
        kube.patch(kinds.SERVICE, namespace, "db", {"metadata": {"finalizers": None}})
        return had_cluster

    with ThreadPoolExecutor() as pool:
        in_time = pool.submit(as_gke_would)
        if by == "gc":
            cloud.add_cluster(A, "old", labels_for("old", 1))
            assert seatrial("gc")[0] == 0
        else:
            with run_on_gke():
                pass
    assert in_time.result()
    assert_nothing_leaked(cloud)
    with pytest.raises(ApiError, match="being terminated"):
        kube.apply(balanced, namespace)


def test_a_load_balancer_that_stays_is_named_and_the_cluster_still_goes(
    cloud, namespace, balanced, seatrial, monkeypatch
):
    monkeypatch.setattr(load_balancers, "PATIENCE", 0.05)
    cloud.add_cluster(A, "old", labels_for("old", 1))
    assert f"forwarding-rules list --filter description~{namespace}/db" in seatrial("gc")[2]
    assert_nothing_leaked(cloud)


def test_the_page_names_the_api_of_keyless_sign_in_and_the_role_of_the_nodes():
    page = (ROOT / "docs/how-to/gke.md").read_text()
    assert "`iamcredentials.googleapis.com`" in page
    assert "`roles/container.defaultNodeServiceAccount`" in page
