"""`--seatrial-set`: text becomes a value of the attribute's or the promise's type."""

from operator import attrgetter

import pytest

from seatrial import Backups, Profile
from seatrial.model.errors import UsageError
from seatrial.profile.assignments import assign


class Mine(Backups, Profile):
    label = "a"
    size = 1
    ratio = 0.5
    tls = False
    zones = ("a", "b")


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("label=none", "none"),
        ("label=1=2", "1=2"),
        ("label=", ""),
        ("label=caf\udce9", "caf\udce9"),  # an argument that is not UTF-8
        ("operator_namespace=7", "7"),
        ("size=1_000", 1000),
        ("size= -2", -2),
        ("ratio=2", 2.0),
        ("backup_lag=0.5", 0.5),
        ("tls=YES", True),
        ("tls=1", True),
        ("promises.durable=False", False),
        ("promises.upgrade_pause=0.5", 0.5),
        ("promises.upgrade_pause=inf", float("inf")),
        ("promises.api_outage_pause=None", None),
    ],
)
def test_a_value_gets_its_type(assignment, value):
    assign(profile := Mine(), assignment)
    assert repr(attrgetter(assignment.partition("=")[0])(profile)) == repr(value)


@pytest.mark.parametrize(
    ("assignment", "said"),
    [
        ("size=1.5", "size is a number without a fraction"),
        ("tls=none", "tls is true or false"),
        ("promises.upgrade_pause=none", "promises.upgrade_pause is a number"),
        ("zones=c", "write NAME=VALUE"),
        ("size", "write NAME=VALUE"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(assignment, said):
    with pytest.raises(UsageError, match=f"--seatrial-set={assignment}: {said}"):
        assign(Mine(), assignment)
