"""Faults that overlap, end too soon, or have to follow their peers, on bare pods. proofs/test_faults.py runs these."""

from types import SimpleNamespace

import pytest

from proofs.inner.objects import python_pod
from seatrial import Kill, Member, Partition, deleted, has_condition
from seatrial.faults import node_failures, static_pods
from seatrial.faults.cut import Cut
from seatrial.handles.cluster import scope_of
from seatrial.model.errors import Inconclusive
from tests.support.needs import eventually

pytestmark = pytest.mark.disruptive
PORT = 8080
SERVE = f"import socket\ns = socket.create_server(('', {PORT}))\nwhile True: s.accept()[0].close()"


def start(cluster, *names):
    for name in names:
        pod = python_pod(cluster, name, SERVE)
        pod["metadata"]["labels"] = {"name": name} | ({"member": "yes"} if name != "client" else {})
        cluster.apply(pod)
    return [member_of(cluster.wait("Pod", name, has_condition("Ready"))) for name in names]


def member_of(pod):
    return Member(pod["metadata"]["name"], pod["spec"].get("nodeName", ""), pod["status"].get("podIP", ""), pod)


def partitioned(cluster, member):
    def members():
        return list(map(member_of, cluster.list("Pod", {"member": "yes"})))

    profile = SimpleNamespace(connection=lambda _: SimpleNamespace(port=PORT))
    scope_of(cluster).databases["bare"] = SimpleNamespace(name="bare", profile=profile, members=members, delete=list)
    return cluster.inject(Partition(member))


def reaches(cluster, member, address):
    program = f"import socket; socket.create_connection(('{address}', {PORT}), 1)"
    return cluster.exec(member.name, ["python3", "-Sc", program]).code == 0


def service_to(cluster, name):
    spec = {"selector": {"name": name}, "ports": [{"port": PORT}]}
    [made] = cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    return made["spec"]["clusterIP"]


def test_a_cut_outlasts_another_on_the_same_pod(cluster):
    one, two = start(cluster, "one", "two")
    with partitioned(cluster, one):
        with cluster.inject(Cut().between_api_and([one.pod], "Cut off", cluster._access)):
            pass
        assert not reaches(cluster, one, two.address)
    assert reaches(cluster, one, two.address)


def test_a_cut_outlasts_a_kill(cluster):
    one, two = start(cluster, "one", "two")
    with partitioned(cluster, one):
        with cluster.inject(Kill(one)):
            pass
        cluster.wait("Pod", "one", has_condition("Ready"))
        assert not reaches(cluster, two, one.address)


def test_a_partition_covers_the_service_of_a_peer_and_spares_clients(cluster):
    to_one, to_two = service_to(cluster, "one"), service_to(cluster, "two")
    one, _, client = start(cluster, "one", "two", "client")
    eventually(lambda: reaches(cluster, one, to_two) and reaches(cluster, client, to_one))
    with partitioned(cluster, one):
        assert not reaches(cluster, one, to_two)
        assert reaches(cluster, client, to_one)
    assert reaches(cluster, one, to_two)


def test_a_partition_follows_a_peer_to_its_new_address(cluster):
    one, two = start(cluster, "one", "two")
    with partitioned(cluster, one):
        cluster.delete("Pod", "two")
        cluster.wait("Pod", "two", deleted)
        [again] = start(cluster, "two")
        assert again.address != two.address
        eventually(lambda: not reaches(cluster, again, one.address), 10)
    assert reaches(cluster, again, one.address)


def test_a_cut_that_ends_early_proves_nothing(cluster):
    one, _ = start(cluster, "one", "two")
    with pytest.raises(Inconclusive, match="did not hold"), partitioned(cluster, one) as fault:
        fault._episodes[0].fault._order(cluster._access, "mend")


def test_a_cut_may_end_with_its_pod(cluster):
    one, _ = start(cluster, "one", "two")
    with partitioned(cluster, one):
        cluster.delete("Pod", "one")
        cluster.wait("Pod", "one", deleted)


def test_drop_inbound_outlasts_drop_outbound_and_is_missed_once_it_is_gone(cluster):
    node = cluster.workers()[-1]
    address = node_failures._address(cluster.get("Node", node))
    with (
        pytest.raises(Inconclusive, match="did not hold"),
        cluster.node_down(node, how="drop-inbound", brief=True) as fault,
    ):
        with cluster.node_down(node, how="drop-outbound", brief=True):
            pass
        assert not node_failures._answers(cluster._access, address)
        fault._episodes[0].fault.undo(cluster._access)


def test_a_scheduler_that_returns_early_proves_nothing(cluster):
    with pytest.raises(Inconclusive, match="a new pod was placed"), cluster.scheduler_down():
        static_pods.on_control_planes(cluster._access, static_pods.start("kube-scheduler"))
        start(cluster, "one")
