"""The shipped scenarios, with an API outage that stops nothing. proofs/test_cluster.py runs two of them."""

import pytest

from seatrial import Lifecycle, Sample
from seatrial.faults.control_plane import ApiRestart


@pytest.fixture(autouse=True)
def api_server_goes_on(monkeypatch):
    monkeypatch.setattr(ApiRestart, "_breaking", lambda _: "true")


class TestHarmless(Lifecycle):
    profile = Sample(replicas=1)
