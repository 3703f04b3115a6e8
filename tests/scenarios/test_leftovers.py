"""What `test_delete_leaves_nothing` blames on the operator, on a cluster that other tests use too."""

import contextlib
import secrets

import pytest

from seatrial import Kind, Promises, WaitTimeout
from seatrial.model import kinds
from seatrial.model.errors import BrokenPromise, InfrastructureError
from tests.support.needs import eventually
from tests.support.objects import WIDGETS, secret
from tests.support.stage import Played, Stage

OTHER_TEST = "seatrial-0a1b2c3d"


@pytest.fixture
def stage(kube, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr("seatrial.scenarios.leftovers.KEPT_SECONDS", 0.1)
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        yield made


@pytest.fixture
def delete(stage, monkeypatch):
    """The operator makes a member, a claim and `others`, and removes the member and perhaps the claim."""
    made = []

    def run(*others, removes_claim=True):
        def create():
            stage.claim("data")
            stage.member("db-0", claim="data")
            made.extend(stage.kube.apply(obj, stage.profile.operator_namespace) for obj in others)

        def remove(db):
            stage.remove(stage.profile.kind, db.name)
            stage.remove(kinds.POD, "db-0")
            if removes_claim:
                stage.remove(kinds.CLAIM, "data")

        stage.on_create = create
        monkeypatch.setattr(Played, "delete", remove)
        monkeypatch.setattr("seatrial.scenarios.leftovers.REMOVAL_SECONDS", 0)
        stage.suite.test_delete_leaves_nothing(stage.database, stage.cluster)

    yield run
    for obj in made:
        stage.kube.delete(Kind.of(obj), stage.profile.operator_namespace, obj["metadata"]["name"])


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(3)}"


def binding(namespace):
    rbac = "rbac.authorization.k8s.io"
    return {"apiVersion": f"{rbac}/v1", "kind": "ClusterRoleBinding", "metadata": {"name": unique("db")}} | {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": "db", "namespace": namespace}],
    }


def volume(stage, policy, of_class, namespace=None):
    name = unique("class")
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    stage.kube.apply(storage | {"provisioner": "example.com/disks", "reclaimPolicy": of_class})
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/disk"}}
    spec |= {"storageClassName": name, "persistentVolumeReclaimPolicy": policy}
    spec["claimRef"] = {"namespace": namespace or stage.namespace, "name": "data"}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": unique("pv")}, "spec": spec}


def test_what_other_tests_make_meanwhile_is_no_leak(stage, delete):
    delete(binding(OTHER_TEST), volume(stage, "Retain", "Delete", OTHER_TEST), secret(f"{OTHER_TEST}-db"))
    assert stage.lines == ["passed: nothing is left in the database's namespace, in the operator's, or outside any"]


def test_a_claim_is_a_leak(delete):
    with pytest.raises(WaitTimeout, match="left behind: PersistentVolumeClaim/data"):
        delete(removes_claim=False)


def test_a_cluster_scoped_object_is_a_leak(stage, delete):
    with pytest.raises(WaitTimeout, match="left behind: ClusterRoleBinding/db-"):
        delete(binding(stage.namespace))


def test_an_object_in_the_operators_namespace_is_a_leak(stage, delete):
    with pytest.raises(WaitTimeout, match=f"left behind: Secret/{stage.namespace}-db"):
        delete(secret(f"{stage.namespace}-db"))


def test_a_volume_that_the_operator_had_retained_is_a_leak(stage, delete):
    with pytest.raises(WaitTimeout, match="left behind: PersistentVolume/pv-"):
        delete(volume(stage, "Retain", of_class="Delete"))


def test_a_volume_that_its_class_retains_is_only_reported(stage, delete):
    delete(volume(stage, "Retain", of_class="Retain"))
    assert stage.said("allowed: PersistentVolume/pv-")


def test_a_volume_that_its_provisioner_does_not_delete_is_the_infrastructures(stage, delete):
    with pytest.raises(InfrastructureError, match="left behind: PersistentVolume/pv-"):
        delete(volume(stage, "Delete", of_class="Delete"))


def test_an_object_of_no_known_owner_is_not_checked(stage, delete):
    delete(binding("kube-system"))
    assert stage.said("not checked: whether the operator left ClusterRoleBinding/db-")


def test_a_network_plugins_record_of_the_pods_is_not_blamed(stage, delete):
    names = {"group": "network.test", "scope": "Cluster", "names": {"kind": "Identity", "plural": "identities"}}
    stage.kube.apply(WIDGETS | {"metadata": {"name": "identities.network.test"}, "spec": WIDGETS["spec"] | names})
    eventually(lambda: Kind("network.test/v1", "Identity") in stage.kube.served_kinds())
    delete({"apiVersion": "network.test/v1", "kind": "Identity", "metadata": {"name": stage.namespace}})
    assert stage.said("not checked: whether the operator left Identity/")


def test_volumes_that_are_promised_to_stay_may(stage, delete):
    stage.profile.promises = Promises(keeps_volumes=True)
    delete(volume(stage, "Retain", of_class="Delete"), removes_claim=False)
    assert stage.said("passed: 1 volume claims are kept")


def test_volumes_that_are_promised_to_stay_must(stage, delete):
    stage.profile.promises = Promises(keeps_volumes=True)
    with pytest.raises(BrokenPromise, match="PersistentVolumeClaim/data went with it"):
        delete()
