"""How images reach kind's nodes."""

import pytest

from seatrial import Manifests
from seatrial.host.documents import parse_objects
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.profile.installation import Installation
from seatrial.provision.install.images import Images
from seatrial.provision.providers.kind.provider import KindProvider
from seatrial.provision.providers.records import ClusterRecord
from tests.provision.test_install import DEPLOYMENT
from tests.support.docker_engine import digest_of, image, key_of
from tests.support.stage import Widgets

POSTGRES, PUBLIC, MINE = "docker.io/library/postgres:17", image("public"), image("mine")


@pytest.fixture
def provider(engine):
    engine.nodes, engine.registry = {"one": {}, "two": {}}, {POSTGRES: PUBLIC}
    made = KindProvider(ClusterRecord("mine", "kind", {}, created=True), Steps())
    made.notes = []
    made.steps.note = made.notes.append
    return made


def deliver(provider, *references, options=()):
    images = Images(provider, options)
    images.require(references)
    images.deliver()
    return images


def test_an_image_is_pulled_once_for_all_nodes_workers_and_clusters(engine, provider):
    assert deliver(provider, "postgres:17", POSTGRES).replaced == {}
    assert engine.nodes == {"one": {POSTGRES: PUBLIC}, "two": {POSTGRES: PUBLIC}}
    engine.lookups.clear()
    deliver(provider, "postgres:17")
    assert engine.lookups == []
    engine.nodes = {"new": {}}
    deliver(provider, "postgres:17")
    assert engine.nodes == {"new": {POSTGRES: PUBLIC}}
    assert engine.pulls == list(engine.images) == [f"docker.io/library/postgres@{digest_of(PUBLIC)}"]


def test_the_users_own_image_of_that_name_is_neither_tested_nor_replaced(engine, provider):
    engine.images[POSTGRES] = MINE
    deliver(provider, "postgres:17")
    assert (engine.nodes["one"], engine.images[POSTGRES]) == ({POSTGRES: PUBLIC}, MINE)


@pytest.mark.parametrize("tag", ["", ":16"])
def test_a_pinned_image_is_loaded_under_the_name_that_the_kubelet_asks_for(engine, provider, tag):
    deliver(provider, f"postgres{tag}@{digest_of(PUBLIC)}")
    assert engine.nodes["one"] == {f"docker.io/library/postgres@{digest_of(PUBLIC)}": PUBLIC}


def test_what_the_engine_may_not_pull_is_left_to_the_nodes(engine, provider):
    deliver(provider, "acme/private:1", "postgres:17")
    assert engine.nodes["one"] == {POSTGRES: PUBLIC}
    [note] = provider.notes
    assert note.startswith("Each node will pull acme/private:1 for itself: ") and "access denied" in note


def test_nothing_is_pulled_without_a_network_or_while_the_cluster_is_being_made(engine, provider):
    provider.record.created = False
    images = deliver(provider, "postgres:17")
    assert engine.pulls == []
    provider.record.created = True
    images.deliver()
    assert engine.nodes["one"] == {POSTGRES: PUBLIC}
    engine.registry, engine.nodes = None, {"one": {}}
    images.expect(["quay.io/acme/tool:1"])
    images.deliver()
    assert (engine.nodes, provider.notes) == ({"one": {}}, [])


def test_the_images_of_the_operator_the_resource_and_both_versions_are_there_before_the_first_test(engine, provider):
    class WithCatalogue(Widgets):
        def install(self):
            releases = [{"images": {"tools": f"example.com/tools:{version}"}} for version in ("0.9", "1.0", "1.1")]
            catalogue = {"apiVersion": "a.io/v1", "kind": "Catalogue", "metadata": {"name": "it"}, "spec": releases}
            return [Manifests([*parse_objects(DEPLOYMENT, "it"), catalogue])]

        def resource(self, spec):
            return super().resource(spec) | {"helper": {"image": "busybox:1", "address": "postgres:17"}}

    ours = [f"example.com/{name}:{version}" for name in ("db", "tools") for version in ("1.0", "1.1")]
    wanted = {key_of(name) for name in ("acme/operator:1.0", "busybox:1", *ours)}
    engine.registry |= {name: image(name) for name in (*wanted, "example.com/tools:0.9")}
    images = Images(provider, ())
    Installation(WithCatalogue(), Settings(), images, "1.34")
    images.deliver()
    assert engine.nodes["one"] == {name: image(name) for name in wanted}


@pytest.mark.parametrize("has_transfer_service", [True, False])
@pytest.mark.parametrize("snapshotter", ["overlayfs", "native", "fuse-overlayfs"])
def test_a_local_image_is_loaded_on_any_file_system(engine, provider, snapshotter, has_transfer_service):
    engine.snapshotter, engine.has_transfer_service = snapshotter, has_transfer_service
    engine.images[key_of("mine:dev")] = MINE
    name = deliver(provider, "postgres:17", options=["postgres=mine:dev"]).replaced["postgres:17"]
    assert (engine.nodes, engine.pulls) == ({"one": {name: MINE}, "two": {name: MINE}}, [])
