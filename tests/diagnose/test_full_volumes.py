"""A pod that keeps running on a full volume."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from tests.support.objects import pod

NOW = 1_800_000_000
FULL = 'ERROR:  could not extend file "base/5/16385": No space left on device'


@pytest.mark.parametrize(
    ("ago", "volumes", "causes"),
    [(0, ["data"], ["storage.full"]), (600, ["data"], []), (0, [], ["container.log-error"])],
    ids=["now", "long ago", "without a claim"],
)
def test_a_ready_pod_that_logs_no_space(ago, volumes, causes):
    claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in volumes]
    running = {"name": "db", "ready": True, "state": {"running": {"startedAt": format_time(NOW - 900)}}}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [running]}
    member = pod("db-0", nodeName="n", volumes=claims) | {"status": status}
    logs = {LogSource("", "db-0", "db"): [LogLine(NOW - ago - second, FULL) for second in range(8, 0, -1)]}
    findings = diagnose(Snapshot(now=NOW, objects=[member], logs=logs))
    assert [(f.cause, f.grace) for f in findings] == [(cause, None) for cause in causes]
