"""The diagnosis that is printed under a failure."""

import pytest

from seatrial import BrokenPromise, LostWrites
from seatrial.diagnose.screen import first_screen
from seatrial.observe.wait.evidence import Evidence
from seatrial.plugin.outcomes import _screen_under
from tests.support.operated import Operated


@pytest.mark.parametrize(("error", "lead"), [(LostWrites, "At the end of the test:"), (BrokenPromise, "Likely cause:")])
def test_a_late_trouble_is_not_called_the_cause_of_a_loss(error, lead, tmp_path):
    world = Operated({"phase": "Failed", "message": "archiving fails"})
    snapshot, findings = world.snapshot(), world.findings()
    evidence = Evidence(snapshot, findings, first_screen(snapshot, findings, "shop"), tmp_path, "shop")
    assert _screen_under(error("it failed"), evidence).startswith(f"{lead} the operator reports trouble")
