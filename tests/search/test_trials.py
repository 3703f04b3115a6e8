"""The course of one batch, against a model of an operator. `proofs/test_searches.py` has real ones."""

import contextlib
from types import SimpleNamespace

import pytest

from seatrial import OperatorFailure, Sample, WaitTimeout
from seatrial.model.checks import Check
from seatrial.model.errors import InfrastructureError
from seatrial.model.steps import Steps
from seatrial.search.changes import trials
from seatrial.search.changes.comparison import Picture
from seatrial.search.changes.logins import Login
from seatrial.search.changes.schema import Field
from seatrial.search.changes.values import Change
from seatrial.search.kernel.failures import Failure

ADMIN = Login("s", "password", "admin")


class Sound:
    """A database whose pod shows each field of its spec, and whose admin can log in while `admin` is set."""

    name, profile, operator_check = "db", Sample(), Check("passed", "it stayed up")

    def __init__(self, cluster, patch):
        self.cluster, self.spec, self.shown, self.admits = cluster, {}, {}, False
        cluster.get = lambda *_: {"spec": dict(self.spec)}
        access = SimpleNamespace(kube=None, recorder=SimpleNamespace(folder="there"))
        self._scope = SimpleNamespace(access=access, checks=SimpleNamespace(of_operator=lambda: self.operator_check))
        self._clients = SimpleNamespace(until=lambda wait: wait.check(None))
        Sound.patch(self, patch)

    def patch(self, patch):
        self.spec = {key: value for key, value in (self.spec | patch.get("spec", {})).items() if value is not None}
        self.shown, self.admits = dict(self.spec), "admin" in self.spec

    def wait(self, *_, **__):
        return


class Keeps(Sound):
    def patch(self, patch):
        before = self.shown
        super().patch(patch)
        self.shown = before | self.shown


class Ignores(Sound):
    def patch(self, patch):
        super().patch(patch)
        self.shown = {}


class AdmitsOnce(Sound):
    has_admitted = False

    def patch(self, patch):
        super().patch(patch)
        self.admits, self.has_admitted = self.admits and not self.has_admitted, self.admits or self.has_admitted


class Chokes(Sound):
    def wait(self, *_, **__):
        if self.spec:
            raise WaitTimeout("it never starts")


class Crashes(Chokes):
    operator_check = Check("failed", "The operator crashed")


@pytest.fixture
def bench(monkeypatch):
    """Gives trials on a model, and the titles of the namespaces that are open."""

    def picture(db):
        state = {("Pod/db-N", key): [str(value)] for key, value in db.shown.items()}
        return Picture(state, {ADMIN: "" if db.admits else "denied"})

    def make(model, refusal=lambda kube, resource, patch: ""):
        open_namespaces = []

        @contextlib.contextmanager
        def another_namespace(title):
            open_namespaces.append(title)
            try:
                yield SimpleNamespace(timeout_scale=0, step=lambda _: contextlib.nullcontext())
            finally:
                open_namespaces.remove(title)

        monkeypatch.setattr(trials, "_begin_creating", model)
        monkeypatch.setattr(trials, "refusal_of", refusal)
        access = SimpleNamespace(kube=None, steps=Steps())
        cluster = SimpleNamespace(another_namespace=another_namespace, _access=access)
        return trials.Trials(cluster), open_namespaces

    monkeypatch.setattr(Picture, "of", picture)
    monkeypatch.setattr(trials, "under_the_workload", contextlib.nullcontext)
    monkeypatch.setattr(trials, "_restart_one_of_each_sort", lambda _: None)
    return make


def setting(key):
    return [Change(Field(("spec", key), {}), True)]


def test_a_database_that_comes_back_is_used_again(bench):
    tried, open_namespaces = bench(Sound)
    with tried:
        assert [tried.attempt(setting(key)).status for key in ("fast", "admin")] == ["passed", "passed"]
        assert (open_namespaces, tried.logins) == (["changed-1"], {ADMIN})
    assert open_namespaces == []


@pytest.mark.parametrize(
    ("model", "key", "status", "said"),
    [
        (Keeps, "fast", "failed", "taken back, the database differs from before: Pod/db-N fast: True; before, absent"),
        (Ignores, "fast", "failed", "created so: Pod/db-N fast: absent; created so, True"),
        (AdmitsOnce, "admin", "failed", "made again, and differs: the user admin with password of Secret/s cannot"),
        (Chokes, "fast", "unusable", "no database can be created with it: it never starts"),
        (Crashes, "fast", "failed", "The operator crashed"),
    ],
)
def test_what_goes_wrong_is_named_and_its_database_is_not_used_again(bench, model, key, status, said):
    tried, open_namespaces = bench(model)
    result = tried.attempt(setting(key))
    assert (result.status, open_namespaces) == (status, [])
    assert said in " ".join(map(str.strip, result.failure.lines))


def test_a_long_failure_is_said_at_once():
    said = []
    steps = SimpleNamespace(note=said.append)
    text = "\n  ".join(["It differs:", *map(str, range(20))])
    failure = Failure.of(OperatorFailure(text), "runs/changed-3", steps)
    assert failure.lines[-2:] == ("  5", "  ... and 14 more lines in failure.txt")
    assert said == ["It has failed: It differs: 0"]


def test_a_change_that_cannot_be_taken_back_is_no_failure(bench):
    tried, _ = bench(Sound, lambda kube, resource, patch: "it is immutable" if resource["spec"] else "")
    result = tried.attempt(setting("fast"))
    assert (result.status, result.failure.lines) == ("unusable", ("it cannot be taken back: it is immutable",))


def test_trouble_that_is_not_the_changes_is_raised(bench):
    class NeverStarts(Sound):
        def wait(self, *_, **__):
            raise WaitTimeout("not even unchanged")

    class LosesTheCluster(Sound):
        def patch(self, patch):
            raise InfrastructureError("the cluster is gone")

    for model, error in ((NeverStarts, OperatorFailure), (LosesTheCluster, InfrastructureError)):
        tried, open_namespaces = bench(model)
        with pytest.raises(error), tried:
            tried.attempt(setting("fast"))
        assert open_namespaces == []
