"""Each kind of damage turns its test red with the right first line, and its harmless twin stays green."""

import re

import pytest

from proofs.runs import IN_PARALLEL, PytestRun, seatrial

AT_THE_END = "at the end of the test, and no fault explains it"
RED = {
    # Of its 20 s, a connection that was new just before them covers up to one.
    "test_no_new_connection[damaged]": r"Writes to Postgres/db paused for (19|2\d)\.\d s during a time with no fault",
    "test_no_new_connection_at_the_last_line": r"Writes to Postgres/db paused for [12]\d\.\d s during",
    "test_read_only_at_the_end[damaged]": rf"Postgres/db does not serve a new client {AT_THE_END}\n.*read-only",
    "test_constraint_dropped[damaged]": r"Postgres/db has lost part of the schema: unique index on seatrial_\w+\.id\n",
    "test_own_check[damaged]": r"Postgres/db fails the check no_table_is_left\n  left_over is still there",
    "test_rows_doubled": r"Postgres/db has lost part of the schema[\s\S]*also: Postgres/db holds 3 rows more than once",
    "test_deletes_undone": r"Postgres/db lost acknowledged edits: \d+ deletes\n",
    "test_generated_key_reset": r"Postgres/db generated \d+ keys? that it had given out already\n",
    "test_second_database_dropped": r"Postgres/db has lost part of the schema: database database_seatrial",
    "test_lost_in_a_restart[damaged]": r"Postgres/db lost \d{4} of \d+ acknowledged writes\n",
    "test_lost_while_a_replica_restarts": r"Postgres/db lost 20 of \d+ acknowledged writes\n",
    "test_replica_stops[damaged]": rf"Postgres/db is not ready {AT_THE_END}: 2 of 3 members ready",
    "test_replication_ends_with_no_block": r"Postgres/db has members with other rows than its primary after 10 s",
    "test_switchover": r"Postgres/db names db-\d as its primary, but db-\d says that it is: the switchover changed",
    "test_wrong_primary": r"Postgres/db names db-\d as its primary, but db-\d says that it is\n",
    "test_password_rotation": r"Gave up .* to take back a member that restarts after a password rotation\n",
    "test_empty_backup": r"ConfigMap/backup reports success, but has stored nothing and cannot be restored\n",
    "test_wrong_backup": r"the restored Postgres/restored holds \d+ of the \d+ writes begun after",
}
GREEN = [
    *(name.replace("[damaged]", "[sound]") for name in RED if "[damaged]" in name),
    *("test_an_outage_that_the_test_expects", "test_the_account_comes_half_a_minute_after_ready"),
    *("test_a_peer_hears_nothing[power-cut]", "test_a_peer_hears_nothing[freeze]"),
]


@pytest.fixture(scope="module")
def run(kept, tmp_path_factory):
    return PytestRun(tmp_path_factory.mktemp("exam"), "proofs/inner/exam.py", *IN_PARALLEL).finished()


@pytest.mark.parametrize("test", RED)
def test_damage_is_red(run, test):
    assert run.statuses()[test] == "failed"
    assert re.match(RED[test], run.message(test))


def test_all_the_rest_is_green(run):
    rest = {name: status for name, status in run.statuses().items() if name not in RED}
    assert rest == dict.fromkeys(GREEN, "passed")


def test_explain_finds_the_loss_in_the_recording(run):
    [recording] = run.folder.glob("runs/*/TestNotDurable.test_lost_in_a_restart-damaged")
    assert re.match(r"Likely cause: Postgres/db lost \d+ of", seatrial("explain", recording))
