"""A patch of any field is remembered. The test plays the operator, on a real API server."""

import contextlib
import copy
from dataclasses import replace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import Database, KubeBlocks, OperatorFailure, Verdict, WaitTimeout, ready
from seatrial.handles import pending_patch
from seatrial.model import kinds
from seatrial.model.errors import ApiError
from seatrial.model.merging import carried_over
from tests.support.stage import Stage, Widgets

TEMPLATE = {"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "db", "image": "db"}]}}
SET = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}}
SET["spec"] = {"selector": {"matchLabels": {"app": "db"}}, "template": TEMPLATE}


@pytest.fixture
def stage(kube, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(pending_patch, "ready", lambda _: Verdict(True))
    monkeypatch.setattr(pending_patch, "QUIET_SECONDS", dict.fromkeys(pending_patch.QUIET_SECONDS, 0))
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        made.member("db-0")
        made.database()
        yield made


def await_patch(db, timeout=30):
    db._waits._await_patch(
        db._waits._wait(ready, timeout=timeout - max(pending_patch.QUIET_SECONDS.values()), early_stop=False)
    )


def test_ready_waits_until_the_members_have_the_new_template(stage):
    [made] = stage.cluster.apply(SET)
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": made["metadata"]["uid"]}
    stage.cluster.patch("Pod", "db-0", {"metadata": {"ownerReferences": [owner]}})
    stage.db.patch({"spec": {"maxConnections": 200}})
    stage.cluster.patch(kinds.STATEFUL_SET, "db", {"spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}})
    stage.set_status(kinds.STATEFUL_SET, "db", observedGeneration=2, updateRevision="new", replicas=1)
    with pytest.raises(WaitTimeout, match="StatefulSet/db has changed: db-0 still on its old template"):
        await_patch(stage.db, timeout=0.5)
    stage.cluster.patch("Pod", "db-0", {"metadata": {"labels": {"controller-revision-hash": "new"}}})
    await_patch(stage.db)
    assert stage.lines == ["passed: after the patch of Widget/db, these changed and came to rest: StatefulSet/db"]


@pytest.mark.parametrize(
    ("act", "level"),
    [
        (lambda stage: None, "silent"),
        (
            lambda stage: stage.cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}),
            "reacted",
        ),
        (lambda stage: stage.set_status(stage.profile.kind, "db", observedGeneration=2), "observed"),
    ],
)
def test_an_operator_gets_time_to_begin(stage, act, level):
    pending_patch.QUIET_SECONDS[level] = 1000
    stage.db.patch({"spec": {"maxConnections": 200}})
    act(stage)
    with pytest.raises(WaitTimeout, match="may yet begin"):
        await_patch(stage.db, timeout=0.5)


def test_a_patch_that_changes_no_object_is_not_checked(stage):
    stage.db.patch({"spec": {"maxConnections": 200}})
    await_patch(stage.db)
    await_patch(stage.db)
    assert len(stage.said("not checked: whether the patch of Widget/db took effect")) == 1


def test_an_annotation_a_size_or_the_same_value_needs_no_such_wait(stage):
    stage.db.annotate("a", "b")
    stage.db.scale(3)
    stage.db.patch({"spec": {"replicas": 3}})
    assert stage.db._waits.pending is None


def test_a_refused_size_is_not_waited_for(stage, monkeypatch):
    monkeypatch.setattr(stage.cluster, "patch", Mock(side_effect=ApiError("must be odd", 422)))
    with pytest.raises(OperatorFailure, match="must be odd"):
        stage.db.scale(4)
    assert stage.db.spec.replicas == 2


def test_a_patched_size_is_the_one_that_ready_expects(stage):
    stage.db.patch({"spec": {"maxConnections": 7, "replicas": 5}})
    stage.db.patch({"spec": {"maxConnections": 4}})
    assert stage.db.spec.replicas == 5


def test_a_patched_size_or_version_counts_even_if_the_profile_would_change_more(stage, monkeypatch):
    def resource(spec):
        made = Widgets().resource(spec)
        return made | {"spec": made["spec"] | {"quorum": spec.replicas > 2}}

    monkeypatch.setattr(stage.profile, "resource", resource)
    stage.db.patch({"spec": {"replicas": 3, "image": "example.com/db:1.1"}})
    assert (stage.db.spec.replicas, stage.db.spec.version) == (3, "1.1")


def test_what_a_scale_changed_is_not_credited_to_the_patch(stage):
    stage.db.patch({"spec": {"ignored": True}})
    stage.db.scale(3)
    stage.member("db-1")
    await_patch(stage.db)
    assert stage.said("not checked: whether the patch of Widget/db took effect: objects changed")


def test_a_list_of_words_keeps_what_was_added():
    assert carried_over(["-n", "3"], ["-n", "4"], ["-n", "3", "--tls"]) == ["-n", "4", "--tls"]
    assert carried_over(["-n", "3"], ["-n", "4"], ["--tls", "-n", "3"]) == ["-n", "4"]


def test_a_later_scale_keeps_a_patch_inside_a_list(stage, monkeypatch):
    def resource(spec):
        made = KubeBlocks().resource(replace(spec, version="1.0"))
        return made | {"apiVersion": "example.com/v1", "kind": "Widget"}

    monkeypatch.setattr(stage.profile, "resource", resource)
    db = Database(stage.cluster, "listed", wait=False)
    [component] = resource(db.spec)["spec"]["componentSpecs"]
    component["resources"]["limits"]["memory"] = "2Gi"
    db.patch({"spec": {"componentSpecs": [component, {"name": "proxy"}]}})
    db.scale(3)
    kept = stage.cluster.get(stage.profile.kind, "listed")["spec"]["componentSpecs"]
    assert kept == [component | {"replicas": 3}, {"name": "proxy"}]


KEYS = st.sampled_from(["name", "a", "b"])
VALUES = st.recursive(st.integers(0, 3), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))
OBJECTS = st.dictionaries(KEYS, VALUES)


@given(OBJECTS, OBJECTS, OBJECTS)
def test_carrying_a_change_over_touches_only_what_changed(old, new, live):
    before = copy.deepcopy((old, new, live))
    result = carried_over(old, new, live)
    assert (old, new, live) == before
    for key in ("name", "a", "b"):
        if old.get(key) == new.get(key):
            assert result.get(key) == live.get(key)
        elif not isinstance(new.get(key), dict | list):
            assert result.get(key) == new.get(key)
