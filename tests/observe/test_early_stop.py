"""Which stuck states end a wait, played on a clock of the test's own."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.observe.wait.early_stop import EarlyStop
from tests.support.operated import HOUR, NOW, Operated, ago, condition, logged


def stops_after(world, meanwhile=lambda second: None, last_healed=0):
    """Seconds; None if the wait runs to its timeout."""
    early = EarlyStop(1)
    for second in range(0, 300, 5):
        meanwhile(second)
        snapshot = world.snapshot(later=second)
        if early.hopeless(snapshot, diagnose(snapshot), last_healed):
            return second
    return None


def rolling():
    return Operated({"conditions": [condition("Ready", False, "Rolling", age=0)]}, edits=2)


def test_a_rollout_that_never_starts():
    assert stops_after(rolling().roll()) == 180
    assert stops_after(Operated({"phase": "Running"}, {"image": "store:2"}, edits=2)) == 120
    assert stops_after(Operated({"observedGeneration": 1}, edits=2)) == 150


def test_a_rollout_that_has_begun_or_is_worked_on_may_go_on():
    assert stops_after(rolling().roll(0)) is None
    assert stops_after(rolling().roll().log(logged("info", "moving leaders", name="orders"), last=-300)) is None
    assert stops_after(Operated({"members": {"a": {"state": "Down"}}}).roll()) is None


def test_the_grace_begins_when_the_operator_is_back():
    world = Operated({"observedGeneration": 1}, edits=2)

    def comes_back(second):
        world.operator["status"]["conditions"] = [condition("Ready", second >= 100)]

    assert stops_after(world, comes_back) == 250


def unready(failure, line, *, restarts=0, was_ready=False):
    world = Operated(members=1)
    [pod] = world.pods
    pod["spec"]["containers"][0] |= {"ports": [{"containerPort": 9200}], "readinessProbe": {"tcpSocket": {"port": 80}}}
    pod["status"]["conditions"] = [condition("Ready", False, age=10 if was_ready else HOUR)]
    pod["status"]["containerStatuses"][0] |= {"ready": False, "restartCount": restarts}
    return world.event("Unhealthy", f"Readiness probe failed: {failure}", about=pod).log(line, first=0, last=0, pod=pod)


@pytest.mark.parametrize(
    ("failure", "line", "seconds"),
    [
        ("HTTP probe failed with statuscode: 404", "starting", 90),
        ("connection refused", "serving on port 9200", 90),
        ("", "ready to accept connections", 150),
        ("connection refused", "replaying the log", None),
        ("HTTP probe failed with statuscode: 503", "ready to accept connections", None),
        ("cat: /tmp/ready: No such file or directory", "copying from the primary", None),
    ],
)
def test_a_readiness_probe_that_never_passes(failure, line, seconds):
    assert stops_after(unready(failure, line)) == seconds


@pytest.mark.parametrize("past", [{"restarts": 1}, {"was_ready": True}])
def test_a_member_that_has_worked_before_may_be_recovering(past):
    assert stops_after(unready("connection refused", "serving on port 9200", **past)) is None


@pytest.mark.parametrize("reason", ["OOMKilled", "Error"])
@pytest.mark.parametrize("dies_again", [False, True])
def test_restarts_from_before_the_wait_do_not_make_one_kill_a_loop(reason, dies_again):
    world = Operated(members=1)
    [pod] = world.pods
    pod["status"] |= {"startTime": ago(HOUR), "conditions": [condition("Ready", False)]}
    if reason == "Error":
        world.event("Killing", "Container main failed liveness probe", kind="Normal", last=-1, about=pod)

    def dies(second):
        age = -60 if dies_again and second >= 60 else 0
        ended = {"reason": reason, "exitCode": 137, "startedAt": ago(0), "finishedAt": ago(age)}
        pod["status"]["containerStatuses"] = [{"name": "main", "restartCount": 7, "state": {"terminated": ended}}]

    assert stops_after(world, dies) == (60 if dies_again else None)
    assert "the last of 8 exits in the pod's life" in world.findings()[0].summary


@pytest.mark.parametrize("backs_off", [False, True])
@pytest.mark.parametrize(
    ("last_healed", "dies_again", "seconds"), [(0, False, 10), (NOW, False, None), (NOW, True, 80)]
)
def test_a_crash_loop_from_a_fault_gets_a_try_after_it(backs_off, last_healed, dies_again, seconds):
    world = Operated(members=1)
    [pod] = world.pods
    pod["status"]["conditions"] = [condition("Ready", False)]

    def dies(second):
        age = -80 if dies_again and second >= 80 else 5
        ended = {"terminated": {"exitCode": 1, "startedAt": ago(age), "finishedAt": ago(age)}}
        states = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended}
        pod["status"]["containerStatuses"] = [
            {"name": "main", "restartCount": 6, **(states if backs_off else {"state": ended})}
        ]

    assert stops_after(world, dies, last_healed) == seconds


def test_a_memory_limit_that_lets_nothing_start_needs_no_second_kill():
    world = Operated(members=1)
    [pod] = world.pods
    pod["status"] = {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}]}
    assert stops_after(world.event("FailedCreatePodSandBox", "container init was OOM-killed", about=pod)) == 30
