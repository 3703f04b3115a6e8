"""The relay's program, as its pod gets it, between real clients and a real API server."""

import base64
import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import trustme

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.lanes import Lane, copy_id_for
from seatrial.provision.relay import templates
from seatrial.provision.relay.route import program
from tests.support.needs import eventually, free_port

HOME = "relayed-operator"
PROTOBUF = "application/vnd.kubernetes.protobuf"


class Relayed:
    def __init__(self, api, kube, folder):
        self.kube, self.port, self.authority = kube, free_port(), folder / "authority.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        for name, text in {"key": "the-key", "home": HOME, "server.crt": (api.folder / "ca.pem").read_text()}.items():
            (folder / name).write_text(text)
        (folder / "relay.zip").write_bytes(base64.b64decode(program()))
        server = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api.port)}
        command = [sys.executable, "-IS", folder / "relay.zip", folder, "127.0.0.1", str(self.port)]
        self.process = subprocess.Popen(command, env=os.environ | server)
        self.namespace(HOME)
        kube.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}}, HOME)
        binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding"}
        binding |= {"subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": HOME}]}
        kube.apply(binding | {"metadata": {"name": HOME}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}})

        def answers():
            with contextlib.suppress(requests.ConnectionError):
                return self.order()

        eventually(answers)

    def namespace(self, name):
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def send(self, token, method, path, headers=(), timeout=20, **options):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {token}", **dict(headers)}
            url = f"https://127.0.0.1:{self.port}{path}"
            return session.request(method, url, headers=headers, verify=self.authority, timeout=timeout, **options)

    def order(self, key="the-key", **order):
        return self.send("", "POST", "/seatrial", {"X-Seatrial-Key": key}, json=order).json()


class Operator:
    """A pod of the operator that serves a new namespace, or this one."""

    def __init__(self, relay, *, has_copy=True, namespace=""):
        self.relay, self.namespace = relay, relay.namespace(namespace or Lane(has_copy=has_copy).new_namespace_name())
        name = "operator" + f"-copy-{copy_id_for(self.namespace)}" * has_copy + f"-{secrets.token_hex(3)}"
        spec = {"serviceAccountName": "operator", "containers": [{"name": "main", "image": "operator"}]}
        pod = relay.kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}, HOME)
        self.uid, path = pod["metadata"]["uid"], relay.kube.path(kinds.SERVICE_ACCOUNT, HOME, "operator")
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}}
        self.token = json.loads(relay.kube.request("POST", f"{path}/token", request))["status"]["token"]
        self.maps = f"/api/v1/namespaces/{self.namespace}/configmaps"

    def send(self, *arguments, **options):
        return self.relay.send(self.token, *arguments, **options)

    def create(self, name, **options):
        return self.send("POST", self.maps, json={"metadata": {"name": name}}, **options)

    def patch(self, name, patch):
        return self.send("PATCH", f"{self.maps}/{name}", {"Content-Type": "application/merge-patch+json"}, json=patch)

    def has(self, name):
        return self.relay.kube.get(kinds.CONFIG_MAP, self.namespace, name)

    def watch(self):
        version = self.send("GET", "/api/v1/configmaps").json()["metadata"]["resourceVersion"]
        answer = self.send("GET", f"/api/v1/configmaps?watch=1&resourceVersion={version}", stream=True)
        return map(json.loads, answer.iter_lines(chunk_size=None))

    def rule(self, action, **terms):
        rule, whose = secrets.token_hex(3), {"copy": copy_id_for(self.namespace), "namespace": self.namespace}
        self.relay.order(rule=rule, add={"action": action, **whose, **terms})
        return lambda **order: self.relay.order(rules=[rule], **order)["effects"][rule]


@pytest.fixture(scope="module")
def relay(api, tmp_path_factory):
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        relayed = Relayed(api, kube, tmp_path_factory.mktemp("relay"))
        yield relayed
        errors = relayed.order()["errors"]
        relayed.process.kill()  # as its pod ends, with no grace; it has once outlived SIGTERM
        relayed.process.wait()
    assert errors == []


@pytest.fixture
def copy(relay):
    return Operator(relay)


def test_each_operator_lists_and_watches_its_own_namespaces_alone(relay, copy):
    other, installed = Operator(relay), Operator(relay, has_copy=False)
    operators = [copy, other, installed]
    watches, label = [each.watch() for each in operators], {"of": copy.namespace}
    places = [*(each.namespace for each in operators), "default", HOME]
    for place in places:
        metadata = {"name": copy.namespace, "labels": label}
        relay.kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, place)
    for operator, watch in zip(operators, watches, strict=True):
        wanted = [operator.namespace, *["default"] * (operator is installed), HOME]
        assert [next(watch)["object"]["metadata"]["namespace"] for _ in wanted] == wanted
        accept = {"Accept": f"{PROTOBUF}, application/json"}
        listed = operator.send("GET", f"/api/v1/configmaps?labelSelector=of%3D{copy.namespace}", accept).json()["items"]
        assert {item["metadata"]["namespace"] for item in listed} == set(wanted)


def test_it_accepts_no_caller_that_the_api_server_would_not(relay, copy):
    effect = copy.rule("refuse", write="*")
    forged, lease = copy.token[:-8] + "A" * 8, f"/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases/leader"
    asked = [("GET", copy.maps), ("POST", copy.maps), ("DELETE", f"{copy.maps}/a"), ("GET", lease), ("PUT", lease)]
    assert {relay.send(forged, *call, json={"metadata": {"name": "a"}}).status_code for call in asked} == {401}
    assert relay.send("token-of-nobody", "GET", copy.maps).status_code == 403
    assert relay.order(key="a guess")["code"] == 401
    assert effect()["hits"] == []


def test_writes_are_named_by_what_they_change(copy):
    effect = copy.rule("note")
    copy.create("a")
    copy.create("a")  # it exists already
    copy.send("POST", copy.maps, json={"metadata": {"generateName": "job-"}})
    copy.send("POST", f"{copy.maps}?dryRun=All", json={"metadata": {"name": "dry"}})
    copy.send("POST", "/api/v1/namespaces/default/configmaps", json={"metadata": {"generateName": "elsewhere-"}})
    copy.patch("a", {})
    copy.patch("a", {"data": {"k": "v"}, "metadata": {"labels": {"k": "v"}}})
    copy.send("DELETE", f"{copy.maps}/missing")
    copy.send("DELETE", f"{copy.maps}/a")
    changed = "update:configmaps/a:data+metadata.labels"
    assert effect()["writes"] == ["create:configmaps/a", "create:configmaps/job-*", changed, "delete:configmaps/a"]


def test_each_later_write_of_a_status_is_named_by_its_news(copy):
    claims = f"/api/v1/namespaces/{copy.namespace}/persistentvolumeclaims"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    assert copy.send("POST", claims, json={"metadata": {"name": "a"}, "spec": spec}).ok
    write = "update:persistentvolumeclaims/a:status"
    effect = copy.rule("refuse", write=f"{write}.phase=Lost")

    def say(**status):
        headers = {"Content-Type": "application/merge-patch+json"}
        return copy.send("PATCH", f"{claims}/a/status", headers, json={"status": status}).status_code

    said = [say(phase="Bound"), say(capacity={"storage": "1Gi"}), say(capacity={"storage": "2Gi"}), say(phase="Lost")]
    assert said == [200, 200, 200, 500]
    assert effect()["writes"] == [write, f"{write}.capacity", f"{write}.phase=Lost"]


def test_a_write_in_protobuf_is_named_too(copy):
    copy.create("a")
    content = copy.send("GET", f"{copy.maps}/a", {"Accept": PROTOBUF}).content
    copy.patch("a", {"data": {"k": "v1"}})
    changed = copy.send("GET", f"{copy.maps}/a", {"Accept": PROTOBUF}).content.replace(b"k\x12\x02v1", b"k\x12\x02v2")
    effect = copy.rule("note")
    assert copy.send("PUT", f"{copy.maps}/a", {"Content-Type": PROTOBUF}, data=content).status_code == 409
    assert copy.send("PUT", f"{copy.maps}/a", {"Content-Type": PROTOBUF}, data=changed).ok
    assert (effect()["writes"], copy.has("a")["data"]) == (["update:configmaps/a:data"], {"k": "v2"})


def test_a_refusal_comes_once_and_reaches_no_other_operator(relay, copy):
    copy.rule("refuse", write="create:configmaps/b")
    assert Operator(relay).create("b").ok
    assert [copy.create(name).status_code for name in "abb"] == [201, 500, 201]


def test_two_rules_on_one_write_take_turns(copy):
    effects = [copy.rule("refuse", write="create:*") for _ in range(2)]
    assert [copy.create("a").status_code for _ in range(3)] == [500, 500, 201]
    assert [effect()["hits"] for effect in effects] == [["create:configmaps/a (500)"]] * 2


def test_a_conflict_is_a_real_one(copy):
    made = copy.create("a").json()
    effect, watch = copy.rule("refuse", write="update:*"), copy.watch()
    assert copy.send("PUT", f"{copy.maps}/a", json=made | {"data": {"k": "v"}}).status_code == 409
    assert next(watch)["type"] == "MODIFIED"
    assert ("data" in copy.has("a"), "annotations" in copy.has("a")["metadata"]) == (False, False)
    assert effect()["hits"] == ["update:configmaps/a:data (409)"]


def test_a_write_lands_though_its_answer_is_lost(copy):
    copy.rule("lose", write="*")
    with pytest.raises(requests.ConnectionError):
        copy.create("a")
    assert copy.create("a").status_code == 409


def test_after_its_crash_point_a_pod_does_nothing_and_its_successor_goes_on(relay, copy):
    effect = copy.rule("crash", write="create:configmaps/a")
    for name in "ab":
        with pytest.raises(requests.Timeout):
            copy.create(name, timeout=0.5)
        eventually(lambda: effect()["victim"] == copy.uid)
    assert not copy.has("a") and not copy.has("b")
    assert Operator(relay, namespace=copy.namespace).create("a").ok


def test_a_paused_write_lands_once_it_is_released(copy):
    effect = copy.rule("pause", write="*")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(copy.create, "a")
        eventually(lambda: effect()["hits"])
        assert not copy.has("a")
        effect(release=True)
        assert answer.result().ok


@pytest.mark.parametrize(("action", "heard"), [("lag", ["ADDED", "DELETED"]), ("miss", ["ERROR"])])
def test_a_held_watch_catches_up_or_expires(copy, action, heard):
    watch, effect = copy.watch(), copy.rule(action, resource="configmaps")
    copy.create("a")
    copy.send("DELETE", f"{copy.maps}/a")
    with ThreadPoolExecutor() as pool:
        events = pool.submit(lambda: [next(watch) for _ in heard])
        assert eventually(lambda: effect()["hits"]) == ["added configmaps/a"]
        assert not events.done()
        effect(remove=True)
        assert [event["type"] for event in events.result()] == heard
    assert action == "lag" or (events.result()[0]["object"]["code"], list(watch)) == (410, [])


def test_a_watch_lags_from_a_chosen_write_on_and_then_recovers_by_itself(copy):
    watch, effect = copy.watch(), copy.rule("lag", write="create:configmaps/b", seconds=1)
    for name in "ab":
        copy.create(name)
        assert next(watch)["object"]["metadata"]["name"] == name
    assert effect()["hits"] == ["added configmaps/b"]


def test_a_slow_server_delays_each_request(copy):
    copy.rule("slow", seconds=0.3)
    began = time.monotonic()
    assert copy.create("a").ok
    assert time.monotonic() - began >= 0.3


def test_each_copy_has_its_own_lease(relay, copy):
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases"
    operators = [Operator(relay, has_copy=False), copy, Operator(relay)]
    for operator in operators:
        lease = {"metadata": {"name": "the-lock"}, "spec": {"holderIdentity": operator.uid}}
        assert operator.send("GET", f"{leases}/the-lock").status_code == 404
        assert operator.send("POST", leases, json=lease).status_code == 201
    holders = [each.send("GET", f"{leases}/the-lock").json()["spec"]["holderIdentity"] for each in operators]
    assert holders == [each.uid for each in operators]


def test_a_copy_does_not_change_the_certificates_that_all_rely_on(relay, copy):
    for operator, name in ((copy, "of-a-copy"), (Operator(relay, has_copy=False), "installed")):
        assert operator.send("POST", f"/api/v1/namespaces/{HOME}/secrets", json={"metadata": {"name": name}}).ok
    assert [secret["metadata"]["name"] for secret in relay.kube.list(kinds.SECRET, HOME)] == ["installed"]


def test_requests_are_counted_for_each_copy(relay, copy):
    copy.create("a")
    copy.send("GET", f"/api/v1/namespaces/{HOME}/pods/none/status")
    assert relay.order(copy=copy_id_for(copy.namespace))["requests"] == {
        "create configmaps": 1,
        "get pods/status": 1,
    }


def deployment(namespace, **spec):
    labels = {"app": "operator", "webhook": "yes", "team": "storage"}
    container = {"name": "main", "image": "operator", "env": [{"name": "A", "value": "1"}]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **spec}}
    content = {"selector": {"matchLabels": {"app": "operator"}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "operator", "namespace": namespace},
        "spec": content,
    }


def test_an_operator_comes_back_from_the_relay_as_it_was(kube, namespace):
    def patched(spec):
        patch = {"spec": {"template": {"spec": spec}}}
        return templates.spec_of(kube.patch(kinds.DEPLOYMENT, namespace, "operator", patch))

    before = templates.spec_of(kube.apply(deployment(namespace, hostAliases=[{"ip": "10.0.0.1", "hostnames": ["a"]}])))
    behind = patched(templates.relayed(before, "10.96.0.9"))
    assert (templates.relay_address(before), templates.relay_address(behind)) == ("", "10.96.0.9")
    assert patched(templates.direct(behind)) == before


def test_no_service_selects_a_copy(kube, namespace):
    name = Lane(has_copy=True).new_namespace_name()
    served = kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    made = kube.apply(templates.copied(deployment(namespace), served, [{"spec": {"selector": {"webhook": "yes"}}}]))
    assert made["spec"]["template"]["metadata"]["labels"].keys() & {"app", "webhook", "team"} == {"team"}
    assert [Lane().hides(each, made) for each in (name, "seatrial-00000000")] == [False, True]
