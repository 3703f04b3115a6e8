"""A GKE cluster goes with its disks and load balancers, however its run ends, and nothing else does."""

import contextlib
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from seatrial.host.process import ProcessId
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, SeatrialError
from seatrial.model.objects import is_terminating
from seatrial.provision.providers.gke import load_balancers
from seatrial.provision.providers.gke.removal import labels_for
from seatrial.session.runs import Run
from tests.provision.gke.runs import A, B, assert_nothing_leaked, failure_of_a_run, run_on_gke
from tests.support.google_cloud import PROJECT
from tests.support.needs import eventually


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
