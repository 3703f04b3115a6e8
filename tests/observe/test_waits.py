"""Watches, waits and the recorder, against a real API server that restarts, forgets and falls silent."""

import base64
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from seatrial import Condition, Finding, Ref, WaitTimeout, deleted, has_condition, has_field
from seatrial.explain.explanation import explain_paths
from seatrial.model import kinds
from seatrial.model.errors import BrokenPromise
from seatrial.model.objects import Kind, name_of
from seatrial.observe.record.playback import Recording
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Wait
from tests.support.needs import ROOT, eventually
from tests.support.objects import WIDGETS, config_map, event, pod, secret

WIDGET = Kind("example.com/v1", "Widget")


def names_in(cluster, kind):
    return sorted(map(name_of, cluster.mirror.objects(cluster.mirror.feed(kind, cluster.namespace))))


def steps_of(cluster):
    cluster.recorder.files.flush()
    return list(Recording(cluster.recorder.folder).records("steps.jsonl"))


def stuck_on_image(kube, namespace, message="not found"):
    kube.apply(pod("db-0", nodeName="n"), namespace)
    waiting = {"reason": "ErrImagePull", "message": f'failed to pull "example.com/db:1": {message}'}
    status = {
        "name": "db",
        "image": "",
        "imageID": "",
        "ready": False,
        "restartCount": 0,
        "state": {"waiting": waiting},
    }
    path = kube.path(kinds.POD, namespace, "db-0") + "/status"
    kube.request("PATCH", path, {"status": {"containerStatuses": [status]}}, "application/merge-patch+json")


def test_a_wait_ends_when_the_change_arrives(observed, kube, namespace):
    cluster = observed()
    threading.Timer(0.2, kube.apply, (config_map("a", state="done"), namespace)).start()
    assert cluster.wait("ConfigMap", "a", has_field("data.state", "done"))["data"] == {"state": "done"}
    kube.delete(kinds.CONFIG_MAP, namespace, "a")
    assert cluster.wait("ConfigMap", "a", deleted) == {}


def test_ready_about_an_old_spec_does_not_count(observed, kube, namespace):
    kube.apply(WIDGETS)
    eventually(lambda: WIDGET in kube.served_kinds())
    kube.apply(
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}, namespace
    )
    status = {"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}}
    kube.request("PATCH", kube.path(WIDGET, namespace, "w") + "/status", status, "application/merge-patch+json")
    cluster = observed()
    cluster.wait("Widget", "w", has_condition("Ready"))
    cluster.patch("Widget", "w", {"spec": {"size": 2}})
    with pytest.raises(WaitTimeout, match="about generation 1, and the spec is at 2"):
        cluster.wait("Widget", "w", has_condition("Ready"), timeout=0.5)


def test_a_watch_that_died_in_silence_cannot_satisfy_a_wait(observed, kube, namespace, proxy):
    kube.apply(config_map("a", state="good"), namespace)
    cluster = observed(proxy.kubeconfig)
    cluster.wait("ConfigMap", "a", has_field("data.state", "good"))
    cluster.mirror.kube.close()  # only the watches stay open, and so only they fall silent
    proxy.silence_open_connections()
    kube.apply(config_map("a", state="bad"), namespace)
    with pytest.raises(WaitTimeout, match=r"data\.state is 'bad'"):
        cluster.wait("ConfigMap", "a", has_field("data.state", "good"), timeout=6)


def test_a_silent_watch_is_replaced_and_misses_nothing(observed, kube, namespace, proxy):
    cluster = observed(proxy.kubeconfig, silence=0.5)
    proxy.silence_open_connections()
    kube.apply(config_map("brief"), namespace)
    kube.delete(kinds.CONFIG_MAP, namespace, "brief")
    kube.apply(config_map("last"), namespace)
    eventually(lambda: names_in(cluster, kinds.CONFIG_MAP) == ["last"])
    cluster.recorder.files.flush()
    changes = [
        (name_of(r["object"]), r["deleted"]) for r in Recording(cluster.recorder.folder).records("objects.jsonl")
    ]
    assert changes == [("brief", False), ("brief", True), ("last", False)]


def test_a_restart_is_outlived_relisted_and_marked(observed, api, kube, namespace, proxy):
    for name in ("gone", "a"):
        kube.apply(config_map(name), namespace)
    cluster = observed(proxy.kubeconfig)
    with ThreadPoolExecutor() as pool:
        in_progress = pool.submit(cluster.wait, "ConfigMap", "a", has_field("data.state", "done"))
        proxy.refusing = True
        proxy.cut_open_connections()
        kube.delete(kinds.CONFIG_MAP, namespace, "gone")
        with api.down():  # the new process has no history, so resuming gives 410
            assert not in_progress.done()
        kube.apply(config_map("a", state="done"), namespace)
        proxy.refusing = False
        assert in_progress.result(60)["data"] == {"state": "done"}
    assert names_in(cluster, kinds.CONFIG_MAP) == ["a"]
    marks = [(s["type"], s.get("status")) for s in steps_of(cluster) if s.get("kind") == "ConfigMap"]
    assert ("gap", 0) in marks
    assert ("gap", 410) in marks
    assert marks[-1] == ("watching", None)


def test_a_timeout_says_what_was_expected_and_seen_and_dumps_the_namespace(observed, kube, namespace):
    kube.apply(pod("db-0"), namespace)
    kube.apply(event("n", namespace, "db-0", "Noted", "all is well", "Normal"), namespace)
    for number in range(3):
        kube.apply(
            event(f"w{number}", namespace, "db-0", "Trouble", f"attempt {number} went wrong", count=2), namespace
        )
    with pytest.raises(WaitTimeout) as caught:
        observed().wait("Pod", "db-0", has_field("status.phase", "Running"), timeout=0.3)
    lines = str(caught.value).splitlines()
    assert lines[0].endswith("waiting for Pod/db-0 to have status.phase = 'Running'")
    assert lines[1].endswith(" s ago: status.phase is 'Pending'")
    assert "Cause unknown" in lines[3]
    assert any("Pod/db-0  Pending" in line for line in lines)
    warning, normal = lines[-2:]
    assert "x6   Warning  Trouble" in warning
    assert "Noted" in normal


def test_with_the_api_down_the_failure_is_still_the_timeout(observed, kube, namespace, proxy):
    kube.apply(pod("db-0"), namespace)
    kube.apply(event("w", namespace, "db-0", "Trouble", "seen before the outage"), namespace)

    def broken_collector():
        raise OSError("the provider is gone too")

    cluster = observed(proxy.kubeconfig, from_provider=broken_collector)
    proxy.refusing = True
    proxy.cut_open_connections()
    with pytest.raises(WaitTimeout) as caught:  # although the last view would satisfy it
        cluster.wait("Pod", "db-0", has_field("status.phase", "Pending"), timeout=1)
    for expected in (
        "before contact with the API server was lost",
        "seen before the outage",
        "Pod/db-0  Pending",
        "the provider is gone too",
    ):
        assert expected in str(caught.value)
    assert caught.value.cause == "api.unreachable"


def test_the_failure_fits_a_screen_and_holds_no_escape_codes(observed, kube, namespace):
    for number in range(40):
        name = "db-" + chr(97 + number % 26) * (1 + number // 26)
        kube.apply(pod(name), namespace)
        kube.apply(event(f"e{number}", namespace, name, "Trouble", "\x1b[2Jone\ntwo\n" + "long " * 150), namespace)
    with pytest.raises(WaitTimeout) as caught:
        observed().wait("Pod", "db-a", has_condition("Ready"), timeout=0.1)
    assert len(str(caught.value).splitlines()) <= 54
    assert "\x1b" not in str(caught.value)


def test_stable_for_starts_again_when_the_condition_breaks(observed, kube, namespace):
    kube.apply(config_map("a", state="good"), namespace)
    seen = []

    def good(obj):
        seen.append(obj["data"]["state"])
        if len(seen) == 1:
            kube.apply(config_map("a", state="bad"), namespace)
        return obj["data"]["state"] == "good"

    with pytest.raises(WaitTimeout, match="to satisfy good"):
        observed().wait("ConfigMap", "a", good, stable_for=0.5, timeout=1)
    assert (seen[0], seen[-1]) == ("good", "bad")


def test_what_must_hold_fails_as_soon_as_it_does_not(observed, kube, namespace):
    kube.apply(config_map("a"), namespace)
    threading.Timer(0.3, kube.delete, (kinds.CONFIG_MAP, namespace, "a")).start()
    exists = Wait(
        what="it stays", check=lambda view: Verdict(bool(view.get(kinds.CONFIG_MAP, "a")), "it went"), stable_for=200
    )
    with pytest.raises(BrokenPromise, match="Expected that it stays, but it went"):
        observed().waiter.throughout(exists)


def test_a_missing_status_is_not_an_error_but_a_bug_in_a_condition_is(observed, kube, namespace):
    kube.apply(config_map("a"), namespace)
    cluster = observed()
    with pytest.raises(WaitTimeout, match="KeyError: 'status'"):
        cluster.wait("ConfigMap", "a", lambda obj: obj["status"]["phase"] == "Running", timeout=0.1)
    with pytest.raises(ZeroDivisionError):
        cluster.wait("ConfigMap", "a", Condition("divide", lambda _: 1 / 0))


def test_a_hopeless_wait_stops_early_and_explain_agrees(observed, kube, namespace):
    stuck_on_image(kube, namespace)
    cluster = observed(scale=0.05)
    with pytest.raises(WaitTimeout, match="waiting longer would not help") as caught:
        cluster.wait("Pod", "db-0", has_condition("Ready"), timeout=3000)
    kube.delete(kinds.POD, namespace, "db-0", grace=0)  # teardown must not change what the recording says
    cluster.wait("Pod", "db-0", deleted)
    cluster.recorder.files.flush()
    assert caught.value.cause == "image.not-found"
    assert explain_paths([str(cluster.recorder.folder)]).findings == list(caught.value.evidence.findings)


@pytest.mark.parametrize(("kind", "name", "early_stop"), [("Pod", "db-0", False), ("ConfigMap", "unrelated", True)])
def test_no_early_stop_when_opted_out_or_unrelated(observed, kube, namespace, kind, name, early_stop):
    stuck_on_image(kube, namespace)
    with pytest.raises(WaitTimeout) as caught:
        observed(scale=0.05).wait(kind, name, has_condition("Ready"), timeout=100, early_stop=early_stop)
    assert "would not help" not in str(caught.value)


def test_no_early_stop_while_a_fault_is_being_healed(observed, kube, namespace):
    stuck_on_image(kube, namespace)
    cluster = observed(scale=0.05)
    with cluster.waiter.steps.step("Heal", healing=True), pytest.raises(WaitTimeout) as caught:
        cluster.wait("Pod", "db-0", has_condition("Ready"), timeout=100)
    assert "would not help" not in str(caught.value)


def test_a_broken_rule_neither_hides_the_timeout_nor_the_other_rules(observed, kube, namespace):
    stuck_on_image(kube, namespace)
    with pytest.raises(WaitTimeout, match=r"(?s)does not exist.*ZeroDivisionError"):
        observed(rules=[lambda _: 1 / 0]).wait("Pod", "db-0", has_condition("Ready"), timeout=0.1)


def test_no_secret_reaches_the_disk_or_the_message(observed, kube, namespace, tmp_path):
    planted = "planted-0f3b77aa"
    cluster = observed()
    kube.apply(config_map("early", note=f"it is {planted}"), namespace)  # before the Secret that reveals it
    kube.apply(secret("login", username="alice", password=planted), namespace)
    stuck_on_image(kube, namespace, f"not found by alice with {planted}")
    kube.apply(event("e", namespace, "db-0", "Trouble", base64.b64encode(planted.encode()).decode()), namespace)
    with pytest.raises(WaitTimeout) as caught:
        cluster.wait("Pod", "db-0", has_condition("Ready"), timeout=0.5)
    cluster.recorder.files.flush()
    everything = str(caught.value) + "".join(file.read_text() for file in tmp_path.iterdir())
    assert "by alice with [redacted]" in everything
    assert planted not in everything
    assert base64.b64encode(planted.encode()).decode()[:20] not in everything


def test_a_long_wait_says_what_it_is_stuck_on(observed, kube, namespace, monkeypatch):
    def blames_the_widget(_):
        yield Finding(cause="widget.stuck", object=Ref("Widget", namespace, "w"), summary="the widget is stuck")

    monkeypatch.setattr("seatrial.observe.wait.waiter._REPORT_EVERY", 0)
    cluster, notes = observed(rules=[blames_the_widget]), []
    monkeypatch.setattr(cluster.waiter.steps, "note", lambda text, **_: notes.append(text))
    cluster.waiter.until(Wait(what="a word", check=lambda _: Verdict(bool(notes)), every=0.01, timeout=30))
    assert notes[0].endswith(" s: the widget is stuck")


def test_closing_leaves_no_thread(observed):
    cluster = observed()
    cluster.mirror.close()
    cluster.recorder.close()
    assert [thread.name for thread in threading.enumerate() if thread.name.startswith("seatrial")] == []


def test_a_recording_is_readable_after_sigkill(api, kube, namespace, tmp_path, seatrial):
    stuck_on_image(kube, namespace)
    script = f"""
import pathlib, time
from seatrial.kube.client import Kube
from seatrial.observe.mirror import Mirror
from seatrial.observe.record.recorder import *
mirror = Mirror(Kube(pathlib.Path({str(api.kubeconfig)!r})))
folder = pathlib.Path({str(tmp_path)!r})
recorder = Recorder(mirror, folder, title="t", namespace="{namespace}", operator_namespace="", redactor=Redactor())
recorder.watch({{"{namespace}": NAMESPACE_KINDS}})
time.sleep(120)
"""
    objects = tmp_path / "objects.0000.jsonl"
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as recording:
        eventually(lambda: objects.exists() and "db-0" in objects.read_text())
        recording.kill()
    with objects.open("a") as file:
        file.write('{"time": "2999-01-01T00:00:00Z", "object": {"kind": "Po')
    code, output, _ = seatrial("explain", tmp_path, "--json")
    assert (code, json.loads(output)["findings"][0]["cause"]) == (0, "image.not-found")


def test_explain_reads_a_live_namespace(api, kube, namespace, seatrial):
    stuck_on_image(kube, namespace)
    code, output, _ = seatrial("explain", "--namespace", namespace, "--kubeconfig", api.kubeconfig)
    assert (code, output.splitlines()[0]) == (
        0,
        "Likely cause: the image example.com/db:1 of container db of Pod/db-0 does not exist",
    )
    code, _, errors = seatrial("explain", "--namespace", "absent", "--kubeconfig", api.kubeconfig)
    assert (code, errors) == (2, "seatrial: The cluster has no namespace 'absent'.\n")
