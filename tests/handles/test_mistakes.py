"""A mistake in a test neither passes nor is blamed on the operator or the infrastructure. On a real API server."""

import copy
import datetime
import json
import os
import re
import signal
import threading
import types

import pytest

from seatrial import (
    Condition,
    Database,
    InfrastructureError,
    OperatorFailure,
    Sample,
    Verdict,
    WaitTimeout,
    deleted,
    has_condition,
    has_field,
)
from seatrial.kube.client import api_error
from seatrial.model import kinds
from seatrial.model.errors import ApiError, UsageError
from seatrial.model.objects import Kind
from tests.support.needs import eventually
from tests.support.objects import WIDGETS, config_map, pod, secret

GEAR = Kind("example.com/v1", "Gear")


def gear(**spec):
    return {"apiVersion": GEAR.api_version, "kind": GEAR.name, "metadata": {"name": "a"}, "spec": spec}


@pytest.fixture
def cluster(observed, kube, namespace):
    crd = copy.deepcopy(WIDGETS) | {"metadata": {"name": "gears.example.com"}}
    crd["spec"]["names"] = {"kind": "Gear", "plural": "gears"}
    spec = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": {"spec": spec}}
    kube.apply(crd)
    eventually(lambda: GEAR in kube.served_kinds())
    for obj in (config_map("a", state="new"), secret("a", note="kept-to-itself"), pod("a"), gear(size=1)):
        kube.apply(obj, namespace)
    return observed()


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        (lambda _: (False, "not yet"), r"a tuple.*Verdict\(met, seen\)"),
        (lambda _: has_condition("Ready"), "a function"),
        (lambda obj: obj["data"].keys, "a function"),
        (lambda obj: (value == "done" for value in obj["data"].values()), r"a generator.*all\("),
        (lambda obj: [value == "done" for value in obj["data"].values()], r"a list.*all\("),
        (lambda _: Verdict("not yet", False), "its text first"),
        (has_condition, r"Call has_condition\(\.\.\.\)"),
        (has_field, r"Call has_field\(\.\.\.\)"),
        ("Ready", "'Ready' is not a function"),
        (lambda: True, "too many positional arguments"),
    ],
)
def test_a_condition_that_cannot_say_no_is_a_usage_error(cluster, condition, said):
    with pytest.raises(UsageError, match=said):
        cluster.wait("ConfigMap", "a", condition, timeout=1)


def test_a_condition_may_return_what_it_found(cluster):
    for condition in (lambda obj: obj.get("data"), lambda obj: list(obj["data"]), lambda obj: Verdict(obj["data"], 1)):
        assert cluster.wait("ConfigMap", "a", condition)
    with pytest.raises(WaitTimeout, match="no status"):
        cluster.wait("ConfigMap", "a", Condition("x", lambda obj: Verdict(obj.get("status"), "no status")), timeout=0)


@pytest.mark.parametrize(
    "options", [{"timeout": None}, {"timeout": "5m"}, {"stable_for": None}, {"stable_for": 2, "timeout": 1}]
)
def test_a_wrong_time_is_a_usage_error(cluster, options):
    with pytest.raises(UsageError, match=r"is a number of seconds|longer timeout"):
        cluster.wait("ConfigMap", "a", has_field("data.state", "new"), **options)


@pytest.fixture
def no_retry(monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", None)


@pytest.mark.parametrize(
    ("obj", "said"),
    [
        (config_map("b") | {"dta": {}}, "ConfigMap/b: .dta: field not declared"),
        (config_map("b", port=5432), "ConfigMap/b: .data.port: expected string, got 5432"),
        (config_map("b", day=datetime.date(2027, 1, 1)), "ConfigMap/b: Object of type date"),
        (gear(sise=2), "Gear/a: .spec.sise: field not declared"),
        (pod("b", overhead={"cpu": "lots"}), "quantities must match"),
        (secret("b") | {"data": {"key": "not base64"}}, "illegal base64"),
    ],
)
def test_a_malformed_object_is_a_usage_error_at_once(cluster, no_retry, obj, said):
    with pytest.raises(UsageError, match=re.escape(said)):
        cluster.apply(obj)


@pytest.mark.parametrize(
    ("kind", "patch", "strategic", "said"),
    [
        ("Secret", {"dta": {"a": "b"}}, False, 'Secret/a: unknown field "dta"'),
        ("ConfigMap", {"data": {"port": 5432}}, False, "ConfigMap.data of type string"),
        ("Gear", {"spec": {"sise": 2}}, False, 'Gear/a: unknown field "spec.sise"'),
        ("Gear", {"spec": {"size": "2"}}, False, "spec.size in body must be of type integer"),
        ("Pod", {"spec": {"containers": [{"name": "db", "imag": "x"}]}}, True, '"spec.containers[0].imag"'),
        ("Pod", {"spec": {"containers": [{"image": "x"}]}}, True, "merge key: name"),
        ("Pod", [{"op": "remove", "path": "/spec"}], False, "not a list"),
    ],
)
def test_a_malformed_patch_is_a_usage_error_at_once(cluster, no_retry, kind, patch, strategic, said):
    with pytest.raises(UsageError) as caught:
        cluster.patch(kind, "a", patch, strategic=strategic)
    assert str(caught.value).count(said) == 1
    assert "resourceVersion" not in str(caught.value)  # the server quotes the whole object


def test_a_rule_of_the_schema_refuses_with_an_error_that_a_database_can_blame_on_its_operator(cluster):
    with pytest.raises(ApiError, match="greater than or equal to 1") as caught:
        cluster.patch("Gear", "a", {"spec": {"size": 0}})
    assert (caught.value.status, caught.value.cause) == (422, "usage")


def test_a_database_blames_its_operator_for_a_refusal_but_not_for_a_misspelt_field(cluster):
    profile = Sample()
    profile.kind, profile.images = GEAR, lambda _: []
    profile.resource = lambda _: {"apiVersion": GEAR.api_version, "kind": "Gear", "metadata": {"name": "a"}}
    cluster._scope.installation = types.SimpleNamespace(profile=profile)
    db = Database(cluster, "a", wait=False)
    with pytest.raises(UsageError, match=r"spec\.sise"):
        db.patch({"spec": {"sise": 2}})
    with pytest.raises(OperatorFailure, match="Could not change Gear/a"):
        db.patch({"spec": {"size": 0}})


def test_a_webhooks_refusal_is_never_taken_for_a_malformed_request():
    message = 'admission webhook "v.example.com" denied the request: spec.size in body must be of type even'
    assert type(api_error(422, json.dumps({"message": message}).encode(), {})) is ApiError


def test_a_token_revoked_in_mid_test_is_the_infrastructures_failure(observed, api, kube, namespace):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tester"}}
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "tester"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "tester", "namespace": namespace}],
    }
    for obj in (account, binding, config_map("a", state="good")):
        kube.apply(obj, namespace)
    path = kube.path(kinds.SERVICE_ACCOUNT, namespace, "tester")
    token = json.loads(kube.request("POST", f"{path}/token", {"spec": {}}))["status"]["token"]
    cluster = observed(api.write_kubeconfig(namespace, api.port, {"token": token}))
    cluster.wait("ConfigMap", "a", has_field("data.state", "good"))
    kube.delete(kinds.SERVICE_ACCOUNT, namespace, "tester")

    def is_revoked():  # the server remembers a good token for some seconds
        try:
            cluster.get("ConfigMap", "a")
        except ApiError as error:
            return error.status == 401

    eventually(is_revoked)
    with pytest.raises(InfrastructureError, match=r"^The API server answered 401.*revoked\n.*could not be checked"):
        cluster.wait("ConfigMap", "a", has_field("data.state", "good"), timeout=0.5)


def test_a_hung_server_has_been_silent_since_the_last_view(cluster, api):
    api.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, api.process.pid, os.WSTOPPED)  # until then, some of its threads still answer
    try:
        with pytest.raises(WaitTimeout) as caught:
            cluster.wait("ConfigMap", "a", has_field("data.state", "new"), timeout=1)
    finally:
        api.process.send_signal(signal.SIGCONT)
    seen, silent = re.search(r"(?s)Last seen (\d+) s ago.*has not answered for (\d+) s", str(caught.value)).groups()
    assert 5 <= int(seen) <= int(silent)


def test_an_object_is_deleted_although_a_new_one_has_its_name(cluster):
    cluster.delete("ConfigMap", "a")
    cluster.apply(config_map("a"))
    assert cluster.wait("ConfigMap", "a", deleted, timeout=5) == {}
    with pytest.raises(WaitTimeout, match="is not being deleted"):  # the new one has to go by itself
        cluster.wait("ConfigMap", "a", deleted, timeout=0.2)


def test_so_is_one_that_somebody_else_replaces_between_two_looks(cluster, kube, namespace, monkeypatch):
    replaced = threading.Event()

    def replace(*_, **__):
        if not replaced.is_set():
            replaced.set()
            kube.delete(kinds.CONFIG_MAP, namespace, "a")
            kube.apply(config_map("a"), namespace)
            assert cluster.mirror.feed(kinds.CONFIG_MAP, namespace).confirm("a")

    monkeypatch.setattr(cluster.waiter.steps, "note", replace)
    assert cluster.wait("ConfigMap", "a", deleted, timeout=5) == {}
