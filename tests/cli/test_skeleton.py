"""The profile that `seatrial init` guesses from a CRD, an example and an installation."""

import base64
import copy
import re
import runpy
from pathlib import Path
from random import Random

import pytest

from seatrial import Helm, Kustomize, Manifests, SecretKey
from seatrial.profile.state import Spec
from tests.cli.projects import OPERATOR, OWN, widget, write
from tests.support.objects import WIDGETS, config_map, secret
from tests.support.planted import Planter

pytestmark = pytest.mark.usefixtures("project")


def made_profile():
    return runpy.run_path(str(Path("e2e/test_widget.py").resolve()))["TestWidget"].profile


def changed_resource():
    return made_profile().resource(Spec(name="db", namespace="n", replicas=9, version="NEW", images=("IMAGE",)))


@pytest.mark.parametrize(
    ("image", "options", "reason"),
    [("mysql:8", [], "add the operator's chart"), ("cassandra:5", ["--install=operator.yaml"], "fill in client.py")],
)
def test_a_skeleton_that_cannot_run_yet_skips_and_says_what_it_lacks(seatrial, collected, image, options, reason):
    write("example.yaml", widget(image=image))
    seatrial("init", *OWN, *options)
    marks = [item.parent.get_closest_marker("skip") for item in collected()]
    assert [mark.kwargs["reason"].startswith(reason) for mark in marks] == [True] * 4


def test_a_skeleton_for_valkey_uses_the_shipped_client(seatrial, collected):
    write("example.yaml", widget(image="valkey:8"))
    seatrial("init", *OWN, "--install=operator.yaml")
    connection = collected()[0].cls.profile.connection("db")
    assert (connection.protocol, connection.port, connection.user) == ("redis", 6379, "")


ROLES = [f"MONGODB_{role}_" for role in ("BACKUP", "CLUSTER_ADMIN", "USER_ADMIN", "DATABASE_ADMIN")]
LISTED = [{"name": name, "passwordSecretRef": {"name": f"{name}-login"}} for name in ("app", "other")]


@pytest.mark.parametrize(
    ("spec", "secrets", "user", "password"),
    [
        ({}, [], "root", ""),
        (
            {"secrets": {"users": "all"}},
            [secret("all", **{role + part: "some-text" for role in ROLES for part in ("USER", "PASSWORD")})],
            SecretKey("all", "MONGODB_DATABASE_ADMIN_USER"),
            SecretKey("all", "MONGODB_DATABASE_ADMIN_PASSWORD"),
        ),
        ({"users": LISTED}, [], "app", SecretKey("app-login", "password")),
    ],
)
def test_a_skeleton_for_mongodb_uses_the_shipped_client(seatrial, collected, spec, secrets, user, password):
    write("example.yaml", widget(image="percona/percona-server-mongodb:8.0", **spec), *secrets)
    seatrial("init", *OWN, "--install=operator.yaml")
    found = collected()[0].cls.profile.connection("db")
    assert (found.protocol, found.port, found.user, found.password) == ("mongodb", 27017, user, password)


def test_the_kind_outweighs_another_database_that_the_example_names(seatrial, collected):
    crd = copy.deepcopy(WIDGETS)
    crd["spec"]["names"]["kind"] = "MongoDB"
    write("crd.yaml", crd)
    write("example.yaml", widget(storageClass="shared-with-postgres") | {"kind": "MongoDB"})
    seatrial("init", *OWN, "--install=operator.yaml")
    assert collected()[0].cls.profile.connection("db").protocol == "mongodb"


@pytest.mark.parametrize(
    ("given", "version", "changed"),
    [
        ({"instances": 3, "imageName": "example.com/pg:17.5"}, "17.5", {"instances": 9, "imageName": "IMAGE"}),
        ({"image": {"repository": "pg", "tag": "17"}}, "17", {"image": {"repository": "pg", "tag": "NEW"}}),
        ({"tag": "blue", "imageTag": "17"}, "17", {"tag": "blue", "imageTag": "NEW"}),
        (
            {"helper": {"image": "alpine:3"}, "pd": {"replicas": 1, "version": "v8"}, "kv": {"version": "v8"}},
            "v8",
            {"helper": {"image": "alpine:3"}, "pd": {"replicas": 9, "version": "NEW"}, "kv": {"version": "NEW"}},
        ),
        (
            {"crVersion": "1.1", "db": {"size": 3, "image": "mysql:8"}, "proxy": {"size": 2, "image": "haproxy:2"}},
            "8",
            {"crVersion": "1.1", "db": {"size": 9, "image": "IMAGE"}, "proxy": {"size": 2, "image": "haproxy:2"}},
        ),
        (
            {"sentinel": {"replicas": 3}, "redis": {"replicas": 3, "storage": "1Gi"}},
            "unknown",
            {"sentinel": {"replicas": 3}, "redis": {"replicas": 9, "storage": "1Gi"}},
        ),
        ({"parts": [{"serviceVersion": "7.2"}]}, "7.2", {"parts": [{"serviceVersion": "NEW"}]}),
        ({"size": "1Gi", "text": 'a "b"\n\\ é 😀 {{ c }} << d >>', "on": [None, True, 1.5, {}]}, "unknown", None),
    ],
)
def test_the_skeleton_finds_the_count_and_the_version(seatrial, given, version, changed):
    write("example.yaml", widget(**given))
    seatrial("init", *OWN)
    assert (made_profile().versions, changed_resource()["spec"]) == ((version,), changed or given)


def test_an_example_from_a_live_cluster_loses_its_ties_to_it(seatrial, collected):
    live = widget() | {"status": {"ready": True}}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    live["metadata"] |= {"namespace": "prod", "uid": "1", "labels": {"tier": "a"}, "annotations": annotations}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "prod"}}
    write("example.yaml", namespace, secret("login", user="me"), live)
    seatrial("init", *OWN)
    portable = widget() | {"metadata": {"name": "db", "labels": {"tier": "a"}}}
    assert changed_resource() == [secret("login", user="me"), portable]
    assert len(collected()) == 4


@pytest.mark.parametrize(
    ("files", "parts", "namespace"),
    [
        ({"all.yaml": [OPERATOR]}, [Manifests, Manifests], "widgets"),
        ({"all.yaml": [WIDGETS, OPERATOR]}, [Manifests], "widgets"),
        ({"Chart.yaml": [{}]}, [Manifests, Helm], "widget-system"),
        ({"Chart.yaml": [{}], "crds/widgets.yaml": [WIDGETS]}, [Helm], "widget-system"),
        ({"kustomization.yaml": [{}]}, [Kustomize], "widget-system"),
    ],
)
def test_the_skeleton_installs_the_crds_once(seatrial, files, parts, namespace):
    for name, objects in files.items():
        write(f"deploy/{name}", *objects)
    seatrial("init", *OWN, "--install=deploy")
    profile = made_profile()
    assert ([type(part) for part in profile.install()], profile.operator_namespace) == (parts, namespace)
    assert Path(next(iter(vars(profile.install()[-1]).values()))).samefile("deploy")


def test_the_crds_may_be_a_folder(seatrial):
    other = copy.deepcopy(WIDGETS)
    other["spec"]["names"]["kind"] = "Backup"
    write("crds/backup.yaml", other)
    write("crds/widget.yaml", WIDGETS)
    seatrial("init", "--crd=crds", "--example=example.yaml")
    assert made_profile().kind.name == "Widget"


def test_a_resource_without_conditions_gets_a_ready_method(seatrial):
    plain = copy.deepcopy(WIDGETS)
    plain["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"properties": {"spec": {"type": "object"}}}
    write("crd.yaml", plain)
    seatrial("init", *OWN)
    assert made_profile().ready(None) is True


def guesses():
    return "\n".join(line for line in Path("e2e/test_widget.py").read_text().splitlines() if "GUESS" in line)


def test_what_the_example_names_is_made_or_marked(seatrial, collected):
    spec = {
        "rootPasswordSecretKeyRef": {"name": "login", "key": "root"},
        "tls": {"secretName": "certificate"},
        "settings": [{"configMapRef": {"name": "given"}}, {"kind": "ConfigMap", "name": "tuning"}],
        "additionalConfig": "more-settings",
        "secretKey": "no-name",
    }
    write("example.yaml", config_map("given"), widget(**spec))
    seatrial("init", *OWN)
    made, given, _ = changed_resource()
    assert (made["metadata"]["name"], list(made["stringData"]), given) == ("login", ["root"], config_map("given"))
    assert re.findall(r"names the (.*)\.", guesses()) == [
        'Secret "certificate"',
        'ConfigMap "tuning"',
        'ConfigMap "more-settings"',
    ]
    assert len(collected()) == 4


@pytest.mark.parametrize(
    ("spec", "secrets", "user", "password"),
    [
        ({"dbSecret": {"name": "a", "key": "password"}}, [], "", SecretKey("a", "password")),
        ({"auth": {"existingSecret": "a", "secretKey": "token"}}, [], "", SecretKey("a", "token")),
        ({"auth": {"secretPath": "a"}}, [], "", SecretKey("a", "password")),
        (
            {"image": "mysql:8", "secretsName": "a"},
            [secret("a", monitor="1", root="2")],
            "root",
            SecretKey("a", "root"),
        ),
        ({}, [secret("a", username="me", password="1")], SecretKey("a", "username"), SecretKey("a", "password")),
        ({"auth": {"password": 'a"b'}}, [], "", "Only-for-tests-1"),
        (
            {"backup": {"passwordSecret": "a"}, "tls": {"secretName": "b"}, "imagePullSecrets": [{"name": "c"}]},
            [],
            "",
            "",
        ),
    ],
)
def test_the_login_comes_from_the_example(seatrial, spec, secrets, user, password):
    write("example.yaml", *secrets, widget(**spec))
    seatrial("init", *OWN)
    connection = made_profile().connection("db")
    assert (connection.user, connection.password) == (user, password)


def test_no_secret_of_the_example_is_copied(seatrial):
    planter = Planter(Random(0))
    write("example.yaml", *planter.everything()[0])
    assert seatrial("init", *OWN)[0] == 0
    assert planter.leaks(Path("e2e/test_widget.py").read_text()) == []
    assert changed_resource()[-1]["spec"]["parts"][-1]["adminPassword"] == 12345678


def test_a_password_is_replaced_alike_wherever_it_stands(seatrial):
    def example(password):
        login = secret("login", username="me", uri=f"postgres://me:{password}@db/shop")
        login["data"] = {"password": base64.b64encode(password.encode()).decode()}
        return [login, widget(image="postgres", auth={"rootPassword": password})]

    write("example.yaml", *example("postgres"))
    seatrial("init", *OWN)
    (login, resource), (expected_login, expected) = changed_resource(), example("Only-for-tests-1")
    assert (login, resource["spec"]) == (expected_login, expected["spec"])
    assert '#   "Widget/mine spec.auth.rootPassword"' in Path("e2e/test_widget.py").read_text()


ANYWHERE = OPERATOR | {"metadata": {"name": "operator"}, "spec": {"template": {"spec": {"serviceAccountName": "it"}}}}
BINDING = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "operator"},
    "subjects": [{"name": "prometheus", "namespace": "monitoring"}, {"name": "it", "namespace": "widgets"}],
}


@pytest.mark.parametrize(
    "files",
    [
        {"all.yaml": [ANYWHERE, BINDING]},
        {"all.yaml": [ANYWHERE], "kustomization.yaml": [{"namespace": "widgets", "resources": ["all.yaml"]}]},
        {"templates/all.yaml": [OPERATOR], "Chart.yaml": [{"apiVersion": "v2", "name": "it", "version": "1.0.0"}]},
    ],
)
def test_the_namespace_comes_from_the_installation(seatrial, files):
    for name, objects in files.items():
        write(f"deploy/{name}", *objects)
    seatrial("init", *OWN, "--install=deploy")
    assert (made_profile().operator_namespace, "operator_namespace" in guesses()) == ("widgets", False)


def with_status(**fields):
    return {"validation": {"openAPIV3Schema": {"properties": {"status": {"properties": fields}}}}}


@pytest.mark.parametrize(
    ("spec", "conditions", "guess"),
    [
        (with_status(conditions={"type": "array"}), [], ["sets the condition Ready"]),
        ({}, [], ["sets the condition Ready"]),
        (with_status(phase={"type": "string"}), [], ["has no conditions"]),
        (with_status(conditions={"items": {"properties": {"type": {"enum": ["Ready"]}}}}), [], []),
        ({"additionalPrinterColumns": [{"JSONPath": '.status.conditions[?(@.type=="Ready")].status'}]}, [], []),
        ({}, [{"type": "Ready", "status": "True"}], []),
    ],
)
def test_a_ready_condition_is_a_guess_unless_it_is_shown_also_in_a_v1beta1_crd(seatrial, spec, conditions, guess):
    named = {"group": "example.com", "version": "v1", "names": WIDGETS["spec"]["names"]}
    write("crd.yaml", WIDGETS | {"apiVersion": "apiextensions.k8s.io/v1beta1", "spec": named | spec})
    write("example.yaml", widget() | {"status": {"conditions": conditions}})
    seatrial("init", *OWN)
    assert re.findall("sets the condition Ready|has no conditions", guesses()) == guess
