"""What each profile asks of its operator, against the operator's own CRDs on a real API server."""

import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from seatrial import CloudNativePG, Kind, KubeBlocks, Promises, SecretKey, TiDB
from seatrial.host.documents import parse_objects, read_text
from seatrial.kube.client import Kube
from seatrial.model.errors import ApiError
from seatrial.model.merging import merged
from seatrial.profile.profile import example_spec
from tests.support.needs import ROOT, eventually

CRDS = ROOT.parent / "shared/crds"
PROFILES = {
    "tidb": TiDB(),
    "pd-behind-its-scheduler": TiDB(pd_only=True, scheduler=True),
    "kubeblocks": KubeBlocks(),
    "kubeblocks-with-a-service": KubeBlocks(service="client"),
    "cnpg": CloudNativePG(),
    "cnpg-alone": CloudNativePG(replicas=1),
    "cnpg-asynchronous": CloudNativePG(promises=Promises(durable=False)),
}

pytestmark = pytest.mark.skipif(not CRDS.is_dir(), reason="the operators' CRDs are not in ../shared/crds")


@pytest.fixture(scope="module", autouse=True)
def definitions(api):
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        made = [kube.apply(obj) for file in CRDS.glob("*.yaml") for obj in parse_objects(read_text(file), file)]
        wanted = {(crd["spec"]["group"], crd["spec"]["names"]["kind"]) for crd in made}
        eventually(lambda: wanted <= {(kind.group, kind.name) for kind in kube.served_kinds()})
        yield
        for crd in made:
            kube.delete(Kind.of(crd), "", crd["metadata"]["name"])
        # Discovery lags behind, and the next tests on this server would meet kinds that cannot be listed.
        eventually(lambda: not wanted & {(kind.group, kind.name) for kind in kube.served_kinds()})


def accepted(kube, namespace, obj):
    """Strict, so that a misspelt field is refused and not dropped."""
    params = {"dryRun": "All", "fieldValidation": "Strict"}
    return json.loads(kube.request("POST", kube.path(Kind.of(obj), namespace), obj, params=params))


@pytest.mark.parametrize("name", PROFILES)
def test_the_resource_is_valid(kube, namespace, name):
    resource = PROFILES[name].resource(example_spec(PROFILES[name]))
    assert accepted(kube, namespace, resource)["spec"].keys() >= resource["spec"].keys()
    resource["spec"]["replicaz"] = 3
    with pytest.raises(ApiError, match="unknown field"):
        accepted(kube, namespace, resource)


def test_kubeblocks_upgrade_requests_are_valid(kube, namespace):
    profile, made = KubeBlocks(), []
    old = example_spec(profile)
    new = replace(old, version=profile.versions[1])
    cluster = SimpleNamespace(apply=lambda obj: made.append(accepted(kube, namespace, obj)["spec"]))
    database = SimpleNamespace(name=old.name, spec=new, cluster=cluster, wait=lambda *_, **__: None)
    profile.change(database, old, new)
    profile.force(database)
    assert [(spec["force"], spec["upgrade"]["components"][0]["serviceVersion"]) for spec in made] == [
        (False, new.version),
        (True, new.version),
    ]


@pytest.mark.parametrize(("name", "at_least"), [("tidb", 7), ("kubeblocks", 10), ("cnpg", 13)])
def test_what_the_capabilities_ask_for_is_valid(kube, namespace, name, at_least):
    profile, made = PROFILES[name], []
    resource, member = profile.resource(example_spec(profile)), SimpleNamespace(name="example-1")

    def apply(obj):
        made.append(accepted(kube, namespace, obj))

    def patch(patch):
        apply(merged(resource, patch))

    def patch_object(kind, _, change, **__):
        if kind == profile.kind:
            patch(change)

    cluster = SimpleNamespace(apply=apply, patch=patch_object)
    database = SimpleNamespace(name="example", cluster=cluster, patch=patch, primary=lambda: member)
    database.annotate = lambda key, value: patch({"metadata": {"annotations": {key: value}}})
    for setting in filter(None, (profile.setting_to_reload, profile.setting_to_restart, profile.setting_to_break)):
        profile.apply_setting(database, *setting)
        profile.apply_setting(database, setting[0], None)
    profile.request_switchover(database, member)
    profile.request_pause(database)
    profile.request_resume(database)
    database.spec = example_spec(profile)
    profile.request_resize(database, "2Gi")
    if name == "cnpg":
        key, backup = SecretKey("s3", "key"), {"kind": "Backup", "metadata": {"name": "b"}, "status": {"backupId": "1"}}
        bucket = SimpleNamespace(name="b", folder="f", endpoint="http://s3:8333", key_id=key, secret_key=key)
        patch(profile.with_backups(bucket))
        profile.restore_backup(backup, bucket, patch)
        profile.restore_to_time(backup, bucket, patch, "2026-01-31T12:00:00Z")
        profile.request_new_certificate(database)
    assert len(made) >= at_least
