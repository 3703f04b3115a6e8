"""A profile that does not fit its database, on a real API server. The test plays the operator and the clients."""

import contextlib
import time
from dataclasses import replace

import pytest

from seatrial import Database, SecretKey, WaitTimeout, has_new_primary, ready
from seatrial.handles import profile_rules as misfits
from seatrial.model import kinds
from seatrial.model.errors import UsageError
from seatrial.workload.client_pod import NoAnswer
from tests.support.histories import history_of
from tests.support.stage import Stage

READY = [{"type": "Ready", "status": "True"}]
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "s3cr3t-word"}}


@pytest.fixture
def stage(kube, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(misfits, "GRACE", 0)
    monkeypatch.setattr(misfits, "LOGIN_GRACE", 0)
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        made.member("db-0")
        made.member("db-1")
        made.database()
        yield made


def found(stage, rule):
    stage.db.members()
    stage.waiter.look("the Secrets", lambda view: view.list(kinds.SECRET))
    return list(getattr(stage.db._waits.rules, rule)(stage.waiter.collector.recorder.snapshot()))


def own(stage, *pods):
    uid = stage.cluster.get(stage.profile.kind, "db")["metadata"]["uid"]
    owner = {"apiVersion": "example.com/v1", "kind": "Widget", "name": "db", "uid": uid}
    for name in pods:
        stage.cluster.patch("Pod", name, {"metadata": {"ownerReferences": [owner]}})


def test_labels_that_select_nothing_end_the_wait_once_the_operator_says_ready(stage):
    stage.profile.member_labels = lambda name: {"cluster": name}
    own(stage, "db-0")
    assert found(stage, "no_members") == []
    own(stage, "db-1")
    assert [finding.grace for finding in found(stage, "no_members")] == [None]
    stage.set_status(stage.profile.kind, "db", conditions=READY)
    with pytest.raises(WaitTimeout, match="waiting longer would not help") as caught:
        Database.wait(stage.db, ready)
    assert "no pod has the labels cluster=db" in str(caught.value)
    assert "Likely cause: Widgets.member_labels() selects cluster=db" in str(caught.value)
    assert "Pod/db-0 has app=db" in str(caught.value)


def test_labels_that_select_the_members_are_no_finding(stage):
    own(stage, "db-0", "db-1")
    stage.set_status(stage.profile.kind, "db", conditions=READY)
    assert found(stage, "no_members") == []


@pytest.mark.parametrize(
    ("login", "said"),
    [
        (SecretKey("other", "password"), [("Secret/other, which does not exist", "there are: db")]),
        (SecretKey("db", "pass"), [("Secret/db, which has no key pass", "there are: password")]),
        (SecretKey("db", "password"), []),
    ],
)
def test_a_login_that_is_not_there(stage, login, said):
    stage.cluster.apply(SECRET)
    connection = replace(stage.profile.connection("db"), password=login)
    stage.profile.connection = lambda _: connection
    assert [(f.summary.partition(" from ")[2], *f.evidence) for f in found(stage, "missing_login")] == said


@pytest.mark.parametrize(
    ("error", "worked_before", "stops"),
    [
        ('DatabaseError: password authentication failed for user "app"', False, True),
        ("Access denied for user 'root'@'10.0.0.1'", False, True),
        ("WRONGPASS invalid username-password pair", True, False),
        ("ConnectionRefusedError: [Errno 111] Connection refused", False, False),
    ],
)
def test_only_a_login_that_never_worked_ends_the_wait(stage, error, worked_before, stops):
    def refuse(**_):
        raise NoAnswer(error)

    waits = stage.db._waits
    stage.db._clients.primaries, waits.rules.has_logged_in = refuse, worked_before
    with pytest.raises(WaitTimeout) as caught:
        waits._await_answer(waits._wait(ready, timeout=300 if stops else 3))
    assert ("waiting longer would not help" in str(caught.value)) == stops
    assert ("Widgets.connection() names" in str(caught.value)) == ("111" not in error)


@pytest.mark.parametrize(
    ("writer", "former_is_ready", "is_named"), [("db-1", False, True), ("db-1", True, False), ("db-0", False, False)]
)
def test_a_primary_that_the_profile_cannot_see(stage, writer, former_is_ready, is_named):
    db, now = stage.db, time.time()
    stage.member("db-0", is_ready=former_is_ready)
    stage.profile.primary = lambda _: None
    db._db.former_primary, db._clients.blocks = "db-0", 1
    db._clients.history = history_of(["A", "w1", now, now + 600, writer, 1, ""])
    with stage.waiter.steps.step("Cut the power", "fault"), pytest.raises(WaitTimeout) as caught:
        db.wait(has_new_primary, timeout=300 if is_named else 3)
    assert ("Likely cause: Widgets.primary() returns None, while db-1 takes writes" in str(caught.value)) == is_named
    assert ("waiting longer would not help" in str(caught.value)) == is_named


def test_a_patch_at_creation_is_in_the_first_resource_and_outlives_a_scale(stage):
    db = Database(stage.cluster, "other", wait=False, patch={"spec": {"memory": "1Gi", "replicas": 4}})
    made = stage.cluster.get(db.profile.kind, "other")
    assert (made["metadata"]["generation"], made["spec"]["memory"], db.spec.replicas) == (1, "1Gi", 4)
    db.scale(5)
    assert stage.cluster.get(db.profile.kind, "other")["spec"] == made["spec"] | {"replicas": 5}
    with pytest.raises(UsageError, match="patch is a dict"):
        Database(stage.cluster, "third", patch="spec: {}")


def test_a_member_shows_its_labels_claims_and_termination(stage):
    stage.member("db-2", claim="data-2")
    stage.cluster.patch("Pod", "db-2", {"metadata": {"finalizers": ["example.com/hold"]}})
    stage.cluster.delete("Pod", "db-2")
    shown = [(member.labels, member.claims, member.is_terminating) for member in stage.db.members()]
    assert shown[1:] == [({"app": "db"}, [], False), ({"app": "db"}, ["data-2"], True)]
    stage.remove("Pod", "db-2")
