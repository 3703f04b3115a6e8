"""A profile's components are counted and scaled. The test plays the operator, on a real API server."""

import contextlib

import pytest

from seatrial import Components, Database, Spec, TiDB, supports
from seatrial.model.errors import UsageError
from seatrial.profile.profile import example_spec
from tests.support.stage import Stage, Widgets


class Proxied(Widgets, Components):
    def components(self):
        return {"proxy": 2}

    def component_of(self, member):
        return member.labels["role"]

    def resource(self, spec):
        made = super().resource(spec)
        return made | {"spec": made["spec"] | {"proxies": spec.components["proxy"]}}


@pytest.fixture
def db(kube, namespace, tmp_path):
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as stage:
        stage.cluster._scope.operator.profile = Proxied()
        yield Database(stage.cluster, wait=False)


def test_a_component_scales_alone(db):
    assert db.profile.member_count(db.spec) == 4
    db.scale(5, component="proxy")
    db.scale(3)
    live = db.cluster.get(db.profile.kind, "db")["spec"]
    assert (live["replicas"], live["proxies"], db.profile.member_count(db.spec)) == (3, 5, 8)


def test_a_patched_size_is_the_one_that_ready_expects(db):
    db.patch({"spec": {"proxies": 7}})
    assert (db.spec.replicas, db.spec.components) == (2, {"proxy": 7})


def test_an_unknown_component_is_refused_with_the_known_ones(db):
    with pytest.raises(UsageError, match=r"'proxies' is not among .* which are: proxy\."):
        db.scale(3, component="proxies")


def test_a_method_of_that_name_is_not_enough():
    class Older(Widgets):
        def components(self):
            return ["pd"]

    assert example_spec(Older()).components == {}
    assert not supports(Older(), "components")


def test_tidb_takes_a_spec_with_or_without_sizes():
    profile = TiDB()
    plain = {"name": "db", "namespace": "n", "replicas": 3, "version": "v1", "images": tuple(profile.images("v1"))}
    for spec, stores in ((Spec(**plain), 3), (Spec(**plain, components={"tikv": 4}), 4)):
        assert profile.resource(spec)["spec"]["tikv"]["replicas"] == stores
        assert profile.member_count(spec) == 5 + stores
        assert hash(spec) == hash(Spec(**plain))
