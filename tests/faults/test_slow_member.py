"""The limits of a slow member, on files that stand in for its control groups."""

import errno
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from seatrial import InfrastructureError, SlowMember
from seatrial.faults.agents import throttle
from seatrial.faults.journal import Journal
from seatrial.kube.streams import ExecResult

PLAN = {"what": "processor", "pods": {"db-0": "uid-1"}}
POD = {"metadata": {"namespace": "own", "name": "db-0", "uid": "uid-1"}, "spec": {"nodeName": "worker"}}


@pytest.fixture
def limit(tmp_path, monkeypatch):
    monkeypatch.setattr(throttle, "NODE", tmp_path)
    monkeypatch.setattr(throttle, "SAVED", tmp_path / "saved.json")
    file = tmp_path / "sys/fs/cgroup/poduid_1/cpu.max"
    file.parent.mkdir(parents=True)
    file.write_text("max 100000\n")
    assert throttle.slow(PLAN) == ""
    return file


def test_the_limit_goes_back(limit):
    assert (throttle.mend(PLAN), limit.read_text()) == ("", "max 100000\n")
    assert throttle.check(PLAN) == "cpu.max has lost its limit"


def test_a_limit_that_stays_is_reported(limit, monkeypatch):
    monkeypatch.setattr(Path, "write_text", Mock(side_effect=OSError(errno.EINVAL, "Invalid argument")))
    assert throttle.mend(PLAN) == "cpu.max still has its limit"


def test_a_group_that_has_gone_needs_no_mending(limit):
    shutil.rmtree(limit.parent)
    assert (throttle.check(PLAN), throttle.mend(PLAN)) == ("", "")


def test_an_outer_faults_limit_may_stay(limit):
    assert (throttle.slow(PLAN), throttle.mend(PLAN), limit.read_text()) == ("", "", "10000 500000")


def test_one_disks_limit_is_not_taken_for_anothers(limit):
    limit.write_text("7:1 rbps=max wiops=max\n7:2 rbps=max wiops=10\n")
    assert [throttle.holds(limit, f"{disk} wiops=10") for disk in ("7:1", "7:2")] == [False, True]


def test_an_undo_that_fails_is_an_error_even_from_the_journal(tmp_path, monkeypatch):
    execute = Mock(return_value=ExecResult(1, "", "cpu.max still has its limit\n"))
    monkeypatch.setattr("seatrial.faults.by_agents.execute", execute)
    journal, access = Journal(tmp_path, None), Mock(**{"kube.list.return_value": [POD]})
    journal.add(SlowMember(None)._aim_at("Slow down", [POD]))
    with pytest.raises(InfrastructureError, match="still has its limit"):
        journal.read(*journal.entries()).undo(access)
    assert execute.call_args.args[3][-1] == "mend"
    access.kube.delete.assert_called_once()


def test_a_member_that_was_replaced_is_not_checked(monkeypatch):
    monkeypatch.setattr("seatrial.faults.by_agents.execute", Mock(return_value=ExecResult(0, "", "")))
    monkeypatch.setattr(SlowMember, "_start_agents", Mock())
    fault, access = SlowMember(None)._aim_at("Slow down", [POD]), Mock(**{"kube.get.return_value": None})
    fault.inject(access)
    assert fault.in_effect(access)
    assert "Pod/db-0 ended during it" in str(access.steps.mock_calls)
