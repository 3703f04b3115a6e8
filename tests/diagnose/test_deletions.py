"""Pods that have been told to stop."""

from dataclasses import replace

import pytest

from seatrial.diagnose.diagnosis import diagnose
from tests.support.operated import Operated, ago


@pytest.mark.parametrize(
    ("asked", "grace", "is_exact", "causes"),
    [
        (30, 1800, True, []),
        (300, 1800, True, ["deletion.slow-stop"]),
        (1800, 1800, True, []),  # also what a description shows, whenever it was asked for
        (1900, 1800, True, ["deletion.pod"]),
        (0, 1800, False, ["deletion.slow-stop"]),
        (0, 30, False, []),
    ],
)
def test_a_pod_that_takes_long_to_stop(asked, grace, is_exact, causes):
    world = Operated({"phase": "Running"})
    world.pods[0]["metadata"] |= {"deletionTimestamp": ago(asked - grace), "deletionGracePeriodSeconds": grace}
    findings = diagnose(replace(world.snapshot(), now_is_exact=is_exact))
    assert [(finding.cause, finding.grace) for finding in findings] == [(cause, None) for cause in causes]
