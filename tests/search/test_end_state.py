"""Naming an operator's writes, and comparing end states."""

import pytest

from seatrial.provision.relay.pod.writes import names_of_write
from seatrial.search.end_state import Difference, differences, end_state


def named(name, version="1", generated="", **content):
    return {"metadata": {"name": name, "resourceVersion": version, "generateName": generated}, **content}


@pytest.mark.parametrize(
    ("verb", "old", "new", "name"),
    [
        ("create", {}, named("db-ns"), "create:things/db-NAMESPACE"),
        ("create", {}, named("db-x7k2p", generated="db-"), "create:things/db-*"),
        ("delete", named("db-2", generated="db-"), {}, "delete:things/db-2"),
        ("delete", named("pvc-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"), {}, "delete:things/pvc-*"),
        (
            "update",
            named("db", spec={"a": 3, "x": 1}),
            named("db", "2", spec={"a": 4, "x": 1}),
            "update:things/db:spec.a",
        ),
        ("update", named("db"), named("db", "2", status={"a": 1}), "update:things/db:status"),
        ("update", named("db"), named("db", "2"), ""),
    ],
)
def test_a_write_has_the_same_name_in_every_run(verb, old, new, name):
    assert "".join(names_of_write(verb, "things", "", old, new, "ns")[:1]) == name


def run(namespace, primary, minimum=2, members=3, token="same"):
    objects = [
        {"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": f"n{(number + primary) % 3}"}}
        | {"metadata": {"name": f"db-{number}", "namespace": namespace, "labels": {"primary": str(number == primary)}}}
        for number in range(members)
    ]
    status = {"primary": f"db-{primary}", "token": token}
    objects.append({"apiVersion": "example.com/v1", "kind": "Db", "metadata": {"name": "db"}, "status": status})
    objects.append(
        {"apiVersion": "policy/v1", "kind": "Budget", "metadata": {"name": "db"}, "spec": {"minAvailable": minimum}}
    )
    return end_state(objects, namespace, ["n0", "n1", "n2"])


UNDISTURBED = [run("one", primary=0, token="x"), run("two", primary=0, token="y")]


def test_another_primary_placement_or_token_is_no_difference():
    assert differences(UNDISTURBED, run("three", primary=2, token="z")) == []


def test_a_field_that_was_left_behind_is_named():
    assert list(map(str, differences(UNDISTURBED, run("three", 1, minimum=1)))) == [
        "Budget/db spec.minAvailable: 1; undisturbed, 2"
    ]


def test_long_values_are_shown_where_they_differ():
    alike = "x" * 300
    [difference] = differences([run("one", 0, token=f"{alike} old")] * 2, run("two", 0, token=f"{alike} new"))
    assert str(difference) == f"Db/db status.token: ...{'x' * 32} new; undisturbed, ...{'x' * 32} old"


@pytest.mark.parametrize(("usual", "other"), [("0/4000298", "0/40002B0"), ("20300102T145412", "20300102T145603")])
def test_a_place_in_the_log_or_a_time_is_no_difference(usual, other):
    assert differences([run("one", 0, token=usual)] * 2, run("two", 0, token=other)) == []


def test_a_missing_member_is_one_difference():
    assert list(map(str, differences(UNDISTURBED, run("three", 1, members=2)))) == ["Pod/db-N: 2 exist; undisturbed, 3"]


def test_a_count_of_writes_is_no_difference():
    def ended_at(generation):
        metadata = {"name": "db", "annotations": {"example.com/owner-generation": generation}}
        return end_state([{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata}], "ns", [])

    assert differences([ended_at("19"), ended_at("19")], ended_at("15")) == []


def test_a_value_that_several_members_have_is_shown_once():
    difference = Difference("Pod/db-N", "spec.tolerations[].key", ["a"] * 3, ["a"] * 3 + ["b"])
    assert str(difference) == "Pod/db-N spec.tolerations[].key: a (3 times), b; undisturbed, a (3 times)"


def test_a_service_that_leads_to_a_member_of_the_wrong_role_differs():
    def serving(pod, primary):
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "reads"}}
        metadata = {"name": "reads-x", "labels": {"kubernetes.io/service-name": "reads"}}
        endpoints = {"kind": "EndpointSlice", "metadata": metadata, "endpoints": [{"targetRef": {"name": pod}}]}
        return end_state([service, endpoints], "ns", [], primary)

    undisturbed = [serving("db-1", "db-0")] * 2
    assert differences(undisturbed, serving("db-0", "db-1")) == []
    assert list(map(str, differences(undisturbed, serving("db-1", "db-1")))) == [
        "Service/reads leads to: the primary; undisturbed, another pod"
    ]


def test_an_emptied_secret_differs_and_another_value_does_not():
    def holding(value):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"password": value}}
        return end_state([secret], "ns", [])

    assert differences([holding("YQ==")] * 2, holding("Yg==")) == []
    assert list(map(str, differences([holding("YQ==")] * 2, holding("")))) == [
        "Secret/db data.password: empty; undisturbed, set"
    ]
