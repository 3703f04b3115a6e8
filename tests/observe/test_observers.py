"""An error on a watch's thread neither ends the watch nor goes unsaid. On a real API server."""

import contextlib

import pytest

from seatrial.model import kinds
from seatrial.model.settings import Settings
from seatrial.model.steps import Listener, Steps
from seatrial.observe import feed as feeds
from seatrial.observe.mirror import Mirror
from seatrial.provision.providers.existing import ExistingProvider
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session.recordings import Recordings
from tests.support.needs import eventually
from tests.support.objects import config_map


class Names:
    def __init__(self):
        self.seen = []

    def changed(self, obj, *, deleted):
        self.seen.append(obj["metadata"]["name"])

    def synced(self, feed): ...
    def interrupted(self, feed, reason): ...


def broken(method, error):
    def fail(*_, **__):
        raise error

    return type("Broken", (Names,), {method: fail})()


@pytest.mark.parametrize("error", [KeyError("status"), pytest.skip.Exception("in a profile")], ids=["error", "skip"])
@pytest.mark.parametrize("method", ["changed", "synced", "interrupted"])
def test_the_watch_and_the_other_observers_outlive_an_observers_error(kube, namespace, method, error):
    with contextlib.closing(Mirror(kube)) as mirror:
        mirror.observers += [broken(method, error), later := Names()]
        kube.apply(config_map("first"), namespace)
        feed = mirror.feed(kinds.CONFIG_MAP, namespace)
        mirror.settle(10)
        feed._version = "not a version"  # the server refuses to resume from it
        feed._stream.cut()
        eventually(lambda: feed.error)
        feed._version = ""
        kube.apply(config_map("second"), namespace)
        eventually(lambda: later.seen == ["first", "second"] and feed.live)
        assert list(mirror.missed.values()) == [f"Broken.{method} raised {error!r}"]


def test_a_watch_that_breaks_does_not_look_alive_and_begins_again(kube, namespace, monkeypatch):
    with contextlib.closing(Mirror(kube)) as mirror, monkeypatch.context() as patch:
        feed = mirror.feed(kinds.CONFIG_MAP, namespace)
        mirror.settle(10)
        patch.setattr(feeds, "_on_shared_strings", lambda _: 1 / 0)
        kube.apply(config_map("a"), namespace)
        eventually(lambda: not feed.live)
        assert "ZeroDivisionError" in str(feed.error)
        assert not feed.error.transient  # which would pass for an outage, and excuse a crash of the operator
        patch.undo()
        eventually(lambda: feed.live and (namespace, "a") in feed.objects)
        assert list(mirror.missed.values()) == ["the watch of ConfigMap raised ZeroDivisionError('division by zero')"]


def test_the_summary_of_the_test_says_it_once(kube, namespace, tmp_path):
    said = []

    class Ear(Listener):
        def noted(self, text, details):
            said.extend([text] if details.get("summary") else [])

    provider = ExistingProvider(ClusterRecord("t", "existing", {}), Steps())
    recordings = Recordings(provider, kube, "python", Settings(), tmp_path, Steps(Ear()))
    with recordings.observe("t", namespace, {namespace: [kinds.CONFIG_MAP]}) as access:
        access.mirror.observers += [broken("changed", KeyError("status")), later := Names()]
        for name in "ab":
            kube.apply(config_map(name), namespace)
        eventually(lambda: later.seen == ["a", "b"])
    assert said == ["not checked: some changes in the cluster, since Broken.changed raised KeyError('status')"]
