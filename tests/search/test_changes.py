"""Choosing fields and values, batching and splitting them, and remembering what was covered."""

import base64
import contextlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import LostWrites, Sample
from seatrial.model.errors import OperatorFailure, UsageError
from seatrial.model.outcome import Rank
from seatrial.model.steps import Steps
from seatrial.search.changes import coverage
from seatrial.search.changes.batches import MOST_TOGETHER, in_order, next_batch
from seatrial.search.changes.catalogue import EXCLUDED, NO_VALUE, Catalogue, as_text, from_text
from seatrial.search.changes.check import GeneratedChanges
from seatrial.search.changes.comparison import Comparison, Inventory
from seatrial.search.changes.logins import OWN_SECRET, Login, logins_in
from seatrial.search.changes.schema import Field
from seatrial.search.changes.values import Change, changed
from seatrial.search.end_state import end_state
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.narrowing import Narrowing
from seatrial.search.kernel.running import SearchRun
from seatrial.search.kernel.search import Result
from tests.support.needs import ROOT

BOOLEAN, INTEGER, TEXT = ({"type": name} for name in ("boolean", "integer", "string"))
MAP, LIST = {"type": "object", "additionalProperties": TEXT}, {"type": "array", "items": {"type": "object"}}


def holding(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def catalogue_of(schema, spec=None, **profile):
    return Catalogue.of(Field(("spec",), schema, spec or {}), Sample(**profile))


def specs(schema, spec=None, **profile):
    changes = catalogue_of(schema, spec, **profile).changes
    return [changed({"spec": spec or {}}, [change])["spec"] for change in changes]


def switches(count):
    return catalogue_of(holding(**{f"s{n:02}": BOOLEAN | {"default": False} for n in range(count)})).changes


@pytest.mark.parametrize(
    ("key", "schema", "present", "values"),
    [
        ("debug", BOOLEAN, None, [True, False]),
        ("debug", BOOLEAN, True, [False]),
        ("level", TEXT | {"enum": ["", "a", "b"], "default": "a"}, None, ["b"]),
        ("type", TEXT | {"enum": ["ClusterIP", "LoadBalancer", "NodePort"]}, None, ["ClusterIP"]),
        ("update", TEXT | {"enum": ["OnDelete", "Rolling"]}, None, ["Rolling"]),
        ("s3Credentials", holding(inherit=BOOLEAN), None, []),
        ("workers", INTEGER, None, [2]),
        ("workers", INTEGER | {"minimum": 4, "exclusiveMinimum": True}, None, [5]),
        ("workers", INTEGER | {"maximum": 8}, 8, [7]),
        ("startTimeout", INTEGER, None, [45]),
        ("metricsPort", INTEGER, None, []),
        ("postgresUID", INTEGER, 26, []),
        ("description", TEXT, None, []),
        ("labels", MAP, {"a": "b"}, [{"a": "b", "tryLabels": "yes"}]),
        ("matchLabels", MAP, None, []),
        ("env", LIST, [{"name": "A"}], [[{"name": "A"}, {"name": "tryEnv", "value": "yes"}]]),
        ("pdb", holding(maxUnavailable={}, minAvailable={}), None, [{"maxUnavailable": 1}]),
        ("paused", BOOLEAN, None, []),
        ("hostNetwork", BOOLEAN, None, []),
        ("pvReclaimPolicy", TEXT | {"enum": ["Retain"]}, None, []),
        ("replicas", INTEGER, 3, []),
    ],
)
def test_the_values_of_a_field(key, schema, present, values):
    assert [spec[key] for spec in specs(holding(**{key: schema}), {key: present})] == values


def test_an_empty_list_gets_an_item_that_is_switched_off():
    def items_for(item):
        return [spec["parts"] for spec in specs(holding(parts={"type": "array", "items": item}))]

    plugin = holding("name", name=TEXT, enabled=BOOLEAN)
    assert items_for(plugin) == [[{"name": "tryparts", "enabled": False}]]
    assert items_for(holding(note=TEXT, plugin=plugin)) == [[{"plugin": {"name": "tryparts", "enabled": False}}]]
    assert items_for(holding("size", size=INTEGER, plugin=plugin)) == items_for(holding(name=TEXT)) == []


def test_a_new_object_gets_its_required_parts():
    schema = holding(sync=holding("method", method=TEXT | {"enum": ["any"]}, number=INTEGER))
    assert specs(schema)[1] == {"sync": {"method": "any", "number": 2}}


def test_the_objects_of_a_list_are_searched_and_the_others_kept():
    schema = holding(parts={"type": "array", "items": holding(name=TEXT, fast=BOOLEAN)})
    spec = {"parts": [{"name": "a", "fast": False}, {"name": "b", "fast": False}]}
    assert [[part["fast"] for part in each["parts"]] for each in specs(schema, spec)] == [[True, False], [False, True]]


def test_a_secret_with_a_login_comes_with_its_switch_and_is_tried_alone():
    schema = holding(adminSecret=holding(name=TEXT), allowAdmin=BOOLEAN, allowGuests=BOOLEAN, tlsSecret=TEXT)
    first, *others = changes = catalogue_of(schema).changes
    assert changed({}, [first]) == {"spec": {"adminSecret": {"name": OWN_SECRET}, "allowAdmin": True}}
    assert next_batch(changes, lambda _: True) == [first]
    assert first not in next_batch([*others, first], lambda _: True)


def test_a_profile_excludes_fields_and_offers_values():
    schema = holding(a=holding(x=BOOLEAN, y=BOOLEAN), ab=holding(x=BOOLEAN), zone=TEXT, name=TEXT, paused=BOOLEAN)
    offered = {"spec.zone": ["UTC"], "spec.paused": [False], "spec.ab": [{"x": True}]}
    catalogue = catalogue_of(schema, excluded_fields=["spec.a"], field_values=offered)
    assert list(map(str, catalogue.changes)) == ['spec.ab = {"x": true}', "spec.paused = false", 'spec.zone = "UTC"']
    assert catalogue.left_out == {"spec.a.x": EXCLUDED, "spec.a.y": EXCLUDED, "spec.name": NO_VALUE}
    assert list(catalogue_of(schema, excluded_fields=["spec.*.x"]).left_out.values()).count(EXCLUDED) == 2


@pytest.mark.parametrize(
    ("profile", "said"),
    [
        ({"excluded_fields": ["spec.zon"]}, "Sample.excluded_fields: the CRD has no field spec.zon .* spec.zone"),
        ({"field_values": {"zone": ["a"]}}, "Sample.field_values: the CRD has no field zone .* spec.zone"),
    ],
)
def test_a_mistake_in_the_profile_is_named(profile, said):
    with pytest.raises(UsageError, match=said):
        catalogue_of(holding(zone=TEXT), **profile)


def test_a_printed_batch_reads_back():
    catalogue = catalogue_of(holding(labels=MAP, env=LIST))
    again = catalogue.replayed(from_text(as_text(catalogue.changes)))
    assert list(map(str, again)) == list(map(str, catalogue.changes))
    for text in ("spec.env", "[]", "{}"):
        with pytest.raises(UsageError, match="not a JSON object"):
            from_text(text)


@given(st.text(max_size=5))
def test_a_batch_has_each_field_once_and_keeps_restarts_from_settings(seed):
    of_pods = {"labels": MAP, "env": LIST, "resources": {"type": "object"}, "terminationGracePeriodSeconds": INTEGER}
    of_pods["imagePullPolicy"] = TEXT | {"enum": ["Never"]}
    schema = holding(**of_pods, **{f"s{n:02}": BOOLEAN for n in range(12)})
    waiting, count = in_order(catalogue_of(schema).changes, lambda _: 0, seed), 0
    while waiting:
        batch = next_batch(waiting, lambda batch: not {"s01", "s02"} <= {change.field.key for change in batch})
        keys = [change.field.key for change in batch]
        assert len(set(keys)) == len(keys) <= MOST_TOGETHER
        assert len({key[0] == "s" for key in keys}) == 1
        assert not {"s01", "s02"} <= set(keys)
        waiting, count = [change for change in waiting if change not in batch], count + 1
    assert count <= 7


class Scripted(GeneratedChanges):
    """Each change is tried alone, and a function plays it."""

    def __init__(self, changes, play):
        self.play, self.prepared = play, lambda: contextlib.nullcontext(changes)
        self.replayed, self.draw, self.checks = list, lambda waiting: waiting[:1], lambda *_, **__: ()


def failure_of(changes, failure_in, command="pytest test_it.py::test_it"):
    def play(trial):
        return Result(trial, "failed" if (failure := failure_in(trial[0])) else "passed", failure)

    with pytest.raises(OperatorFailure) as caught:
        SearchRun(search=Scripted(changes, play), budget=Budget(600), steps=Steps(), command=command).run()
    return caught.value


def sorted_out(changes, status_of, has_time=lambda: True, text="it broke"):
    tried = []

    def attempt(batch):
        tried.append([changes.index(change) for change in batch])
        status = status_of(set(tried[-1]))
        return Result(batch, status, None if status == "passed" else Failure((text,)))

    (splitter := Narrowing(Scripted(changes, attempt), has_time, confirms=True, shrinks=True)).add(attempt(changes))
    troubled = (result for result in splitter.results if result.status != "passed")
    return [([changes.index(c) for c in r.trial], r.status, r.came_again) for r in troubled], tried


def test_a_batch_that_passes_is_not_split():
    assert sorted_out(switches(8), lambda _: "passed") == ([], [list(range(8))])


@given(st.sets(st.integers(0, 7), min_size=1))
def test_each_change_that_fails_is_found(bad):
    found, _ = sorted_out(switches(8), lambda batch: "failed" if batch & bad else "passed")
    assert found == [([place], "failed", True) for place in sorted(bad)]


@given(st.sets(st.integers(0, 7), min_size=2, max_size=3))
def test_changes_that_fail_only_together_are_found(bad):
    found, _ = sorted_out(switches(8), lambda batch: "failed" if batch >= bad else "passed")
    assert found == [(sorted(bad), "failed", True)]


def test_a_change_that_the_failure_names_is_tried_first():
    _, tried = sorted_out(switches(8), lambda batch: "failed" if 5 in batch else "passed", text="s05 stayed")
    assert tried[1:] == [[5], [0, 1, 2, 3, 4, 6, 7]]


def test_so_is_the_one_that_shares_most_words_with_it():
    keys = ("stopDelay", "defaultTimeout", "disableDefaultMonitoring", "useSlots")
    changes = [Change(Field(("spec", key), {}), True) for key in keys]
    text = "ConfigMap/default-monitoring exists"
    assert sorted_out(changes, lambda batch: "failed" if 2 in batch else "passed", text=text)[1][1:] == [[2], [0, 1, 3]]


@given(st.text(max_size=5))
def test_a_login_is_tried_first_but_not_every_night(seed):
    changes = catalogue_of(holding(adminSecret=TEXT, labels=MAP, fast=BOOLEAN)).changes
    assert in_order(changes, lambda _: 0, seed)[0].sort == "login"
    assert in_order(changes, lambda change: int(change.sort == "login"), seed)[-1].sort == "login"


def test_an_unusable_value_hides_no_failure_beside_it():
    found, _ = sorted_out(switches(4), lambda batch: "unusable" if 0 in batch else "failed" if 1 in batch else "passed")
    assert found == [([0], "unusable", None), ([1], "failed", True)]


@pytest.mark.parametrize("count", [1, 4])
def test_a_failure_that_does_not_come_again_is_kept(count):
    statuses = iter(["failed"])
    assert sorted_out(switches(count), lambda _: next(statuses, "passed"))[0] == [(list(range(count)), "failed", False)]


def test_a_failure_is_kept_whole_when_the_time_is_up():
    assert sorted_out(switches(4), lambda _: "failed", lambda: False)[0] == [([0, 1, 2, 3], "failed", None)]


def test_a_part_that_explains_the_failure_replaces_it_though_the_time_is_up():
    times = iter([True])
    found, _ = sorted_out(switches(4), lambda _: "failed", lambda: next(times, False), text="s02 stayed")
    assert found == [([2], "failed", True)]


def test_the_next_run_goes_on_where_the_last_stopped():
    catalogue = catalogue_of(holding(name=TEXT, **{f"s{n:02}": BOOLEAN | {"default": False} for n in range(4)}))
    a, b, c, d = catalogue.changes
    Memory("changes", "test").add([Result([a, b], "failed"), Result([b], "passed"), Result([c], "unusable")])
    memory = Memory("changes", "test")
    assert in_order(catalogue.changes, memory.times_tried, "seed")[0] is d
    assert [memory.status_of(change) for change in (a, b, c, d)] == ["failed", "failed", "unusable", ""]
    covered, others = coverage.checks_of_coverage(coverage.state_of_each_field(catalogue, memory))
    assert covered.text == "2 of 5 fields covered so far"
    assert others.text.endswith("1 with no known value, 1 with values that proved unusable, 1 left for a later run")
    assert Memory("changes", "another test").times_tried(a) == 0


def test_coverage_of_version_1_opens():
    (file := Memory("changes", "test").file).parent.mkdir()
    shutil.copy(ROOT / "tests/stored/1/coverage.json", file)
    memory = Memory("changes", "test")
    assert [(memory.times_tried(c), memory.status_of(c)) for c in switches(2)] == [(2, "passed"), (1, "failed")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"version": 3}, "Upgrade seatrial"),
        ({"version": 1}, "is damaged"),
        ({"version": 1, "tried": {"a": {"times": "1", "status": "passed"}}}, "is damaged"),
        ({"version": 1, "tried": {"a": {"times": 1, "status": []}}}, "is damaged"),
    ],
)
def test_other_coverage_is_refused(content, said):
    (file := Memory("changes", "test").file).parent.mkdir()
    file.write_text(json.dumps(content))
    with pytest.raises(UsageError, match=said):
        Memory("changes", "test")


def test_a_failure_names_what_was_set_with_the_change():
    change = catalogue_of(holding(adminSecret=TEXT, allowAdmin=BOOLEAN)).changes[0]
    failure = failure_of([change], lambda _: Failure(("x",)))
    assert f'\nspec.adminSecret = "{OWN_SECRET}"\nwith spec.allowAdmin = true\n  x\n' in str(failure)


def test_a_loss_that_comes_again_as_a_lesser_failure_stays_a_loss():
    failures = iter([Failure(("lost",), Rank.LOST), Failure(("late",))])
    failure = failure_of(switches(1), lambda _: next(failures))
    assert isinstance(failure, LostWrites)
    assert "it failed again on a new database" in str(failure)


def test_a_loss_heads_the_failure():
    a, b = switches(2)
    once = iter([Failure(("x",))])
    failure = failure_of([a, b], lambda change: next(once, None) if change is a else Failure(("y",), Rank.LOST))
    assert isinstance(failure, LostWrites)
    assert str(failure).startswith("The operator does not handle a change of spec.s01; spec.s00\n")
    assert str(failure).endswith(
        """luck or timing\n  replay: pytest test_it.py::test_it --seatrial-replay 'changes:{"spec.s00":true}'"""
    )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"username": "app", "user": "app", "password": "p", "pgpass": "h:1:app:p"}, [("password", "app")]),
        ({"password": "p"}, [("password", "root")]),
        ({"MONITOR_PASSWORD": "p"}, [("MONITOR_PASSWORD", "monitor"), ("MONITOR_PASSWORD", "root")]),
        ({"repl-user": "r", "repl-password": "p"}, [("repl-password", "r")]),
        ({"backup": "p", "tls.key": "k", "config": "two\nlines"}, [("backup", "backup")]),
    ],
)
def test_the_logins_of_a_secret(data, expected):
    secret = {"metadata": {"name": "s"}, "data": {k: base64.b64encode(v.encode()).decode() for k, v in data.items()}}
    assert logins_in([secret], "root") == {Login("s", *login): "p" for login in expected}


def picture(error="", **labels):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-0", "labels": labels}}
    return Inventory(end_state([pod], "namespace", []), {Login("s", "password", "admin"): error})


def test_what_varies_by_itself_is_ignored_and_the_rest_is_not():
    comparison = Comparison([picture(term="1"), picture(term="2")])
    assert comparison.problems([picture(term="3")], picture(term="4"), "before") == []
    assert comparison.problems([picture()], picture(left="over"), "before") == [
        "Pod/db-N metadata.labels.left: over; before, absent"
    ]


def test_a_login_that_worked_must_work_again():
    comparison = Comparison([picture()])
    assert comparison.problems([picture("denied")], picture("denied"), "before") == []
    assert comparison.problems([picture()], picture("denied"), "before") == [
        "the user admin with password of Secret/s cannot log in; before, it could: denied"
    ]


def test_a_change_that_alters_nothing_is_told_from_the_others():
    env, labels, switch = batch = catalogue_of(holding(env=LIST, labels=MAP, on=BOOLEAN), {"on": False}).changes
    comparison = Comparison([picture()])
    assert comparison.inert(batch, picture(), picture()) == batch
    assert comparison.inert(batch, picture(), picture(tryLabels="yes")) == [env]
    assert comparison.inert([switch], picture("denied"), picture()) == []
    checks = coverage.checks_of_results([Result([env, labels, switch], "passed")], [env], 30)
    assert [(check.status, check.text.rpartition(" spec.")[2][:3]) for check in checks][1:] == [
        ("allowed", "env"),
        ("not checked", "on"),
    ]
