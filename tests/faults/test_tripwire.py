"""Which of the operator's writes the webhook holds back."""

import json

import pytest

from seatrial.faults.agents.tripwire import Judge


@pytest.fixture
def holds_back(tmp_path):
    for namespace, stop_at in (("one", "create:secrets/a"), ("two", "create:secrets/b")):
        (tmp_path / f"{namespace}.order").write_text(json.dumps({"stop_at": stop_at, "crash": "shared"}))
    judge = Judge(tmp_path)

    def ask(namespace, name, pod="old"):
        user = {"extra": {"authentication.kubernetes.io/pod-uid": [pod]}}
        request = {"operation": "CREATE", "resource": {"resource": "secrets"}, "userInfo": user, "object": {}}
        return judge.holds_back(request | {"namespace": namespace, "name": name})

    return ask


def test_each_namespace_runs_up_to_its_own_write(holds_back):
    assert [holds_back("one", name) for name in "xay"] == [False, True, True]
    assert [holds_back("two", name) for name in "aby"] == [False, True, True]


def test_a_stopped_pod_writes_nowhere_else(holds_back):
    assert not holds_back("elsewhere", "a")
    assert holds_back("one", "a")
    assert holds_back("elsewhere", "a")
    assert holds_back("", "a")


def test_the_successor_is_never_stopped(holds_back, tmp_path):
    assert holds_back("one", "a")
    assert not holds_back("one", "a", pod="new")
    assert not holds_back("two", "b", pod="new")
    assert json.loads((tmp_path / "two").read_text()) == {"write": "create:secrets/b", "pod": "new", "tripped": False}
