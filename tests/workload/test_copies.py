"""A restored database against the history of its source."""

import math

import pytest

from seatrial.workload.checks.copies import check_copy
from seatrial.workload.history import Read
from seatrial.workload.ids import Ids
from tests.support.histories import Simulation

pytestmark = pytest.mark.parametrize("seed", range(10))


class Restore:
    """A source that went on after `moment`, and the rows that it had then."""

    def __init__(self, seed):
        self.source = Simulation(seed).run()
        self.rows, self.moment = set(self.source.rows), self.source.now + 0.001
        self.early = list(self.source.by_outcome["A"])
        self.source.work()
        self.source.entries.append(["E", self.source.now])

    def said(self, status, rows, *, until=math.inf, altered=(), since=None, **promises):
        copy = Read("", 0, 0, "", True, Ids.of(rows), None if altered is None else Ids.of(altered))
        checks = check_copy(self.source.case(**promises), "Db/copy", copy, since or self.moment, until)
        return " | ".join(check.text for check in checks if check.status == status)


def test_a_sound_copy_passes_with_or_without_later_writes(seed):
    restore = Restore(seed)
    for rows, until in ((restore.rows, restore.moment), (restore.source.rows, math.inf)):
        assert restore.said("failed", rows, until=until) + restore.said("not checked", rows, until=until) == (
            "updates, deletes and the schema in Db/copy: its source had none"
        )
        assert f"holds all {len(restore.early)} writes" in restore.said("passed", rows, until=until)


def test_the_very_last_write_before_the_backup_is_missed(seed):
    restore = Restore(seed)
    assert f"lacks 1 of the {len(restore.early)} writes" in restore.said("failed", restore.rows - {restore.early[-1]})


def test_the_very_first_write_after_the_time_is_found(seed):
    restore = Restore(seed)
    rows = restore.rows | {restore.source.by_outcome["A"][len(restore.early) + 1]}
    assert "holds 1 of the" in restore.said("failed", rows, until=restore.moment)


def test_a_copy_of_no_single_moment_is_found(seed):
    restore = Restore(seed)
    rows = restore.rows | {restore.source.by_outcome["A"][-1]}
    assert restore.said("failed", rows) == "Db/copy shows no single moment of Db/db"
    assert restore.said("failed", rows, consistent_backups=False) == ""


def test_rows_that_were_never_written(seed):
    restore = Restore(seed)
    assert "1 row that nobody wrote" in restore.said("failed", restore.rows | {999_999})
    assert "a payload that was never written" in restore.said("failed", restore.rows, altered=restore.early[:1])
    rejected = restore.rows | set(restore.source.by_outcome["R"][:1])
    assert "that its source rejected" in restore.said("failed", rejected)
    assert "that its source rejected" in restore.said("allowed", rejected, clean_rejections=False)


def test_what_the_source_lost_is_not_blamed_on_the_copy(seed):
    restore = Restore(seed)
    restore.source.read(letter="V", without=restore.early[:1])
    assert restore.said("failed", restore.rows - {restore.early[0]}) == ""


def test_what_cannot_be_told_is_said(seed):
    restore = Restore(seed)
    assert "read_payloads" in restore.said("not checked", restore.rows, altered=None)
    assert "stops in time" in restore.said("not checked", restore.rows, until=restore.source.now + 1)
    assert "there are no writes" in restore.said("not checked", set(), since=1)
