"""The work grows with the input, and no faster. It is counted in calls, which no other load on the machine changes."""

import cProfile

import pytest

from seatrial.diagnose.rules import services, wiring
from seatrial.explain.explanation import explain_paths
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from tests.support import crowds
from tests.support.crowds import CROWDS, write_crowd


@pytest.fixture(autouse=True)
def every_namespace_is_large(monkeypatch):
    monkeypatch.setattr(services, "_ALL_COMPARED", 0)


@pytest.mark.parametrize("name", CROWDS)
def test_three_times_the_members_take_three_times_the_calls(name, tmp_path):
    calls = []
    for size in (1, 40, 120):  # the first pays for imports
        profile = cProfile.Profile()
        result = profile.runcall(explain_paths, [str(write_crowd(tmp_path, name, size))])
        calls.append(sum(entry.callcount for entry in profile.getstats()))  # pstats drops functions of one name
    assert (CROWDS[name][1] in {finding.cause for finding in result.findings}, result.warnings) == (True, [])
    assert calls[2] <= 3.3 * calls[1]


def test_each_service_of_a_crowd_is_compared_with_its_own_pod(tmp_path):
    snapshot = explain_paths([str(write_crowd(tmp_path, "Services that select nothing", 30))]).snapshot
    for service in snapshot.all("Service")[1::2]:
        app = service["spec"]["selector"]["role"]
        assert f"Pod/{app}-0 has no label role" in services.trouble_of(snapshot, service).summary


def test_an_address_is_found_behind_the_scheme_that_grpc_gives_it():
    server = crowds.service("db", {"app": "db"})
    server["spec"]["clusterIP"] = "10.0.0.7"
    said = [LogLine(None, "last error: ipv4:10.0.0.7:5433: Connection refused")]
    objects = [server, crowds.pod("app", env="db:5433")]
    snapshot = Snapshot(now=2e9, objects=objects, logs={LogSource("shop", "app-0", "db"): said})
    assert [finding.cause for finding in wiring.addresses_in_environment(snapshot)] == ["service.port"]
