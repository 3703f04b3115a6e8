"""What the resize scenario makes of claims and file systems."""

import contextlib
import functools
from dataclasses import replace

import pytest

from seatrial import BrokenPromise, Member, Resilience, Unsupported, VolumeFull, VolumeLost
from seatrial.faults.site import Site
from seatrial.kube.streams import ExecResult
from seatrial.model import kinds
from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.limits import ProviderLimit
from seatrial.provision.providers.records import ClusterRecord
from tests.support.needs import eventually
from tests.support.stage import Played, Stage


@pytest.fixture
def stage(kube, namespace, tmp_path):
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        yield made


def resize(stage, *kibibytes, expandable=True):
    """`df` gives these sizes, before and after."""
    answers = iter(kibibytes)
    storage_class = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": stage.namespace}}
    stage.kube.apply(storage_class | {"provisioner": "example.com/disk", "allowVolumeExpansion": expandable})
    stage.claim("data")
    stage.cluster.patch(kinds.CLAIM, "data", {"spec": {"storageClassName": stage.namespace}})
    stage.set_status(kinds.CLAIM, "data", capacity={"storage": "1500M"})
    stage.member("db-0", claim="data")
    stage.cluster.exec = lambda *_, **__: ExecResult(0, f"Filesystem\n/dev/loop3 {next(answers)} 4 5 1% /data\n", "")
    stage.profile.request_resize = lambda _, size: stage.set_status(kinds.CLAIM, "data", capacity={"storage": size})
    Resilience().test_volume_resize(stage.database)


def test_both_grow(stage):
    resize(stage, 1400 << 10, 3000 << 10)
    assert stage.lines[:2] == [
        "passed: 1 claims have grown to 3Gi",
        "passed: 1 file systems have grown, to 3000 MiB or more",
    ]
    assert stage.lines[2].startswith("passed: writes paused for")


def test_a_resize_that_stops_the_writes_fails(stage, monkeypatch):
    monkeypatch.setattr(Played, "pause", 100)
    with pytest.raises(BrokenPromise, match=r"paused for 10\d\.\d s during the resize"):
        resize(stage, 1400 << 10, 3000 << 10)


def test_a_claim_that_grows_on_paper_alone_fails(stage):
    with pytest.raises(BrokenPromise, match="/data of db-0 has 1400 MiB"):
        resize(stage, 1400 << 10, 1400 << 10)


def test_an_image_without_df_is_not_checked(stage):
    resize(stage, "", "")
    assert stage.said("not checked: the size of the file systems of db-0")


def test_a_class_that_cannot_expand_skips(stage):
    with pytest.raises(Unsupported, match="does not allow volume expansion"):
        resize(stage, expandable=False)


@pytest.mark.parametrize("fault", [VolumeFull, functools.partial(VolumeLost, keep_claims=True)])
@pytest.mark.parametrize(("provider", "is_its_limit"), [("gke", True), ("kind", False)])
def test_a_volume_of_another_class_is_a_providers_limit_except_on_kind(stage, fault, provider, is_its_limit):
    stage.claim("data")
    stage.cluster.patch(kinds.CLAIM, "data", {"spec": {"volumeName": "theirs"}})
    stage.member("db-0", claim="data")
    access = replace(stage.scope.access, provider=provider_for(ClusterRecord("it", provider, {}), Steps()))
    eventually(lambda: stage.waiter.look("the pod", lambda view: view.get(kinds.POD, "db-0")))
    with pytest.raises(Unsupported) as raised:
        fault(Member("db-0", "", "", {})).aim(Site(access=access, namespace=stage.namespace))
    assert isinstance(raised.value, ProviderLimit) == is_its_limit
