"""An operator outlives the tests that share it, and so does its log."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.screen import first_screen
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from tests.support.objects import pod

NOW = 1_800_000_000


def with_errors(*ages):
    running = {"name": "db", "ready": True, "state": {"running": {"startedAt": format_time(NOW - 9000)}}}
    operator = pod("operator", nodeName="n") | {"status": {"phase": "Running", "containerStatuses": [running]}}
    operator["metadata"]["namespace"] = "system"
    metadata = {"name": "db", "namespace": "test", "creationTimestamp": format_time(NOW - 400)}
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata}
    logs = {LogSource("system", "operator", "db"): [LogLine(NOW - age, "level=error msg=unwell") for age in ages]}
    return Snapshot(now=NOW, objects=[operator, widget], logs=logs, operator_namespace="system")


@pytest.mark.parametrize(("ages", "causes"), [((900, 800, 700, 300), []), ((390, 250, 120, 5), ["operator.log-error"])])
def test_errors_from_before_the_resource_was_made_are_no_repeats(ages, causes):
    assert [finding.cause for finding in diagnose(with_errors(*ages))] == causes


def test_an_old_log_line_shows_its_age():
    screen = first_screen(with_errors(300, 5), [], "test")
    assert screen.splitlines()[-2:] == [
        "  operator/db (5 min ago): unwell",
        "  operator/db: unwell",
    ]


@pytest.mark.parametrize(("restarts", "shown"), [(0, " 0 restarts "), (1, " 1 restart "), (2, " 2 restarts ")])
def test_restarts_are_counted_in_words_that_agree(restarts, shown):
    snapshot = with_errors()
    snapshot.objects[0]["status"]["containerStatuses"][0]["restartCount"] = restarts
    assert shown in first_screen(snapshot, [], "system")
