"""What the scenarios make of volumes, versions, refusals and the middle of an upgrade."""

import contextlib
import functools
from unittest import mock

import pytest

from seatrial import Promises
from seatrial.kube.streams import ExecResult
from seatrial.model import kinds
from seatrial.model.errors import ApiError, BrokenPromise, Inconclusive, OperatorFailure, Unsupported
from tests.support.needs import eventually
from tests.support.objects import pod
from tests.support.stage import DATA, Played, Stage, Widgets


@pytest.fixture
def stage(kube, namespace, tmp_path):
    with contextlib.closing(Stage(kube, namespace, tmp_path)) as made:
        yield made


def create(stage, mounts=(DATA,)):
    stage.claim("data")
    stage.member("db-0", claim="data", mounts=mounts)
    stage.deleted = []
    stage.cluster.delete = lambda _, name: stage.deleted.append(name)
    with mock.patch.object(Played, "wait"):
        stage.suite.test_create(stage.database)


def test_a_sound_database_says_what_was_checked(stage):
    create(stage)
    assert stage.lines == [
        "passed: 1 members mount a bound volume",
        "passed: 1 of 1 members say that they run 1.0",
        "passed: the pods of all 1 members that store data were replaced at once",
    ]
    assert stage.deleted == ["db-0"]


@pytest.mark.parametrize("mounts", [[], [DATA | {"readOnly": True}]], ids=["unmounted", "read-only"])
def test_a_claim_that_cannot_be_written_is_no_volume(stage, mounts):
    with pytest.raises(BrokenPromise, match=r"db-0 has no persistent volume.*\n.*by no container: data"):
        create(stage, mounts)


def test_a_volume_that_stays_empty_fails_a_durable_database(stage):
    stage.cluster.exec = lambda *_, **__: ExecResult(0, "", "")
    with pytest.raises(BrokenPromise, match="db-0 has written nothing"):
        create(stage)
    stage.profile.promises = Promises(durable=False)
    create(stage)
    assert stage.said("allowed: Pod/db-0 has written nothing")


@pytest.mark.parametrize("answer", [ExecResult(127, "find: not found", ""), ApiError("no such file")])
def test_a_volume_that_cannot_be_listed_must_outlive_its_pod_all_the_same(stage, answer):
    def execute(*_, **__):
        if isinstance(answer, ApiError):
            raise answer
        return answer

    stage.cluster.exec = execute
    create(stage)
    assert stage.deleted == ["db-0"]


@pytest.mark.parametrize(
    ("tags", "right", "wrong"),
    [
        (("ubi9-17.5-2520", "ubi9-17.6-2534"), "17.5 (Red Hat)", "17.6 (Red Hat 9)"),
        (("ubi9.4-17.5", "ubi9.4-17.6"), "17.5", "17.6 on 9.4"),
        (("2.6.0-ppg17.5-postgres", "2.6.0-ppg17.6-postgres"), "17.5", "17.6"),
        (("17-3.5", "18-3.5"), "17.2", "18.1 with 3.5"),
        (("17.6-1", "17.7-1"), "17.6 (Debian 17.6-1)", "17.5 (Debian 17.5-1)"),
        (("8.0.36-28.1", "8.0.37-28.1"), "8.0.36-28.1", "8.0.35-28.1"),
        (("v8.5.6", "v8.5.7"), "8.0.11-TiDB-v8.5.6", "8.0.11-TiDB-v8.5.60"),
        (("ubi9-pg17", "ubi9-pg18"), "17.5", "18.9"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_the_version_is_found_in_its_tag(stage, tags, right, wrong):
    stage.profile.versions = tags
    stage.profile.reported_version = lambda *_: right
    create(stage)
    stage.profile.reported_version = lambda *_: wrong
    with pytest.raises(BrokenPromise, match="but says that it runs"):
        create(stage)


def test_a_member_that_cannot_be_asked_excuses_no_other(stage):
    stage.profile.stores_data = lambda _: False
    stage.member("db-1")
    stage.profile.reported_version = lambda _, member: {"db-0": "1.0"}.get(member.name)
    create(stage)
    assert stage.said("not checked: the version of db-1,")
    stage.profile.reported_version = lambda _, member: {"db-0": "0.9"}.get(member.name)
    with pytest.raises(BrokenPromise, match="Pod/db-0"):
        create(stage)


@pytest.fixture
def strict(stage):
    """A real admission policy stands for the operator's webhook."""
    group = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": stage.namespace}}
    rule = {"apiGroups": ["example.com"], "apiVersions": ["*"], "operations": ["*"], "resources": ["widgets"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": stage.namespace}}
    policy = {"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}}
    policy["validations"] = [{"expression": "!object.spec.image.contains('invalid')", "reason": "Forbidden"}]
    policy["matchConditions"] = [{"name": "written", "expression": "object != null"}]
    binding = {"policyName": stage.namespace, "validationActions": ["Deny"]}
    stage.kube.apply(group | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    stage.kube.apply(group | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})

    def refuses():
        bad = {
            "apiVersion": "example.com/v1",
            "kind": "Widget",
            "metadata": {"name": "x"},
            "spec": {"image": "invalid"},
        }
        try:
            stage.kube.apply(bad, stage.namespace, dry_run=True)
        except ApiError as error:
            return error.status == 403

    eventually(refuses)
    stage.member("db-0")
    return stage


def test_an_operator_may_refuse_the_bad_image(strict):
    strict.suite.test_bad_spec_rolled_back(strict.database)
    assert strict.said("not checked: a rollback: the bad image was refused")
    assert (strict.db.spec.version, strict.db.spec.broken) == ("1.0", False)


def test_an_operator_may_check_the_image_before_it_rolls_it(stage, monkeypatch):
    def try_it_in_a_job(_, __, new):
        asked.append(new.version)
        stage.cluster.apply(pod("image-check"))
        pulling = {"name": "main", "image": "", "imageID": "", "ready": False, "restartCount": 0}
        pulling["state"] = {"waiting": {"reason": "ErrImagePull"}}
        stage.set_status(kinds.POD, "image-check", containerStatuses=[pulling])

    monkeypatch.setattr("seatrial.handles.changes._HELD_BACK_SECONDS", -1)
    stage.member("db-0")
    asked, stage.profile.change = [], try_it_in_a_job
    stage.suite.test_bad_spec_rolled_back(stage.database)
    assert stage.said("not checked: a rollback: the bad image was refused. The operator has seen the missing image")
    assert asked == ["1.0-broken", "1.0"]


def test_a_forced_upgrade_then_needs_another_sabotage(strict, monkeypatch):
    monkeypatch.setattr(Widgets, "force", lambda *_: None)
    with pytest.raises(Unsupported, match=r"needs a sabotage\(\)"):
        strict.suite.test_force_upgrade(strict.database)


@pytest.mark.parametrize("error", [ApiError("failed calling webhook", 500), ApiError("cannot patch resource", 403)])
def test_a_webhook_that_is_down_has_refused_nothing(stage, error):
    def patch(*_, **__):
        raise error

    stage.cluster.patch = patch
    with pytest.raises((OperatorFailure, ApiError), match=str(error)):
        stage.suite.test_bad_spec_rolled_back(stage.database)


def test_the_profile_says_how_far_to_scale(stage):
    sizes = []
    stage.profile.change = lambda _, __, new: sizes.append(new.replicas)
    for stage.profile.scale_by in (1, 2, -1):
        stage.suite.test_scale_out_and_in(stage.database)
    assert sizes == [3, 2, 4, 2, 1, 2]


OLD, STARTING, NEW = ("1.0", True), ("1.1", False), ("1.1", True)


def kill_in_upgrade(stage, at_first, at_the_kill):
    def show(members, *_):
        for number, (version, is_ready) in enumerate(members):
            stage.member(f"db-{number}", version, is_ready=is_ready)

    @contextlib.contextmanager
    def inject(_, just_before):
        just_before()
        show(at_the_kill)
        yield

    show([OLD, OLD])
    stage.profile.change, stage.cluster.inject = functools.partial(show, at_first), inject
    stage.suite.test_operator_killed_in_upgrade(stage.database)


def test_a_kill_in_mid_upgrade_names_what_was_left(stage):
    kill_in_upgrade(stage, [STARTING, OLD], [NEW, OLD])
    assert stage.said("passed: the operator was killed with db-1 still to upgrade")


@pytest.mark.parametrize(
    ("at_first", "at_the_kill"),
    [([NEW, NEW], [NEW, NEW]), ([STARTING, OLD], [NEW, NEW]), ([STARTING, OLD], [NEW, STARTING])],
    ids=["over but for the status", "over by the kill", "the last member is starting"],
)
def test_a_kill_after_the_last_member_has_moved_is_inconclusive(stage, at_first, at_the_kill):
    with pytest.raises(Inconclusive, match="upgrade was over"):
        kill_in_upgrade(stage, at_first, at_the_kill)


def test_an_upgrade_of_all_members_at_once_has_no_middle(stage):
    kill_in_upgrade(stage, [STARTING, STARTING], [STARTING, STARTING])
    assert stage.said("not checked: whether a restarted operator upgrades the remaining members")
