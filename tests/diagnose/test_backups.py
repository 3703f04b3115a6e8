"""A backup or a restore is followed to the log that says why it failed. Each trouble has a healthy twin."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.backups import outcome_of
from seatrial.model.objects import Ref
from tests.support.operated import Operated, ago, condition, logged, running_pod

READY = {"conditions": [condition("Ready", True)]}
WRONG_KEY = "An error occurred (InvalidAccessKeyId) when calling the PutObject operation: no such key"


def with_job(line, phase="Failed"):
    world = Operated(READY)
    world.add("StoreBackup", "nightly", {"phase": phase}, {"cluster": "orders"}, age=100)
    job = world.add("Job", "nightly-job", {}, age=100) | {"apiVersion": "batch/v1"}
    world.objects[-1] = job
    job["metadata"]["ownerReferences"] = [{"kind": "StoreBackup", "name": "nightly"}]
    pod = running_pod("nightly-job-x", "shop", "tool:1", 100)
    pod["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "nightly-job"}]
    pod["spec"]["restartPolicy"] = "Never"
    ended = {"exitCode": int(phase == "Failed"), "startedAt": ago(100), "finishedAt": ago(50)}
    status = {"name": "main", "ready": False, "restartCount": 0, "state": {"terminated": ended}}
    pod["status"] = {"phase": "Failed" if phase == "Failed" else "Succeeded", "containerStatuses": [status]}
    world.objects.append(pod)
    return world.log(line, first=60, last=60, pod=pod)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (WRONG_KEY, "backup.credentials"),
        ("ERROR: PUT http://s3/b/k: <Error><Code>SignatureDoesNotMatch</Code></Error>", "backup.credentials"),
        ("An error occurred (403) when calling the HeadBucket operation: Forbidden", "backup.credentials"),
        ("error: NoSuchBucket: The specified bucket does not exist, status code: 404", "backup.bucket-missing"),
        ("ERROR: Bucket nightly does not exist", "backup.bucket-missing"),
        ("ERROR: permission denied for table orders", "backup.failed"),
    ],
)
def test_a_failed_backup_is_followed_to_its_jobs_log(line, cause):
    world = with_job(line)
    world.assert_first(cause, "StoreBackup/nightly has failed", line[-20:])
    first = diagnose(world.snapshot(), Ref("StoreBackup", "shop", "nightly"), related_only=True)[0]
    assert [ref.kind for ref in first.chain] == ["StoreBackup", "Job", "Pod"]


@pytest.mark.parametrize("hook", ["a Job", "the pod of a Job", "a bare pod"])
@pytest.mark.parametrize(("resource_age", "is_blamed"), [(200, True), (20, False)])
def test_a_hook_in_the_operators_namespace_explains_only_a_resource_that_is_older(hook, resource_age, is_blamed):
    world = with_job("sh: kubectl: not found")
    backup, job, pod = world.objects[-3:]
    world.objects.remove(backup)
    del job["metadata"]["ownerReferences"]
    if hook != "a Job":
        world.objects.remove(job)
    if hook == "a bare pod":
        del pod["metadata"]["ownerReferences"]
    job["metadata"]["namespace"] = pod["metadata"]["namespace"] = "system"
    world.resource["metadata"]["creationTimestamp"] = ago(resource_age)
    for related_only in (True, False):  # what ends a wait early, and what its failure names
        found = diagnose(world.snapshot(), Ref.of(world.resource), related_only=related_only)
        assert [finding.object.name for finding in found] == ["nightly-job-x"] * is_blamed


def test_a_backup_that_succeeded_after_a_refusal_is_no_trouble():
    assert with_job(WRONG_KEY, "Completed").findings() == []


@pytest.mark.parametrize(("ago_logged", "causes"), [(30, ["backup.credentials"]), (500, [])])
def test_a_members_log_counts_from_when_the_backup_began(ago_logged, causes):
    world = Operated(READY)
    world.add("Backup", "nightly", {"phase": "running"}, {"cluster": {"name": "orders"}}, age=60)
    world.log(logged("info", WRONG_KEY), first=ago_logged, last=ago_logged, pod=world.pods[0])
    assert [found.cause for found in world.findings() if found.cause.startswith("backup.")] == causes


def test_a_failing_archive():
    failing = condition("ContinuousArchiving", False, "ContinuousArchivingFailing", "exit status 4")
    world = Operated({"conditions": [*READY["conditions"], failing]})
    assert world.assert_first("backup.archive-failing", "exit status 4").grace is None
    world.log(logged("info", "ERROR: Bucket wal does not exist"), pod=world.pods[0])
    assert world.assert_first("backup.bucket-missing", "cannot archive", "orders-db-0").grace is None


def test_an_archive_that_works_again_or_is_off_is_no_trouble():
    for archive in (condition("ContinuousArchiving", True), condition("Archiving", False, "NotConfigured")):
        world = Operated({"conditions": [*READY["conditions"], archive]})
        assert world.log(logged("info", WRONG_KEY), last=600, pod=world.pods[0]).findings() == []


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        ({"phase": "completed"}, True),
        ({"state": "Succeeded"}, True),
        ({"conditions": [condition("Scheduled", True), condition("Complete", True)]}, True),
        ({"phase": "Failed"}, False),
        ({"conditions": [condition("Complete", True, "JobFailed")]}, False),
        ({"conditions": [condition("Complete", False, "JobRunning")]}, None),
        ({"phase": "Running", "conditions": {"odd": {}}}, None),
        (None, None),
    ],
)
def test_how_a_backup_ended(status, outcome):
    assert outcome_of({"status": status}) is outcome
