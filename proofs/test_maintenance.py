"""The scenarios of the capability classes must be able to fail, and say why at the top."""

import os
import re
import shlex

import pytest

from proofs.runs import PytestRun

ON_THE_SAMPLE = {
    "test_stale_backup": r"the restored Postgres/restored lacks \d+ of the \d+ writes that Postgres/db acknowledged",
    "test_wrong_keys": r"PostgresBackup/backup has failed[\s\S]*the object store refuses its credentials",
    "test_primary_only_setting": r"Gave up .* work_mem to be 7MB on every member.*\n.*db-\d says 4MB\n",
    "test_restarts_all_at_once": r"Expected that .* keep a healthy member .* but no member is ready",
    "test_old_password_works": r"Gave up .* to refuse the old password\n.*it still works on db-0, db-1",
    "test_wrong_successor": r"Gave up .* to hand over to the chosen member\n.*the primary is db-\d; db-\d was chosen",
}
ON_CLOUDNATIVEPG = {
    "test_time_ignored": r"the restored Cluster/restored holds \d+ of the \d+ writes begun after",
    "test_pause_drops_a_volume": r"Cluster/db lost volume claims while it was paused: db-1",
    "test_never_demoted": r"Cluster/db says that it is demoted, and has taken \d+ more writes",
    "test_never_renewed": r"Gave up .* to serve a new certificate\n.*the old one is still on db-1",
    "test_wrong_authority": r"Gave up .* to answer through its Service.*\n.*CERTIFICATE_VERIFY_FAILED",
}


@pytest.mark.parametrize(
    ("suite", "reasons", "options"),
    [("maintenance_suite", ON_THE_SAMPLE, ""), ("cnpg_suite", ON_CLOUDNATIVEPG, os.environ.get("CNPG_OPTIONS", ""))],
    ids=["sample", "cnpg"],
)
def test_each_flaw_is_caught(suite, reasons, options, kept, tmp_path):
    arguments = ["-n3", "--maxschedchunk=1", "--seatrial-timeout-scale=0.4", *shlex.split(options)]
    run = PytestRun(tmp_path, f"proofs/variants/{suite}.py", *arguments).finished()
    assert run.statuses() == dict.fromkeys(reasons, "failed")
    assert {test: run.message(test) for test in reasons if not re.match(reasons[test], run.message(test))} == {}
