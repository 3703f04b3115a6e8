"""`seatrial doctor`."""

import pytest

from seatrial.offline.private_engine import PrivateEngine


@pytest.mark.parametrize(("running", "said"), [(False, "will start"), (True, "runs")])
def test_it_says_where_the_private_engine_is_and_whether_it_runs(seatrial, monkeypatch, running, said):
    address = PrivateEngine().address["DOCKER_HOST"]
    monkeypatch.setenv("DOCKER_HOST", address)
    monkeypatch.setattr(PrivateEngine, "daemon", lambda _: running)
    assert f"private one {said} at DOCKER_HOST={address};" in seatrial("doctor")[1]
