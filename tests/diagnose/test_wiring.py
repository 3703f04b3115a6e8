"""The rules for pods that run and are wired wrongly, each beside its healthy twin."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot

NOW = 1_800_000_000.0
LONG_AGO = format_time(NOW - 3600)


def named(kind, name, **content):
    metadata = {"name": name, "namespace": "shop", "labels": {"app": name.removesuffix("-0")}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata | {"creationTimestamp": LONG_AGO}, **content}


def pod(name, **container):
    status = {"name": "main", "ready": True, "state": {"running": {"startedAt": LONG_AGO}}}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}
    return named(
        "Pod",
        name,
        spec={"nodeName": "worker", "containers": [{"name": "main", **container}]},
        status={"phase": "Running", "conditions": [ready], "containerStatuses": [status]},
    )


def client(address):
    return pod("web-0", env=[{"name": "DB_URL", "value": address}])


def service(*protocols):
    ports = [{"port": 5432, "protocol": protocol} for protocol in protocols or ["TCP"]]
    return named("Service", "db", spec={"clusterIP": "10.96.0.9", "selector": {"app": "db"}, "ports": ports})


DB = pod("db-0", ports=[{"containerPort": 5432}])


def causes(*objects, said="", ago=0, **fields):
    lines = [LogLine(NOW - ago - second, f"WARN {said}") for second in (3, 2, 1)] if said else []
    snapshot = Snapshot(
        now=NOW,
        objects=list(objects),
        logs={LogSource("shop", "web-0", "main"): lines},
        complete=frozenset((kind, "shop") for kind in ("Pod", "Service", "PersistentVolumeClaim")),
        **fields,
    )
    return [finding.cause for finding in diagnose(snapshot, on_error=pytest.fail)]


def test_a_variable_with_the_wrong_port_counts_if_a_log_complains():
    objects, said = (client("postgres://app@db:5433/shop"), service(), DB), "10.96.0.9:5433: Connection refused"
    assert causes(*objects, said=said) == ["service.port"]
    assert causes(*objects) == causes(*objects, said=said, ago=600) == []


@pytest.mark.parametrize("said", ["lookup database: no such host", "name resolver error: produced zero addresses"])
def test_a_variable_that_names_no_service(said):
    assert causes(client("database:5432"), service(), DB, said=said)[0] == "service.missing"
    assert causes(client("database:5432"), service(), DB) == []
    assert causes(client("database:5432"), service(), DB, said="lookup example.com: no such host") == [
        "container.name-unresolved"
    ]


def test_a_service_that_forwards_udp_to_a_tcp_server():
    probed = pod("db-0", ports=[{"containerPort": 5432}], readinessProbe={"tcpSocket": {"port": 5432}})
    assert causes(service("UDP"), probed) == ["service.protocol"]
    assert causes(service("UDP"), DB, client("db:5432"), said="dial tcp db:5432: refused") == ["service.protocol"]
    assert causes(service("UDP"), DB) == causes(service("UDP", "TCP"), probed) == []


def test_a_mistyped_selector_is_compared_with_the_nearest_pod():
    mistyped = service()
    mistyped["spec"]["selector"] = {"app": "order-service"}
    snapshot = Snapshot(
        now=NOW,
        objects=[mistyped, pod("other-service-0"), pod("orders-service-0")],
        complete=frozenset({("Pod", "shop")}),
    )
    assert "Pod/orders-service-0 has" in diagnose(snapshot)[0].summary


def test_zero_replicas_count_only_where_a_running_pod_is_pointed_there():
    idle = named("Deployment", "db", spec={"replicas": 0, "template": {"metadata": {"labels": {"app": "db"}}}})
    settings = named("ConfigMap", "web-settings", data={"routes": "orders: http://db/orders"})
    assert causes(idle, service(), client("db:5432")) == ["service.scaled-to-zero"]
    assert causes(idle, service(), pod("web-0"), settings) == ["service.scaled-to-zero"]
    assert causes(idle, service(), client("db-archive")) == causes(idle, service(), settings) == []
    idle["metadata"]["ownerReferences"] = [{"kind": "Postgres", "name": "hibernating"}]
    assert causes(idle, service(), client("db:5432")) == []


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({"ports": [{"containerPort": 5432}]}, "container.port-taken"),
        ({"args": ["--web.listen-address=:5432"]}, "container.port-taken"),
        ({"args": ["--web.listen-address=:9187", "--target=localhost:5432"]}, "container.crash"),
        ({"ports": [{"containerPort": 5432, "protocol": "UDP"}]}, "container.crash"),
    ],
)
def test_a_sidecar_on_the_port_of_a_crashing_container(sidecar, cause):
    crashing = pod("db-0", **sidecar)
    crashing["spec"]["containers"].append({"name": "db", "ports": [{"containerPort": 5432}]})
    crashing["status"]["containerStatuses"].append({"name": "db", "state": {"terminated": {"exitCode": 1}}})
    crashing["status"]["conditions"] = []
    assert causes(crashing)[0] == cause


def test_connections_that_get_no_answer_from_a_sound_service():
    objects, said = (client("db:5432"), service(), DB), "dial tcp 10.96.0.9:5432: i/o timeout"
    assert causes(*objects, said=said) == ["service.unreachable"]
    assert causes(*objects, said=said, ago=600) == causes(*objects, said=said, faults=("a partition",)) == []
    assert causes(*objects, said="query on db:5432 timed out") == []


@pytest.mark.parametrize(("used", "cause"), [("9Gi", "admission.quota"), ("1Gi", "storage.claim-missing")])
def test_a_missing_claim_under_a_quota(used, cause):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    waiting = named("Pod", "db-0", spec={"volumes": volumes}, status={"phase": "Pending"})
    quota = named(
        "ResourceQuota", "team", status={"hard": {"requests.storage": "10Gi"}, "used": {"requests.storage": used}}
    )
    assert causes(waiting, quota)[0] == cause
