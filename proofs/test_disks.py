"""The storage class behaves as a disk does, and each scenario on it catches its flaw."""

import re

import pytest

from proofs.runs import PytestRun

CAUGHT_BY = [
    ("no-fsync", "test_all_workers_reboot", r"^Postgres/db lost \d+ of \d+ acknowledged writes"),
    ("grows-the-primary-alone", "test_volume_resize", r"to have claims of 2Gi[\s\S]*still smaller: data-db-\d, data-"),
    ("clones-once", "test_volume_lost[deleted]", r"to be ready[\s\S]*invalid data directory"),
    ("fences-for-good", "test_disk_full", r"to be ready[\s\S]*2 of 3 members ready"),
]


def test_claims_in_bare_pods(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/disks.py").finished()
    assert set(run.statuses().values()) == {"passed"}
    assert re.search(r"passed +the power cut dropped what was not synced on 1 volume", run.output)
    assert re.search(r"not checked +unsynced data on plain: ", run.output)


def test_five_power_cuts_tell_fsync_off_from_on(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/unsynced.py").finished()
    assert list(run.statuses().values()) == ["passed"] * 5


def test_the_sample_passes_and_its_full_disk_is_diagnosed(kept, tmp_path):
    run = PytestRun(tmp_path, "suites/test_sample.py", "-k", "volume or disk").finished()
    assert list(run.statuses().values()) == ["passed"] * 4
    assert re.search(r"passed +the diagnosis was storage\.full: Pod/db-\d has run out of space", run.output)
    assert re.search(r"passed +3 file systems have grown", run.output)


@pytest.mark.brief
@pytest.mark.parametrize(("flaw", "scenario", "reason"), CAUGHT_BY, ids=[row[0] for row in CAUGHT_BY])
def test_the_flaw_is_caught(flaw, scenario, reason, kept, tmp_path):
    # Two of them fail only by waiting, so they wait less.
    options = [f"--seatrial-set=flaw={flaw}", f"--seatrial-timeout-scale={0.5 if flaw == 'no-fsync' else 0.2}"]
    run = PytestRun(tmp_path, f"proofs/variants/careless_suite.py::TestCareless::{scenario}", *options).finished()
    assert run.statuses() == {scenario: "failed"}
    assert re.search(reason, run.message(scenario))
