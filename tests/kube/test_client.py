"""One-shot operations and credentials, against a real API server."""

import contextlib
import json
import sys
import threading

import pytest
import yaml

from seatrial.kube import client
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, UsageError
from seatrial.model.objects import Kind, is_terminating, name_of, uid_of
from tests.support.api_server import TOKEN
from tests.support.needs import eventually
from tests.support.objects import WIDGETS, config_map


def test_apply_patch_and_delete(kube, namespace):
    kube.apply(config_map("a", one="1", two="2"), namespace)
    kube.patch(kinds.CONFIG_MAP, namespace, "a", {"data": {"one": None}})
    assert kube.get(kinds.CONFIG_MAP, namespace, "a")["data"] == {"two": "2"}
    for _ in range(2):
        kube.delete(kinds.CONFIG_MAP, namespace, "a")
    assert kube.get(kinds.CONFIG_MAP, namespace, "a") is None


def test_delete_by_uid_spares_a_successor(kube, namespace):
    first = kube.apply(config_map("a"), namespace)
    kube.delete(kinds.CONFIG_MAP, namespace, "a")
    second = kube.apply(config_map("a"), namespace)
    kube.delete(kinds.CONFIG_MAP, namespace, "a", uid=uid_of(first))
    assert uid_of(kube.get(kinds.CONFIG_MAP, namespace, "a")) == uid_of(second)


def test_a_list_is_read_to_its_last_page(kube, namespace, monkeypatch):
    monkeypatch.setattr(client, "_PAGE_SIZE", 2)
    for name in "abcde":
        kube.apply(config_map(name), namespace)
    assert [name_of(obj) for obj in kube.list(kinds.CONFIG_MAP, namespace)] == list("abcde")


@pytest.mark.parametrize("name", ["b/../a", "a?b", "a#b", "%61", "", None, ".", "..", "%2E%2E"])
def test_a_name_cannot_change_the_path(kube, namespace, name):
    kube.apply(config_map("a"), namespace)
    with contextlib.suppress(ApiError):
        kube.delete(kinds.CONFIG_MAP, namespace, name)
    assert kube.get(kinds.CONFIG_MAP, namespace, "a")
    assert not is_terminating(kube.get(kinds.NAMESPACE, "", namespace))
    with contextlib.suppress(ApiError):
        assert kube.get(kinds.CONFIG_MAP, namespace, name) is None


@pytest.mark.parametrize("api_version", ["v1?", "v1#", "../api/v1", "./v1", "", "apps"])
def test_an_api_version_cannot_change_the_path(kube, api_version):
    with pytest.raises(ApiError, match="does not serve ConfigMap"):
        kube.resource(Kind(api_version, "ConfigMap"))


def test_custom_kinds_are_found_by_name(kube):
    kube.apply(WIDGETS)
    eventually(lambda: Kind("example.com/v1", "Widget") in kube.served_kinds())
    assert kube.find_kind("Widget") == kube.find_kind("widget.example.com") == Kind("example.com/v1", "Widget")
    with pytest.raises(UsageError, match="install its CRD"):
        kube.find_kind("Gadget")


def test_a_request_rides_out_a_blip(proxy, namespace):
    proxy.refusing = True
    with contextlib.closing(Kube(proxy.kubeconfig)) as kube:
        with pytest.raises(ApiError, match="cannot be reached"):
            kube.once().list(kinds.POD, namespace)
        threading.Timer(0.5, setattr, (proxy, "refusing", False)).start()
        assert kube.list(kinds.POD, namespace) == []


def test_a_refusal_is_not_retried_and_says_why(api):
    with contextlib.closing(Kube(api.write_kubeconfig("nobody", api.port, {"token": "token-of-nobody"}))) as kube:
        with pytest.raises(ApiError, match=r"403.*cannot list") as caught:
            kube.list(kinds.SECRET, "default")
        assert not caught.value.transient


@pytest.mark.parametrize(("expiry", "renews"), [("2999-01-01T00:00:00Z", False), ("2001-01-01T00:00:00Z", True)])
def test_an_exec_plugin_runs_only_when_its_token_expires(api, tmp_path, expiry, renews):
    calls = tmp_path / "calls"
    version = "client.authentication.k8s.io/v1"
    answer = {
        "apiVersion": version,
        "kind": "ExecCredential",
        "status": {"token": TOKEN, "expirationTimestamp": expiry},
    }
    script = f"open({str(calls)!r}, 'a').write('x'); print({json.dumps(answer)!r})"
    user = {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-Sc", script]}}
    with contextlib.closing(Kube(api.write_kubeconfig("exec", api.port, user))) as kube:
        for _ in range(3):
            kube.list(kinds.NAMESPACE)
    assert (calls.read_text() != "x") is renews


def test_an_unknown_context_lists_the_known_ones(api):
    with pytest.raises(UsageError, match=r"no context 'prod'.*local"):
        Kube(api.kubeconfig, "prod")


def test_in_a_kubeconfig_the_last_value_of_a_key_counts_and_a_name_is_text(api):
    content = json.loads(api.kubeconfig.read_text())
    first = yaml.safe_dump(content | {"current-context": "gone"}).replace("name: local", "name: n")
    (appended := api.folder / "appended").write_text(f"{first}current-context: n\n")
    with contextlib.closing(Kube(appended)) as kube:
        assert kube.list(kinds.NAMESPACE)


def test_an_empty_kubeconfig_is_not_blamed_on_the_context(tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(UsageError, match="has no contexts"):
        Kube(tmp_path / "empty")
