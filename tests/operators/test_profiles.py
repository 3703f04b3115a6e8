"""Each profile's reading of ready, primary and upgraded, on statuses recorded from its real operator.

A line of statuses/NAME.jsonl is one moment of a run in docs/explanation/verified.md: the version that the test
had asked for, and the resource's status and members, cut down to what a profile may read.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from seatrial import CloudNativePG, Kind, KubeBlocks, Member, Spec, State, TiDB, has_new_primary, ready
from seatrial.model.errors import UsageError
from seatrial.model.objects import has_labels, name_of
from seatrial.profile.profile import example_spec
from seatrial.profile.state import Meddling

PROFILES = {
    "cnpg": CloudNativePG(versions=("17.5", "17.6")),
    "tidb": TiDB(pd_only=True),
    "kubeblocks": KubeBlocks(replicas=1, versions=("8.0.32", "8.0.33")),
}
STUCK = "stuck on a broken image, with a good version asked for"
POWER_CUT = "the primary's node has just lost power"
# The operator's word on ready, the primary, and how many members run the version that was asked for.
READINGS = {
    "cnpg": {
        "creating": (False, None, 0),
        "created": (True, "db-1", 3),
        STUCK: (False, "db-1", 0),
        "upgraded": (True, "db-1", 3),
        POWER_CUT: (True, "db-1", 3),
        "the node is NotReady": (False, "db-2", 3),
    },
    "tidb": {
        "creating": (False, None, 3),
        "created": (True, "db-pd-2", 3),
        STUCK: (False, None, 0),
        "upgraded": (True, "db-pd-2", 3),
        POWER_CUT: (True, "db-pd-0", 3),
        "the node is NotReady": (False, "db-pd-1", 3),
    },
    "kubeblocks": {
        "creating": (False, None, 1),
        "created": (True, "db-mysql-0", 1),
        STUCK: (False, None, 0),
        "upgraded": (True, "db-mysql-0", 1),
        POWER_CUT: (True, "db-mysql-0", 1),
        "the node is NotReady": (False, "db-mysql-0", 1),
    },
}


def moments(operator):
    lines = Path(__file__).with_name("statuses").joinpath(f"{operator}.jsonl").read_text().splitlines()
    return {moment["moment"]: moment for moment in map(json.loads, lines)}


def spec_of(operator, version):
    """The run's images were local builds, so their names come from the recording."""
    profile = PROFILES[operator]
    pods = [obj for moment in moments(operator).values() for obj in moment["objects"] if obj["kind"] == "Pod"]
    images = {pod["spec"]["containers"][0]["image"] for pod in pods}
    named = tuple(image for image in images if image.endswith(f":{version}") and profile.images(version))
    return Spec(name="db", namespace="test", replicas=profile.replicas, version=version, images=named)


def state_of(operator, moment, version=None):
    recorded = moments(operator)[moment]

    def listed(kind, labels=None):
        return [obj for obj in recorded["objects"] if Kind.of(obj) == kind and has_labels(obj, labels or {})]

    view = SimpleNamespace(list=listed, get=lambda kind, name: {name_of(obj): obj for obj in listed(kind)}.get(name))
    return State(view, PROFILES[operator], spec_of(operator, version or recorded["version"]), Meddling())


@pytest.mark.parametrize(("operator", "moment"), [(name, moment) for name in READINGS for moment in READINGS[name]])
def test_the_reading(operator, moment):
    profile, state = PROFILES[operator], state_of(operator, moment)
    upgraded = sum(state.runs(member) for member in state.members)
    assert (bool(profile.ready(state)), profile.primary(state), upgraded) == READINGS[operator][moment]


@pytest.mark.parametrize("operator", READINGS)
def test_a_status_from_before_the_change_shows_no_member_upgraded(operator):
    state = state_of(operator, "created", version=moments(operator)["upgraded"]["version"])
    assert len(state.members) == PROFILES[operator].replicas
    assert not any(state.runs(member) for member in state.members)


def test_cloudnativepgs_healthy_phase_is_not_believed_about_a_newer_spec():
    state = state_of("cnpg", "created", version="17.6")
    assert state.field("status.phase") == "Cluster in healthy state"
    assert not PROFILES["cnpg"].ready(state)


@pytest.mark.parametrize(("operator", "is_blamed"), [("tidb", True), ("cnpg", False)])
def test_an_operator_that_calls_outdated_members_ready_is_named(operator, is_blamed):
    state = state_of(operator, "created", version=moments(operator)["upgraded"]["version"])
    for member in state.members:  # the recording leaves out the pods' conditions
        member.pod["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    verdict = ready(state)
    assert not verdict
    assert verdict.seen.endswith("yet the operator calls it ready") == is_blamed


@pytest.mark.parametrize(("old_is_ready", "primary"), [("False", "new"), ("True", None)])
def test_kubeblocks_label_on_a_dead_member_does_not_hide_its_successor(old_is_ready, primary):
    def labelled(name, is_ready):
        status = {"conditions": [{"type": "Ready", "status": is_ready}]}
        return Member(name, "", "", {"metadata": {"labels": {"kubeblocks.io/role": "primary"}}, "status": status})

    state = SimpleNamespace(members=[labelled("old", old_is_ready), labelled("new", "True")])
    assert KubeBlocks().primary(state) == primary


def test_a_primary_is_not_new_before_any_fault():
    with pytest.raises(UsageError, match="there has been none"):
        has_new_primary(state_of("cnpg", "created"))


class WithSidecars(CloudNativePG):
    versions = ("17.5", "17.6")

    def images(self, version):
        return [f"example.com/db:{version}", "example.com/exporter:3", f"example.com/agent:{version}"]


@pytest.mark.parametrize(
    ("images", "runs"),
    [
        ("db:17.6 exporter:3 agent:17.6", True),
        ("db:17.5 exporter:3 agent:17.5", False),
        ("db:17.5 exporter:3 agent:17.6", False),
        ("db-0123456789ab:17.5 exporter:3", False),  # a local build, under its name in the cluster
        ("seatrial.invalid/missing-0:17.6-broken exporter:3", False),
        ("db:17.6 mesh:1", True),
        ("db:17.6 db:17.5", True),  # a helper that is pinned to the older image
        ("exporter:3 mesh:1", True),  # a member that no upgrade changes
        ("mesh:1", False),
    ],
)
def test_a_sidecar_does_not_decide_the_version(images, runs):
    profile = WithSidecars()
    spec = Spec(name="db", namespace="test", replicas=1, version="17.6", images=tuple(profile.images("17.6")))
    assert profile.runs(member_with(images), spec) == runs


@pytest.mark.parametrize(
    ("images", "runs"),
    [("db:17.6 backup:17.5", True), ("db:17.5 backup:17.6", False), ("mesh:1 db:17.6", True), ("db:17.60", False)],
)
def test_nor_does_it_where_only_the_tags_tell(images, runs):
    spec = Spec(name="db", namespace="test", replicas=1, version="17.6")
    assert PROFILES["cnpg"].runs(member_with(images), spec) == runs


def member_with(images):
    containers = [{"image": image if "/" in image else f"example.com/{image}"} for image in images.split()]
    return Member("db-0", "", "", {"spec": {"containers": containers}})


def test_kubeblocks_reaches_a_definition_with_no_login_through_the_service_that_it_asks_for():
    profile = KubeBlocks(component="etcd", protocol="etcd", account="", service="client")
    connection = profile.connection("db")
    assert (connection.service, connection.user, connection.password) == ("db-etcd-client", "", "")
    assert profile.resource(example_spec(profile))["spec"]["componentSpecs"][0]["services"] == [{"name": "client"}]


@pytest.mark.parametrize(("generation", "runs"), [(1, True), (2, False), (None, False)])
def test_a_status_may_name_another_tag_only_in_a_pod_that_was_never_changed(generation, runs):
    old, new = "example.com/postgresql:17.5", "example.com/postgresql:17.6"
    spec = Spec(name="db", namespace="test", replicas=1, version="17.6", images=(new,))
    pod = {
        "metadata": {"name": "db-1", "generation": generation},
        "spec": {"containers": [{"name": "postgres", "image": new}]},
        "status": {"containerStatuses": [{"name": "postgres", "image": old}]},
    }
    state = State(None, PROFILES["cnpg"], spec, Meddling(earlier_images={old}))
    assert state.runs(Member("db-1", "", "", pod)) == runs
