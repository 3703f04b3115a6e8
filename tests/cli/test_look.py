"""`seatrial init` with a cluster: a real API server and real databases. The test plays the operator and the kubelet."""

import base64
import contextlib
import json
import runpy
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from seatrial import Connection, Kind, SecretKey
from seatrial.cli import init
from seatrial.cli.scaffold import look
from seatrial.cli.scaffold.logins import Login, candidates, find_entry
from seatrial.cli.scaffold.sighting import Route
from seatrial.model import kinds
from seatrial.model.objects import namespace_of
from seatrial.provision.install import installer
from seatrial.session import sandbox, shared_cluster
from tests.cli.projects import OPERATOR, OWN, contents, widget, write
from tests.support.databases import PASSWORD, MySql, Postgres
from tests.support.mounted import Pod
from tests.support.objects import WIDGETS, pod, secret

WIDGET = Kind("example.com/v1", "Widget")
LOOK = (*OWN, "--install=operator.yaml")


def stored(name, **values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


@pytest.fixture(autouse=True)
def project(pytester):
    write("crd.yaml", WIDGETS)
    write("example.yaml", widget(size=2))
    labels = {"app": "operator"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod("")["spec"]}}
    write("operator.yaml", OPERATOR | {"spec": spec})


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    """A primary, its replica, and the program of a client pod."""
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(Postgres()))
        for statement in ("role shop login password 'right'", "database orders owner shop"):
            primary.run(f"create {statement}")
        primary.run("create role boss login superuser password 'right'")
        replica = stack.enter_context(contextlib.closing(Postgres(primary)))
        client = stack.enter_context(contextlib.closing(Pod(tmp_path_factory.mktemp("pod"), primary)))
        yield SimpleNamespace(primary=primary, replica=replica, ask=client.ask)


def test_the_service_is_one_that_takes_a_write(postgres):
    routes = [Route(each.host, each.port, "postgres", ()) for each in (postgres.replica, postgres.primary)]
    secrets = [stored("a", username="boss", password="right"), stored("b", user="shop", password="right", db="orders")]
    entry, refusals = find_entry(postgres.ask, routes, candidates(widget(database="orders"), secrets, "postgres"))
    assert entry == (routes[1], Login(SecretKey("b", "user"), SecretKey("b", "password"), "orders"), False)
    assert "read-only" in refusals[0]
    assert find_entry(postgres.ask, routes[:1], candidates(widget(), secrets, "postgres"))[0] is None


def test_a_superuser_is_the_last_choice_whatever_its_name(postgres):
    route = Route(postgres.primary.host, postgres.primary.port, "postgres", ())
    secrets = [stored("a", username="boss", password="right", dbname="orders"), stored("b", user="shop", password="no")]
    entry, _ = find_entry(postgres.ask, [route], candidates(widget(), secrets, "postgres"))
    assert (entry.login.user, entry.is_superuser) == (SecretKey("a", "username"), True)


def test_a_user_that_only_the_resource_names(tmp_path):
    with contextlib.closing(MySql()) as server, contextlib.closing(Pod(tmp_path, server)) as client:
        server.run("alter user root@localhost identified by 'other'")
        secrets = [stored("s", **{"root-password": "other", "password": PASSWORD})]
        routes = [Route(server.host, server.port, "mysql", ())]
        found = [
            find_entry(client.ask, routes, candidates(resource, secrets, "mysql"))[0][1:]
            for resource in (widget(username="app"), widget())
        ]
    assert found == [
        (Login("app", SecretKey("s", "password"), ""), False),
        (Login("root", SecretKey("s", "root-password"), ""), True),
    ]


def test_a_user_is_not_given_the_key_of_the_administrator():
    secrets = [stored("s", **{"root-password": "alike", "password": "alike"})]
    assert next(iter(candidates(widget(username="app"), secrets, "mysql"))) == ("app", SecretKey("s", "password"), "")


def test_the_administrator_is_not_given_the_key_of_a_replica():
    secrets = [stored("s", replicationUserPassword="alike", superUserPassword="alike")]
    logins = candidates(widget(), secrets, "postgres")
    assert next(login for login in logins if login.user == "postgres").password == SecretKey("s", "superUserPassword")


def operate(kube, resource):
    name, namespace = resource["metadata"]["name"], namespace_of(resource)

    def set_status(kind, of, **status):
        path = f"{kube.path(kind, namespace, of)}/status"
        kube.request("PATCH", path, {"status": status}, "application/merge-patch+json")

    kube.apply(secret(f"{name}-admin", password=PASSWORD), namespace)
    kube.apply(secret(f"{name}-shop", username="shop", password="right", dbname="orders"), namespace)
    for suffix, more in (("any", {}), ("front", {"job": "leader"})):
        spec = {"selector": {"of": name, **more}, "ports": [{"port": 5432}]}
        kube.apply(
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"{name}-{suffix}"}, "spec": spec}, namespace
        )
    kube.patch(WIDGET, namespace, name, {"spec": {"engine": {"image": "example.com/db:1"}}})
    set_status(WIDGET, name, state="Online", leader=f"{name}-1")
    owner = {"apiVersion": "example.com/v1", "kind": "Widget", "name": name, "uid": resource["metadata"]["uid"]}
    for number, job in enumerate(("follower", "leader")):
        member = pod(f"{name}-{number}")
        member["metadata"] |= {"labels": {"of": name, "job": job}, "ownerReferences": [owner]}
        kube.apply(member, namespace)
    for number in range(2):
        set_status(kinds.POD, f"{name}-{number}", conditions=[{"type": "Ready", "status": "True"}])


@pytest.fixture
def cluster(api, kube, on_api_server, monkeypatch):
    """Its option. With no kubelet and no controllers, no canary or operator runs, and no namespace ever goes."""
    monkeypatch.setattr(shared_cluster, "check_healthy", lambda _: None)
    monkeypatch.setattr(sandbox.Sandbox, "_await_deletion", lambda *_: None)
    monkeypatch.setattr(installer, "rollout_gap", lambda _: "")
    return f"--kubeconfig={api.kubeconfig}"


@pytest.fixture
def operator(cluster, kube, postgres, monkeypatch):
    def ask(question, *arguments):
        def resolved(target):
            server = postgres.primary if target["host"].endswith("-front") else postgres.replica
            return target | {"host": server.host, "port": server.port}

        if question == "logins":
            return postgres.ask(question, json.dumps(list(map(resolved, json.loads(arguments[0])))), *arguments[1:])
        return postgres.ask(question, *arguments[:2], json.dumps(resolved(json.loads(arguments[2]))))

    def reconcile():
        while not over.wait(0.2):
            for resource in kube.list(WIDGET, ""):
                if resource["metadata"]["uid"] not in earlier:
                    return operate(kube, resource)
        return None

    monkeypatch.setattr(look, "ClientPod", lambda *_, **__: SimpleNamespace(ask=ask, remove=list))
    over, earlier = threading.Event(), {resource["metadata"]["uid"] for resource in kube.list(WIDGET, "")}
    (thread := threading.Thread(target=reconcile)).start()
    yield
    over.set()
    thread.join()


@pytest.mark.usefixtures("operator")
@pytest.mark.parametrize(("exit_code", "verdict"), [(0, "passed"), (1, "failed")])
def test_it_writes_down_what_it_sees_and_runs_test_create(seatrial, cluster, monkeypatch, exit_code, verdict):
    commands = []
    monkeypatch.setattr(init, "subprocess", SimpleNamespace(call=lambda words: commands.append(words) or exit_code))
    code, output, errors = seatrial("init", *LOOK, cluster, "--timeout-scale=0.2")
    assert (code, f"test_create has {verdict}" in output) == (exit_code, True), errors
    options = ["--seatrial-timeout-scale=0.2", f"--seatrial-{cluster[2:]}"]
    assert [words[2:] for words in commands] == [["pytest", "e2e/test_widget.py", "-k", "test_create", *options]]
    suite = Path("e2e/test_widget.py").resolve()
    profile = runpy.run_path(str(suite))["TestWidget"].profile
    login = {"user": SecretKey("db-shop", "username"), "password": SecretKey("db-shop", "password")}
    assert profile.connection("db") == Connection(
        protocol="postgres", service="db-front", port=5432, database="orders", **login
    )
    assert (profile.member_labels("db"), profile.replicas, profile.versions) == ({"of": "db"}, 2, ("1",))
    made = profile.resource(SimpleNamespace(name="db", replicas=5, image="IMAGE"))
    assert made["spec"] == {"size": 5, "engine": {"image": "IMAGE"}}
    state = SimpleNamespace(field={"status.state": "Online", "status.leader": "db-0"}.get)
    assert (profile.ready(state), profile.primary(state)) == (True, "db-0")
    assert [word for word in ("GUESS", '"right"', PASSWORD) if word in suite.read_text()] == []
    assert not Path("e2e/client.py").exists()


def test_an_example_that_never_starts_is_explained_and_nothing_is_written(seatrial, cluster, monkeypatch):
    monkeypatch.setattr(look, "_START_SECONDS", 16)
    code, _, errors = seatrial("init", *LOOK, cluster, "--timeout-scale=0.2")
    assert (code, Path("e2e").exists()) == (1, False), errors
    assert "it has no pods" in errors and "Nothing was written. Mend example.yaml" in errors


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([*OWN, "--cluster=kind"], "needs --crd, --example and --install"),
        ([*LOOK, "--image=a:1"], "--image is for a cluster"),
        (["mine", *LOOK, "--cluster=kind"], "mine/test_widget.py exists"),
        ([*LOOK, "--cluster=absent"], "--cluster takes kind, gke, existing or"),
    ],
)
def test_bad_input_shows_before_any_cluster(seatrial, options, said):
    write("mine/test_widget.py", {})
    before = contents()
    code, _, errors = seatrial("init", *options)
    assert (code, said in errors, contents()) == (2, True, before), errors
