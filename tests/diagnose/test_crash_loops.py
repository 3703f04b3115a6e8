"""Which exits may end a wait. On a kept cluster, an operator's restart count holds those of every earlier outage."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.events import Event
from seatrial.model.objects import Ref, format_time
from seatrial.model.snapshot import Snapshot
from seatrial.observe.wait.early_stop import EarlyStop
from tests.support.objects import pod

NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("words", "lasted", "is_hopeless"),
    [
        ("FATAL: unknown flag --fast", 1, True),
        ("panic: index out of range", 1, True),
        ("FATAL: max_connections = 10 is lower than on the primary", 1, True),
        ("ERROR cannot start\nthe lease was lost\nleader election lost", 1, False),
        ("panic: index out of range", 400, False),
        ("FATAL: leader election lost", 20, False),
        ('ERROR Get "https://10.96.0.1:443/api": dial tcp 10.96.0.1:443: connect: connection refused', 1, False),
    ],
)
def test_the_eighth_exit(words, lasted, is_hopeless):
    ended = {"exitCode": 1, "message": words, "startedAt": format_time(NOW - lasted), "finishedAt": format_time(NOW)}
    status = {"name": "db", "restartCount": 7, "state": {"terminated": ended}}
    crashing = pod("operator", nodeName="n") | {"status": {"phase": "Running", "containerStatuses": [status]}}
    [finding] = diagnose(Snapshot(now=NOW + 5, objects=[crashing]))
    assert (finding.cause, finding.grace is not None) == ("container.crash", is_hopeless)


@pytest.mark.parametrize(("lasted", "is_hopeless"), [(3, True), (4000, False)])
def test_the_eighth_death_is_for_lack_of_memory(lasted, is_hopeless):
    ended = {"reason": "OOMKilled", "startedAt": format_time(NOW - lasted), "finishedAt": format_time(NOW)}
    status = {"name": "db", "restartCount": 7, "state": {"terminated": ended | {"exitCode": 137}}}
    killed = pod("operator", nodeName="n") | {"status": {"phase": "Running", "containerStatuses": [status]}}
    [finding] = diagnose(Snapshot(now=NOW + 5, objects=[killed]))
    assert (finding.cause, finding.grace is not None) == ("container.oom", is_hopeless)


@pytest.mark.parametrize(("tries", "is_hopeless"), [(3, False), (4, True)])
def test_a_job_dies_in_one_pod_after_another(tries, is_hopeless):
    ended = {"exitCode": 1, "message": "FATAL: no checkpoint", "startedAt": format_time(NOW - 2)}
    status = {"name": "db", "restartCount": 0, "state": {"terminated": ended | {"finishedAt": format_time(NOW)}}}
    pods = [pod(f"restore-{number}", nodeName="n", restartPolicy="Never") for number in range(tries)]
    for each in pods:
        each["status"] = {"phase": "Failed", "containerStatuses": [status]}
        each["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": "restore", "uid": "1"}]
    snapshot = Snapshot(now=NOW + 5, objects=pods)
    findings = diagnose(snapshot)
    assert (findings[0].grace is not None) == is_hopeless
    for last_healed, stops in (0, is_hopeless), (NOW + 1, False):
        early = EarlyStop(1)
        early.hopeless(snapshot, findings, last_healed)
        assert bool(early.hopeless(Snapshot(now=NOW + 30, objects=pods), findings, last_healed)) == stops


@pytest.mark.parametrize(("about", "cause"), [("db", "container.hook"), ("db-exporter", "container.crash")])
def test_another_containers_hook_is_not_the_reason(about, cause):
    status = {"name": "db", "restartCount": 7, "state": {"terminated": {"exitCode": 1}}}
    crashing = pod("db-0", nodeName="n") | {"status": {"phase": "Running", "containerStatuses": [status]}}
    hook = Event(Ref.of(crashing), "", f"spec.containers{{{about}}}", True, "FailedPostStartHook", "", 1, NOW, NOW)
    assert [finding.cause for finding in diagnose(Snapshot(now=NOW, objects=[crashing], events=[hook]))] == [cause]
