"""The paths of `has_field` and `State.field`."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import State, has_field
from seatrial.model.errors import UsageError

OBJ = {
    "metadata": {"labels": {"app.kubernetes.io/name": "db", "pod-template-hash": "5f", "a": {"b": "nested"}}},
    "spec": {"read-replicas": [{"zone-name": "a"}, {"zone-name": "b"}], "paused": False, "grid": [[1, 2]]},
    "data": {"0": "zero", "a b": 1, "größe": 2, "*": 3, "@": 4, "a|b": 5, "[mysqld]": 6, "a[0]": 7, "a\\b": 8},
    "status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "Degraded", "status": "False"}]},
}


def field(obj, path):
    return State.field(SimpleNamespace(resource=obj), path, "default")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("metadata.labels.pod-template-hash", "5f"),
        ('metadata.labels."app.kubernetes.io/name"', "db"),
        ("metadata.labels.a.b", "nested"),
        ("spec.paused", False),
        ("spec.read-replicas[0].zone-name", "a"),
        ("spec.read-replicas[-1].zone-name", "b"),
        ("spec.read-replicas[*].zone-name", ["a", "b"]),
        ("spec.grid[0][1]", 2),
        ("status.conditions[?type=='Degraded'].status", ["False"]),
        *((f"data.{key}", value) for key, value in OBJ["data"].items()),
    ],
)
def test_a_path_leads_to_its_value(path, value):
    assert field(OBJ, path) == value
    assert has_field(path, value)(OBJ) == (True, f"{path} is {value!r}")
    assert not has_field(path, "another")(OBJ)


@pytest.mark.parametrize(
    "path",
    [
        "spec.nothing.more",
        "spec.grid[1]",
        "spec.grid.0",
        "spec.paused[0]",
        "spec.*",
        "spec.[paused]",
        'metadata.labels."a.b"',
    ],
)
def test_a_field_that_is_not_set(path):
    assert field(OBJ, path) == "default"
    assert has_field(path, 1)(OBJ) == (False, f"{path} is not set")


@given(st.lists(st.text(st.characters(exclude_characters='."[]\\'), min_size=1), min_size=1, max_size=4))
def test_plain_keys_need_no_quotes(keys):
    obj = "found"
    for key in reversed(keys):
        obj = {key: obj}
    assert (field(obj, ".".join(keys)), field({}, ".".join(keys))) == ("found", "default")


@pytest.mark.parametrize(
    "path", ["", ".status.phase", "a..b", "a.", "a[0", "a[0]b", 'a."b', "a['b.c']", r"a.b\.c", None, 3]
)
def test_a_malformed_path_is_a_usage_error_before_any_wait(path):
    for use in (lambda: has_field(path, 1), lambda: field(OBJ, path)):
        with pytest.raises(UsageError, match=r"is not the path of a field. Write it like status\.phase"):
            use()


def test_a_filter_that_cannot_be_evaluated_is_a_usage_error():
    with pytest.raises(UsageError, match=r"Cannot read the field .*nope"):
        field(OBJ, "status.conditions[?nope(type)]")
