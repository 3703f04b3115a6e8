"""A fault that a user wrote gets the journal and the checks of the shipped ones."""

import contextlib
from dataclasses import dataclass
from unittest.mock import Mock

import pytest

from seatrial import Fault, Inconclusive, InfrastructureError, Kill, Member, Unsupported, WaitTimeout
from seatrial.faults.journal import Journal
from seatrial.faults.targets import nodes_of
from seatrial.handles.cluster import cluster_in
from seatrial.model.errors import UsageError
from tests.support.objects import pod
from tests.support.stage import Stage


@dataclass
class Marked(Fault):
    member: Member
    mark: str = "marked"

    def inject(self, cluster):
        cluster.patch("Pod", self.member.name, {"metadata": {"labels": {self.mark: "yes"}}})

    def in_effect(self, cluster):
        return self.mark in cluster.get("Pod", self.member.name)["metadata"]["labels"]

    def undo(self, cluster):
        cluster.patch("Pod", self.member.name, {"metadata": {"labels": {self.mark: None}}})


@dataclass
class Locked(Marked):
    password: str = ""
    statement: str = ""

    def undo(self, cluster):
        assert (self.password, self.statement) == ("first-s3cr3t", "SET PASSWORD = 'other-s3cr3t'")
        super().undo(cluster)


class Harmless(Marked):
    def inject(self, cluster):
        pass


class Permanent(Marked):
    def undo(self, cluster):
        pass


@pytest.fixture
def stage(kube, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr("seatrial.faults.journal.check_healthy", lambda *_: None)  # its canaries need nodes
    monkeypatch.setattr("seatrial.faults.own._EFFECT_SECONDS", 0)
    with contextlib.closing(Stage(kube, namespace, tmp_path / "recording")) as made:
        made.scope.faults.journal = made.journal = Journal(tmp_path / "journal", cluster_in)
        made.scope.installation.recover = Mock()
        made.member("db-0")
        made.member("db-1")
        made.profile.primary = lambda _: "db-0"
        made.database()
        yield made


def labels(stage):
    return {m.name: set(m.pod["metadata"]["labels"]) - {"app"} for m in stage.db.members()}


def test_several_hold_at_once_on_the_targets_of_that_moment(stage):
    faults = Marked(stage.db.primary, "a"), Marked(stage.db.replica, "b")
    stage.profile.primary = lambda _: "db-1"
    with stage.cluster.inject(*faults):
        assert labels(stage) == {"db-0": {"b"}, "db-1": {"a"}}
        assert len(stage.journal.entries()) == 2
    assert (labels(stage), stage.journal.entries()) == ({"db-0": set(), "db-1": set()}, [])
    stage.scope.installation.recover.assert_called_once()


def test_the_journal_alone_is_enough_to_undo_it(stage):
    block = stage.cluster.inject(Marked(stage.db.primary))
    block.__enter__()
    [entry] = stage.journal.entries()
    assert "containers" not in entry.read_text()
    Journal(entry.parent, cluster_in).heal(stage.scope.access)
    assert (labels(stage)["db-0"], stage.journal.entries()) == (set(), [])


def test_its_passwords_are_not_on_disk_and_another_process_still_gets_them(stage, tmp_path):
    block = stage.cluster.inject(Locked(stage.db.primary, "marked", "first-s3cr3t", "SET PASSWORD = 'other-s3cr3t'"))
    block.__enter__()
    stage.scope.access.recorder.files.flush()
    assert not [file for file in tmp_path.rglob("*.*") if "s3cr3t" in file.read_text()]
    Journal(tmp_path / "journal", cluster_in).heal(stage.scope.access)
    assert (labels(stage)["db-0"], stage.journal.entries()) == (set(), [])


def test_one_without_effect_is_inconclusive(stage):
    with pytest.raises(Inconclusive, match="to take effect"), stage.cluster.inject(Harmless(stage.db.primary)):
        pytest.fail("the block must not run")


def test_what_was_broken_before_is_left_so(stage):
    fault = Marked(stage.db.primary())
    fault.inject(stage.cluster)
    with pytest.raises(Inconclusive, match="before the fault"), stage.cluster.inject(fault):
        pass
    assert (labels(stage)["db-0"], stage.journal.entries()) == ({"marked"}, [])


def test_a_replica_that_is_away_is_waited_for_and_one_that_cannot_exist_is_a_skip(stage, monkeypatch):
    monkeypatch.setattr(stage.waiter, "scale", 0.001)
    stage.member("db-1", is_ready=False)
    with pytest.raises(WaitTimeout, match="to have a ready replica"):
        stage.db.replica()
    stage.profile.stores_data = lambda member: member.name == "db-0"
    with pytest.raises(Unsupported, match="has no replica"):
        stage.db.replica()


def test_a_node_target_may_be_a_list_of_anything(stage):
    stage.cluster.apply(pod("placed", nodeName="one"))
    placed = Member("placed", "", "", {})
    assert nodes_of([placed, lambda: placed, "two"], stage.scope) == ["one", "two"]
    with pytest.raises(UsageError, match="A fault's target is"):
        nodes_of(stage.db, stage.scope)


def test_one_that_ends_early_is_inconclusive(stage):
    fault = Marked(stage.db.primary())
    with pytest.raises(Inconclusive, match=r"for in_effect\(\) is false"), stage.cluster.inject(fault):
        fault.undo(stage.cluster)


def test_one_that_stays_is_an_error_and_stays_in_the_journal(stage):
    with pytest.raises(InfrastructureError, match="to be undone"), stage.cluster.inject(Permanent(stage.db.primary)):
        pass
    assert stage.journal.entries()


def test_mistakes_are_named_before_anything_is_broken(stage):
    class Local(Marked):
        pass

    elsewhere = Member("db-0", "", "", {"metadata": {"namespace": "other"}})
    for faults, said in [
        ((), "one or more faults"),
        ((Kill,), "one or more faults"),
        ((Kill("db-0"),), "A fault's target is a Member"),
        ((Kill(elsewhere),), "is in another namespace"),
        ((Fault(),), "needs a method inject"),
        ((Local(stage.db.primary),), "outside any function"),
        ((Marked(stage.db.primary), Marked(object())), "must be JSON or targets"),
    ]:
        with pytest.raises(UsageError, match=said), stage.cluster.inject(*faults):
            pass
    assert (labels(stage)["db-0"], stage.journal.entries()) == (set(), [])
