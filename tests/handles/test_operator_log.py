"""Which of the operator's exits an outage of the API server explains."""

from unittest.mock import MagicMock

import pytest

from seatrial import Sample
from seatrial.handles import operator_log
from seatrial.model.objects import format_time


@pytest.mark.parametrize(("back_at", "status"), [(None, "passed"), (1290, "passed"), (1110, "failed")])
def test_an_outage_explains_a_crash_until_a_minute_after_its_end(monkeypatch, back_at, status):
    monkeypatch.setattr(operator_log, "time", clock := MagicMock())
    monkeypatch.setattr(operator_log.OperatorLog, "_note_memory", lambda _: None)
    monkeypatch.setattr(operator_log, "View", MagicMock())
    scope, feed = MagicMock(), MagicMock(lost_at=1100)
    scope.operator.profile, scope.access.waiter.scale, clock.time.return_value = Sample(), 1, 1000
    (log := operator_log.OperatorLog(scope)).interrupted(feed, "connection refused")
    if back_at:
        clock.time.return_value = back_at
        log.synced(feed)
    ended = {"name": "manager", "state": {"terminated": {"exitCode": 1, "finishedAt": format_time(1300)}}}
    pod = {"kind": "Pod", "metadata": {"name": "a", "uid": "1"}, "spec": {"restartPolicy": "Always"}}
    log.changed(pod | {"status": {"containerStatuses": [ended]}}, deleted=False)
    clock.time.return_value = 1400
    assert log.check().status == status
