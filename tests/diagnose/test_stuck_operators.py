"""Every pod is Ready, and the operator is stuck. Each trouble has a healthy twin."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.screen import first_screen
from seatrial.model.images import MISSING_IMAGES
from tests.support.operated import HOUR, Operated, ago, condition, logged

READY = condition("Ready", True)


def ready(*conditions, **fields):
    return {"conditions": [READY, *conditions], **fields}


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (ready(condition("Exporting", False, "ExportingFailing", "no bucket")), "no bucket"),
        (ready(condition("Degraded", True, "OneCopy")), "Degraded=True"),
        (ready(condition("ReconcileSuccess", False, "Error", "bad size")), "bad size"),
        (ready(condition("Warning", True, "Check", "Reverting the scale-down: 3 has data")), "3 has data"),
        ({"conditions": [condition("NotReady", True, "Timeout", "ran out")]}, "ran out"),
        ({"conditions": {"Synced": {"status": "False", "reason": "SyncFailed"}}}, "SyncFailed"),
        ({"phase": "Ready", "health": "red"}, "status.health is red"),
        (ready(stores={"7": {"state": "Down"}}), "status.stores.7.state is Down"),
        (ready(members=[{"name": "b", "healthy": False}]), "status.members[b].healthy is false"),
        (ready(nodes={"orders-db-2": "DECOMMISSIONED"}), "orders-db-2"),
        (ready(members={"unready": ["orders-db-1"]}), "orders-db-1"),
        (ready(roles={"cannotReconcile": {"app": "it owns a table"}}), "it owns a table"),
        ({"conditions": [condition("Complete", True, "JobFailed")]}, "JobFailed"),
        (ready(failureMembers={"orders-db-1": {"podName": "orders-db-1"}}), "orders-db-1"),
        (ready(condition("Exporting", False, "ExportFailure")), "ExportFailure"),
        ({"state": "error", "conditions": [condition("StoreReady", True), condition("Error", True)]}, "error"),
        ({"StoreStatus": "UpdateFailed"}, "UpdateFailed"),
        ({"phase": "Running", "errorMessage": "the volume is too small"}, "too small"),
        ({"operation": {"hasTimedOut": True}}, "hasTimedOut"),
    ],
)
def test_trouble_in_any_field_of_the_status(status, words):
    assert Operated(status).assert_first("operator.reports-trouble", words).grace is None


@pytest.mark.parametrize(
    "status",
    [
        ready(condition("Degraded", False, "NoFailure"), condition("Progressing", False, "AsExpected")),
        ready(condition("Progressing", True, "NewReplicaSetAvailable")),
        ready(condition("ProvisioningStarted", True, "DatabaseProvisioningStartedSuccessfully")),
        ready(condition("NoWarnings", False, "LimitsDiffer"), condition("Warning", True, "OneCopy", "may fail")),
        ready(condition("ReconciliationPaused", False), condition("UpgradeAvailable", False)),
        ready(condition("BackupReady", False, "NotConfigured"), condition("ScalingDown", False)),
        ready(lastError="it failed once", errors=["long ago"], error="", failed=0, failureMembers={}),
        ready(tombstoneStores={"1": {"state": "Offline"}}, message="no errors", mode="failover"),
        {"state": "ready", "conditions": [condition("error", True, "Failed"), condition("ready", True)]},
        ready(failureDomains={"zone-a": {"controlPlane": True}}, message="It can tolerate up to ONE failure."),
        {"state": "ready", "conditions": [condition(name, True) for name in ("Starting", "Error", "StoreReady")]},
        {"status": "Completed", "error": "of an earlier task"},
    ],
)
def test_what_a_healthy_status_may_hold(status):
    assert Operated(status).findings() == []


def test_a_member_that_is_unwell_during_a_roll_is_no_trouble_yet():
    status = {"phase": "ApplyingChanges", "health": "yellow"}
    assert Operated(status).roll(40).findings() == []
    Operated(status).roll(400).assert_first("operator.stalled", "2 of 3 pods", "yellow", "ApplyingChanges")


@pytest.mark.parametrize(
    ("kind", "later", "is_history"),
    [
        ("Backup", ("completed", "orders"), True),
        ("Backup", ("completed", "another"), False),
        ("Backup", ("running", "orders"), False),
        ("Installation", ("completed", "orders"), False),
    ],
)
def test_a_failed_one_shot_is_history_once_a_later_one_has_worked(kind, later, is_history):
    world = Operated(ready())
    world.add(kind, "first", {"phase": "failed"}, {"cluster": "orders"}, age=900)
    world.add(kind, "second", {"phase": later[0]}, {"cluster": later[1]}, age=20)
    assert [finding.object.name for finding in world.findings()] == ([] if is_history else ["first"])


def test_a_phase_counts_from_its_own_beginning():
    assert Operated(ready(condition("Updating", True, age=20))).findings() == []
    Operated(ready(condition("Updating", True, age=900))).assert_first("operator.stalled", "Updating=True")


def test_a_scale_in_that_never_moves_is_quoted_with_what_it_waits_for():
    line = logged("info", "Waiting for the member to hand over its data", name="orders", left=12)
    world = Operated(ready(), {"replicas": 2}, edits=2).log(line, logged("info", "Reconciling", name="orders"))
    world.assert_first("operator.stalled", "spec.replicas is 2, but it has 3", "hand over", "left=12")
    assert Operated(ready(), {"replicas": 3}, edits=2).findings() == []


def test_the_wait_that_names_a_member_is_quoted_first():
    vague = ["The replica set of this resource is not yet ready, retrying in 10 seconds", "Waiting for all the agents"]
    lines = [logged("debug", text) for text in (*vague, "orders-db-1 hasn't reached the goal")]
    first = Operated({"phase": "Pending"}).log(*lines).assert_first("operator.stalled")
    assert "orders-db-1 hasn't" in next(line for line in first.evidence if "logs" in line)


def test_an_event_of_the_type_error_is_a_warning():
    world = Operated(ready()).event("ReconcileFailed", "bad layout", kind="Error", count=9, first=900, last=20)
    world.assert_first("operator.warns", "bad layout")


def test_a_paused_resource_says_so():
    Operated(ready(), {"image": "store:2", "paused": True}).assert_first("operator.stalled", "store:2", "spec.paused")


@pytest.mark.parametrize(
    "line", ["Requeue after 30s", "Waiting for the next upgrade window", "skipping the upgrade: nothing changed"]
)
def test_an_idle_operator_may_repeat_itself(line):
    assert Operated(ready()).log(logged("info", line, name="orders")).findings() == []


def test_an_operator_that_gave_up_is_quoted_while_the_resource_is_failed():
    def gave_up(phase):
        world = Operated({"phase": phase})
        world.add("Store", "other", ready())
        world.log(logged("error", "could not update: the size must be even", name="orders"), first=900, last=900)
        return world.log(logged("error", "invalid colour", name="other"), first=800, last=800)

    first = gave_up("UpdateFailed").assert_first("operator.reports-trouble", "15 min ago", "must be even")
    assert "colour" not in str(first.evidence)
    assert gave_up("Running").findings() == []


def test_an_operator_that_gave_up_and_wrote_no_status():
    world = Operated().log("ERROR [shop/orders] the handler failed permanently: bad version", first=900, last=900)
    world.assert_first("operator.gave-up", "bad version")
    assert world.log("INFO [shop/orders] the handler succeeded", first=300, last=300).findings() == []


def test_a_partition_that_an_operator_holds_is_explained_by_what_it_waits_for():
    world = Operated(ready()).roll().log(logged("info", "waiting for the leaders to leave"))
    world.set["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": 3}}
    world.assert_first("operator.stalled", "partition at 3", "leaders to leave")


@pytest.mark.parametrize(("age", "causes"), [(400, []), (HOUR, ["operator.stalled"])])
def test_a_backup_may_run_for_a_while(age, causes):
    world = Operated(ready())
    world.add("Backup", "nightly", {"phase": "Running"}, age=age)
    assert [finding.cause for finding in world.findings()] == causes


def test_a_pass_that_always_fails_counts_though_the_resource_stays_ready():
    line = logged("error", "Reconciler error", name="orders", error="no such role")
    Operated(ready()).log(line).assert_first("operator.log-error", "no such role")
    assert Operated(ready()).log(line, first=2000, last=1400).log(logged("info", "done")).findings() == []


def test_a_warning_on_the_resource_stands_until_something_moves():
    def warned(status=None):
        return Operated(status).event("SpecCheck", "the ConfigMap is not deployed", last=200)

    warned().assert_first("operator.warns", "not deployed")
    assert warned().event("Created", "all is there", kind="Normal", last=100).findings() == []
    assert warned().roll(50, 60, 70).findings() == []
    assert warned(ready()).findings() == []
    again = Operated(ready()).event("BackupFailed", "no bucket", count=20, first=600, last=10)
    again.assert_first("operator.warns", "no bucket")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('FATAL:  password authentication failed for user "app"', "container.login-refused"),
        ("[Note] Access denied for user 'root'@'10.0.0.1'", "container.login-refused"),
        ("FATAL:  requested WAL segment 00A8 has already been removed", "container.log-error"),
    ],
)
def test_a_ready_member_that_keeps_complaining(line, cause):
    world, healed = Operated(ready()), Operated(ready())
    world.log(line, every=5, pod=world.pods[1])
    assert world.assert_first(cause, " ".join(line.split())).object.name == "orders-db-1"
    assert healed.log(line, first=900, last=600, every=5, pod=healed.pods[1]).findings() == []


def test_a_start_script_that_cannot_resolve_its_own_name_comes_before_the_operators_echo():
    world = Operated({"conditions": [condition("Ready", False, "Unhealthy")]})
    world.log(logged("error", "cannot sync: dial tcp 10.0.0.9:2379: connection refused"))
    world.log("** server can't find orders-db-0.peers.shop.svc: NXDOMAIN", every=2, pod=world.pods[0])
    assert world.assert_first("container.name-unresolved", "peers.shop.svc").object.name == "orders-db-0"


@pytest.mark.parametrize(
    ("setting", "is_left_out"),
    [
        ({"env": [{"name": "WATCH_NAMESPACE", "value": "a,b"}]}, True),
        ({"env": [{"name": "WATCH_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]}, True),
        ({"args": ["--namespaces=a"]}, True),
        ({"env": [{"name": "WATCH_NAMESPACE", "value": "a, shop"}]}, False),
        ({"env": [{"name": "WATCH_NAMESPACE", "value": ""}]}, False),
        ({"env": [{"name": "POD_NAMESPACE", "value": "system"}]}, False),
    ],
)
def test_an_operator_that_watches_other_namespaces(setting, is_left_out):
    world = Operated(spec={"replicas": 3}, members=0)
    world.operator["spec"]["containers"][0] |= setting
    world.assert_first("operator.not-watching" if is_left_out else "operator.not-observing")


def test_an_operator_that_logs_which_namespace_it_watches():
    world = Operated(spec={"replicas": 3}, members=0).log('Watching namespace "system"', first=7000, last=7000)
    world.assert_first("operator.not-watching", "only system")


@pytest.mark.parametrize(("generation", "edits", "last"), [(60, 1, 20), (60, 30, 20), (60, 1, 2500), (2, 1, 20)])
def test_a_template_that_changes_at_every_pass(generation, edits, last):
    world = Operated(ready(), edits=edits)
    world.set["metadata"]["generation"] = generation
    created = "create Pod orders-db-2 in StatefulSet orders-db successful"
    world.event("SuccessfulCreate", created, kind="Normal", count=15, first=HOUR - 9, last=last, about=world.set)
    is_endless = (generation, edits, last) == (60, 1, 20)
    assert [finding.cause for finding in world.findings()] == ["rollout.endless"] * is_endless


@pytest.mark.parametrize(("count", "causes"), [(30, ["rollout.endless"]), (3, [])])
def test_an_operator_that_replaces_the_pods_at_every_pass(count, causes):
    world = Operated(ready()).roll(100, 120, 140)
    world.event("Update", "Performing rolling update", kind="Normal", count=count, first=3000, last=150)
    assert [finding.cause for finding in world.findings()] == causes


@pytest.mark.parametrize(
    ("running", "ended", "causes"),
    [(["istio-proxy"], 300, ["job.sidecar"]), (["istio-proxy"], 3, []), (["istio-proxy", "upload"], 300, [])],
)
def test_a_job_that_only_its_sidecar_keeps_alive(running, ended, causes):
    world = Operated(ready())
    pod = world.pods[0]
    pod["spec"]["restartPolicy"] = "Never"
    pod["status"]["containerStatuses"] = [
        {"name": "main", "state": {"terminated": {"exitCode": 0, "finishedAt": ago(ended)}}},
        *({"name": name, "ready": True, "state": {"running": {"startedAt": ago(400)}}} for name in running),
    ]
    assert [finding.cause for finding in world.findings()] == causes


_KEYS = st.sampled_from(["conditions", "phase", "type", "status", "state", "error", "message", "failed", "a-1", "name"])
_LEAVES = st.sampled_from([None, True, False, 0, 7, "", "True", "False", "Ready", "Failed", "Upgrading", "red"])


@given(st.recursive(_LEAVES, lambda part: st.lists(part, max_size=3) | st.dictionaries(_KEYS, part), max_leaves=12))
def test_no_status_trips_a_rule_or_ends_a_wait(status):
    assert [finding for finding in Operated(status).findings() if finding.grace is not None] == []


@pytest.mark.parametrize(
    ("named", "exists", "cause"),
    [("tuning", False, "config.missing"), ("tuning", True, "operator.warns"), ("other", False, "operator.warns")],
)
def test_a_config_map_that_the_spec_names_and_a_warning_misses(named, exists, cause):
    message = f'{"could not apply the settings, " * 9}ConfigMap "tuning" not found{", so it will try again" * 12}'
    world = Operated(spec={"config": {"name": named}}, members=0).event("ConfigFailed", message, last=10)
    if exists:
        world.add("ConfigMap", "tuning", None)["apiVersion"] = "v1"
    snapshot = replace(world.snapshot(), complete=frozenset({("ConfigMap", "shop")}))
    first = diagnose(snapshot)[0]
    assert (first.cause, first.grace) == (cause, 25 if cause == "config.missing" else None)
    assert (message in " ".join(first_screen(snapshot, [first], "shop").split())) == (cause == "config.missing")


def test_a_status_of_any_shape_is_shown():
    assert 'Store/orders  {"state": "Booting"}' in first_screen(Operated({"state": "Booting"}).snapshot(), [], "shop")


def test_an_image_that_the_test_broke_is_not_blamed_on_the_network():
    world = Operated(ready())
    pod, waiting = world.pods[0], {"reason": "ErrImagePull", "message": "dial tcp: lookup: no such host"}
    pod["spec"]["containers"][0]["image"] = f"{MISSING_IMAGES}missing-0:1-broken"
    pod["status"] = {"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting": waiting}}]}
    assert "network" not in world.assert_first("image.unreachable", "broke on purpose").advice
