"""The shipped scenarios, with faults that miss. proofs/test_cluster.py and proofs/test_faults.py run some."""

import pytest

from seatrial import Lifecycle, Sample, ready
from seatrial.faults.shipped.api_outage import ApiRestart
from seatrial.scenarios.mid_upgrade import MidUpgrade


@pytest.fixture(autouse=True)
def api_server_goes_on(monkeypatch):
    monkeypatch.setattr(ApiRestart, "_breaking", lambda _: "true")


class TestHarmless(Lifecycle):
    profile = Sample(replicas=1)


class TestLateKill:
    profile = Sample(replicas=2)

    @pytest.fixture(autouse=True)
    def upgrade_wins_the_race(self, monkeypatch):
        begin = MidUpgrade.begin
        monkeypatch.setattr(MidUpgrade, "begin", lambda upgrade: (begin(upgrade), upgrade._db.wait(ready)))

    test_operator_killed_in_upgrade = Lifecycle.test_operator_killed_in_upgrade
