"""The course of one batch, against a model of an operator. `proofs/test_searches.py` has real ones."""

import contextlib
from types import SimpleNamespace

import pytest

from seatrial import OperatorFailure, WaitTimeout
from seatrial.model.checks import Check
from seatrial.model.errors import InfrastructureError
from seatrial.model.steps import Steps
from seatrial.search.changes import trials
from seatrial.search.changes.comparison import Inventory
from seatrial.search.changes.logins import Login
from seatrial.search.changes.schema import Field
from seatrial.search.changes.values import Change, values_of
from seatrial.search.kernel.failures import Failure

ADMIN = Login("s", "password", "admin")


class Sound:
    """A database whose pod shows each field of its spec, and whose admin can log in while `admin` is set."""

    recording, operator_check = "there", Check("passed", "it stayed up")

    def begin_creating(self, patch):
        self.spec = {}
        Sound.patch(self, patch)

    def patch(self, patch):
        self.spec = {key: value for key, value in (self.spec | patch.get("spec", {})).items() if value is not None}
        self.shown, self.admits = dict(self.spec), "admin" in self.spec

    def await_ready(self, *_):
        return

    def resource(self):
        return {"spec": dict(self.spec)}

    def refusal(self, resource, patch):
        return ""

    def inventory(self):
        state = {("Pod/db-N", key): [str(value)] for key, value in self.shown.items()}
        return Inventory(state, {ADMIN: "" if self.admits else "denied"})

    def settled(self, problems_of):
        return self.inventory(), problems_of(self.inventory())

    def check_of_operator(self):
        return self.operator_check

    restart_one_of_each_sort = await_ready
    under_the_workload = contextlib.nullcontext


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
    def await_ready(self, *_):
        if self.spec:
            raise WaitTimeout("it never starts")


class Crashes(Chokes):
    operator_check = Check("failed", "The operator crashed")


def bench(model):
    """Trials on a model, and the titles of the namespaces that are open."""
    open_namespaces = []

    @contextlib.contextmanager
    def new(title):
        open_namespaces.append(title)
        try:
            yield model()
        finally:
            open_namespaces.remove(title)

    return trials.Trials(new, Steps()), open_namespaces


def setting(key):
    return [Change(Field(("spec", key), {}), True)]


class ChokesOnWholeItems(Chokes):
    def refusal(self, resource, patch):
        return "it is empty" if patch["spec"].get("parts") == [{}] else ""


SWITCH = {"properties": {"enabled": {"type": "boolean"}}}


@pytest.mark.parametrize(
    ("model", "item", "status"),
    [
        (Sound, SWITCH, "passed"),
        (Chokes, SWITCH, "failed"),
        (ChokesOnWholeItems, {"properties": {"plugin": SWITCH}}, "failed"),
        (Chokes, {"properties": {"plugin": SWITCH}}, "unusable"),  # the item itself may be to blame
    ],
)
def test_a_part_that_is_switched_off_may_not_keep_a_database_from_starting(model, item, status):
    field = Field(("spec", "parts"), {"type": "array", "items": item})
    with (tried := bench(model)[0]):
        assert tried.attempt([Change(field, *values_of(field))]).status == status


def test_a_database_that_comes_back_is_used_again():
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
def test_what_goes_wrong_is_named_and_its_database_is_not_used_again(model, key, status, said):
    tried, open_namespaces = bench(model)
    result = tried.attempt(setting(key))
    assert (result.status, open_namespaces) == (status, [])
    assert said in " ".join(map(str.strip, result.failure.lines))


def test_a_long_failure_is_said_at_once():
    said = []
    steps = SimpleNamespace(note=lambda text, **_: said.append(text))
    text = "\n  ".join(["It differs:", *map(str, range(20))])
    failure = Failure.of(OperatorFailure(text), "runs/changed-3", steps)
    assert failure.lines[-2:] == ("  5", "  ... and 14 more lines in failure.txt")
    assert said == ["It has failed: It differs: 0"]


def test_a_change_that_cannot_be_taken_back_is_no_failure():
    class Immutable(Sound):
        def refusal(self, resource, patch):
            return "it is immutable" if resource["spec"] else ""

    tried, _ = bench(Immutable)
    result = tried.attempt(setting("fast"))
    assert (result.status, result.failure.lines) == ("unusable", ("it cannot be taken back: it is immutable",))


def test_trouble_that_is_not_the_changes_is_raised():
    class NeverStarts(Sound):
        def await_ready(self, *_):
            raise WaitTimeout("not even unchanged")

    class LosesTheCluster(Sound):
        def patch(self, patch):
            raise InfrastructureError("the cluster is gone")

    for model, error in ((NeverStarts, OperatorFailure), (LosesTheCluster, InfrastructureError)):
        tried, open_namespaces = bench(model)
        with pytest.raises(error), tried:
            tried.attempt(setting("fast"))
        assert open_namespaces == []
