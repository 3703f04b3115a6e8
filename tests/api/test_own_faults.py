"""A fault that a user wrote gets the journal and the checks of the shipped ones."""

import contextlib
from dataclasses import dataclass
from unittest.mock import Mock

import pytest

from seatrial import Fault, Inconclusive, InfrastructureError, Kill, Member
from seatrial.faults import action
from seatrial.model.errors import UsageError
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


class Harmless(Marked):
    def inject(self, cluster):
        pass


class Permanent(Marked):
    def undo(self, cluster):
        pass


@pytest.fixture
def stage(kube, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(action, "check_healthy", lambda *_: None)  # its canaries need nodes
    monkeypatch.setattr("seatrial.api.faults.base._EFFECT_SECONDS", 0)
    with contextlib.closing(Stage(kube, namespace, tmp_path / "recording")) as made:
        made.scope.faults.journal = made.journal = action.Journal(tmp_path / "journal")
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
    action.Journal(entry.parent).heal(stage.scope.access)
    assert (labels(stage)["db-0"], stage.journal.entries()) == (set(), [])


def test_one_without_effect_is_inconclusive(stage):
    with pytest.raises(Inconclusive, match="to take effect"), stage.cluster.inject(Harmless(stage.db.primary)):
        pytest.fail("the block must not run")


def test_one_that_ends_early_is_inconclusive(stage):
    fault = Marked(stage.db.primary())
    with pytest.raises(Inconclusive, match="did not hold"), stage.cluster.inject(fault):
        fault.undo(stage.cluster)


def test_one_that_stays_is_an_error_and_stays_in_the_journal(stage):
    with pytest.raises(InfrastructureError, match="to be undone"), stage.cluster.inject(Permanent(stage.db.primary)):
        pass
    assert stage.journal.entries()


def test_mistakes_are_named_before_anything_is_broken(stage):
    class Local(Marked):
        pass

    for faults, said in [
        ((), "one or more faults"),
        ((Kill,), "one or more faults"),
        ((Kill("db-0"),), "A fault's target is a Member"),
        ((Fault(),), "needs a method inject"),
        ((Local(stage.db.primary),), "outside any function"),
        ((Marked(stage.db.primary), Marked(object())), "must be JSON or targets"),
    ]:
        with pytest.raises(UsageError, match=said), stage.cluster.inject(*faults):
            pass
    assert (labels(stage)["db-0"], stage.journal.entries()) == (set(), [])
