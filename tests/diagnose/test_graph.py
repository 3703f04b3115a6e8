"""A cause comes before its effects, and what is known of one member is said together."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.screen import first_screen
from seatrial.model.objects import Ref
from tests.support.operated import HOUR, Operated, ago, condition, running_pod


def unready(pod, **status):
    pod["status"]["conditions"] = [condition("Ready", False)]
    pod["status"]["containerStatuses"][0] |= {"ready": False, **status}
    return pod


def beside_an_unready_member(name, **spec):
    """A pod that its liveness probe keeps killing, which by itself would be the first finding."""
    world = Operated(members=1)
    unready(world.pods[0])["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    service = world.add("Service", "orders-rw", None, {"selector": {"app": "db"}, "clusterIP": "10.96.0.7"})
    service["apiVersion"] = "v1"
    ended = {"exitCode": 137, "startedAt": ago(90), "finishedAt": ago(30)}
    other = unready(running_pod(name, "shop", "other:1", HOUR), restartCount=5, state={"terminated": ended})
    other["spec"]["containers"][0] |= spec
    world.objects.append(other)
    world.event("Killing", "Container main failed liveness probe", kind="Normal", last=30, about=other)
    return world, other


def blamed(world, **options):
    return [finding.object.name for finding in diagnose(world.snapshot(), **options) if finding.object.kind == "Pod"]


def test_a_database_comes_before_its_proxy():
    world, proxy = beside_an_unready_member("proxy-0")
    assert blamed(world) == ["proxy-0", "orders-db-0"]
    proxy["metadata"]["ownerReferences"] = [{"kind": "Store", "name": "orders"}]
    assert blamed(world) == ["orders-db-0", "proxy-0"]


def test_a_database_comes_before_a_client_that_is_set_to_use_it():
    world, _ = beside_an_unready_member("web-0", env=[{"name": "DB", "value": "postgres://orders-rw:5432/shop"}])
    assert blamed(world) == ["orders-db-0", "web-0"]


def test_a_database_comes_before_a_client_that_cannot_reach_it():
    world, client = beside_an_unready_member("web-0")
    world.log("ERROR connect to 10.96.0.7:5432: refused", first=40, last=40, pod=client)
    assert blamed(world) == ["orders-db-0", "web-0"]


def test_what_the_user_asked_about_comes_first():
    world, _ = beside_an_unready_member("web-0")
    assert blamed(world, asked_about={Ref.of(world.pods[0])}) == ["orders-db-0", "web-0"]
    assert blamed(world, asked_about={Ref.of(world.operator)}) == ["web-0", "orders-db-0"]


@pytest.mark.parametrize(
    ("status", "entry"),
    [
        ({"diverged": [1]}, "status.diverged has 1"),
        ({"roles": {"fenced": ["orders-db-1"], "all": [f"orders-db-{n}" for n in range(3)]}}, "fenced has orders-db-1"),
        (
            {"members": [{"name": f"orders-db-{n}", "mode": "Apart" if n == 1 else "Joined"} for n in range(3)]},
            "status.members[orders-db-1].mode is Apart",
        ),
    ],
)
def test_a_members_finding_has_what_the_status_says_of_it_alone(status, entry):
    world = Operated(status)
    unready(world.pods[1])
    first = world.assert_first("container.readiness-probe", entry)
    assert (first.evidence[-1].count("status."), "port and path" in first.advice) == (1, False)


def test_the_last_log_lines_are_not_those_of_an_idle_neighbour():
    world = Operated()
    webhook = running_pod("a-webhook-0", "system", "webhook:1", HOUR)
    world.objects.append(webhook)
    world.log("serving", first=1, last=1, pod=webhook).log("shop/orders: waiting", first=3, last=3)
    for pod in world.pods:
        world.log("streaming", first=9, last=9, pod=pod)
    shown = first_screen(world.snapshot(), [], "shop").partition("Last log lines\n")[2]
    assert [line.split("/")[0].strip() for line in shown.split("\n")] == [
        "store-operator-0",
        "orders-db-0",
        "orders-db-1",
    ]
