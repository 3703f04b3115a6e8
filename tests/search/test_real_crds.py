"""The schema walk and the dry run, on a real API server with the operators' own CRDs."""

import contextlib

import pytest

from seatrial import CloudNativePG, Kind, KubeBlocks, Sample, TiDB
from seatrial.host.documents import parse_objects, read_text
from seatrial.model import kinds
from seatrial.model.errors import Unsupported
from seatrial.profile.profile import custom_resource, example_spec
from seatrial.provision.install.plan import manifest_objects
from seatrial.search.changes.catalogue import REFUSED, Catalogue
from seatrial.search.changes.dry_run import installed_spec, patch_to, refusal_of
from seatrial.search.changes.shapes import shape_of
from seatrial.search.changes.values import changed
from tests.support.needs import ROOT, eventually

CRDS = ROOT.parent / "shared/crds"
FILES = {
    CloudNativePG: "postgresql.cnpg.io_clusters.yaml",
    KubeBlocks: "apps.kubeblocks.io_clusters.yaml",
    TiDB: "pingcap.com_tidbclusters.yaml",
}
EXPECTED = {
    Sample: {"spec.podLabels", "spec.tolerations", "spec.env", "spec.resources", "spec.enableServiceLinks"},
    CloudNativePG: {
        *("spec.inheritedMetadata.labels", "spec.affinity.tolerations", "spec.affinity.nodeAffinity"),
        *("spec.probes.liveness", "spec.enablePDB", "spec.logLevel", "spec.superuserSecret", "spec.resources"),
    },
    KubeBlocks: {"spec.componentSpecs[0].labels", "spec.componentSpecs[0].env", "spec.schedulingPolicy.tolerations"},
    TiDB: {"spec.pd.annotations", "spec.tikv.requests", "spec.tidb.affinity.podAntiAffinity", "spec.pd.env"},
}


@contextlib.contextmanager
def created(kube, namespace, profile):
    if isinstance(profile, Sample):
        crd = next(iter(manifest_objects(profile.install()[0])))
    elif (file := CRDS / FILES[type(profile)]).exists():
        [crd] = parse_objects(read_text(file), file)
    else:
        pytest.skip("the operators' CRDs are not in ../shared/crds")
    kube.apply(crd)
    try:
        eventually(lambda: profile.kind in kube.served_kinds())
        yield kube.apply(custom_resource(profile, example_spec(profile)), namespace)
    finally:
        kube.delete(Kind.of(crd), "", crd["metadata"]["name"])
        eventually(lambda: not kube.get(Kind.of(crd), "", crd["metadata"]["name"]))


@pytest.mark.parametrize("operator", EXPECTED)
def test_changes_are_generated_that_the_schema_accepts(operator, kube, namespace):
    with created(kube, namespace, profile := operator()) as resource:
        catalogue = Catalogue.of(installed_spec(kube, resource), profile)
        wanted = [change for change in catalogue.changes if change.field.name in EXPECTED[operator]]
        assert {change.field.name for change in wanted} == EXPECTED[operator]
        assert [refusal_of(kube, resource, patch_to(resource, [change])) for change in wanted] == [""] * len(wanted)
        assert kube.get(profile.kind, namespace, "example") == resource
        names = {field.name for field in catalogue.fields}
        assert names == {change.field.name for change in catalogue.changes} | catalogue.left_out.keys()


def test_a_dry_run_sorts_out_what_is_refused(kube, namespace):
    offered = {"spec.storage": ["1Mi"], "spec.terminationGracePeriodSeconds": [1, 20], "spec.podLabels": [["a"]]}
    with created(kube, namespace, profile := Sample(field_values=offered)) as resource:
        catalogue = Catalogue.of(installed_spec(kube, resource), profile)
        left = catalogue.without_the_refused(lambda batch: refusal_of(kube, resource, patch_to(resource, batch)))
    assert [name for name, reason in left.left_out.items() if reason == REFUSED] == ["spec.podLabels", "spec.storage"]
    assert [change.value for change in left.changes if change.field.name in offered] == [20]


def test_the_shapes_make_a_valid_pod(kube, namespace):
    """A CRD checks far less of them than Kubernetes does when the operator hands them on."""
    profile = TiDB()
    with created(kube, namespace, profile) as resource:
        changes = Catalogue.of(installed_spec(kube, resource), profile).changes
    pd = changed(resource, (c for c in changes if c.field.is_under("spec.pd") and shape_of(c.field)))["spec"]["pd"]
    container = {"name": "a", "image": "a", "env": pd["env"]}
    spec = {key: pd[key] for key in ("affinity", "tolerations", "nodeSelector")} | {"containers": [container]}
    metadata = {"name": "a", "labels": pd["labels"], "annotations": pd["annotations"]}
    template = {"metadata": metadata, "spec": spec}
    made = kube.apply(
        {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "a"}, "template": template}, namespace
    )
    assert made["template"]["spec"]["affinity"].keys() == {"nodeAffinity", "podAffinity", "podAntiAffinity"}


def test_a_kind_without_a_crd_is_skipped(kube):
    with pytest.raises(Unsupported, match="no CRD describes the spec of a StatefulSet"):
        installed_spec(kube, {"apiVersion": kinds.STATEFUL_SET.api_version, "kind": "StatefulSet"})
