"""The comparisons behind the search of related objects. `proofs/test_searches.py` has whole searches."""

import pytest

from seatrial.search.related.check import courses_from, orders
from seatrial.search.related.objects import lengthened
from seatrial.search.related.statuses import Statuses


def saying(**status):
    return [{"apiVersion": "a.io/v1", "kind": "User", "metadata": {"name": "u"}, "status": status}]


@pytest.mark.parametrize(
    ("objects", "stale"),
    [
        (saying(applied=True, warm=False), ["User/u status.applied: true; created under a demoted one, absent"]),
        (saying(message="waiting", warm=True, logins=7), []),
        (saying(applied=True, phase="Failed"), []),
        ([], []),
    ],
    ids=["as before", "the rest has moved", "ended", "gone"],
)
def test_a_status_must_follow_the_role_of_its_database(objects, stale):
    statuses = Statuses()
    statuses.note("writable", saying(applied=True, warm=False, logins=1))
    assert statuses.stale("demoted", objects) == []
    statuses.note("demoted", saying(message="waiting", warm=False, logins=0))
    assert statuses.stale("demoted", objects) == stale


def test_a_rotation_keeps_the_name_of_the_user():
    secret = {"data": {"ca.crt": "YQ=="}, "stringData": {"username": "u", "password": "p"}}
    assert lengthened(secret, "X")["stringData"] == {"ca.crt": "aX", "username": "u", "password": "pX"}


def test_every_order_can_be_replayed_and_needs_only_what_the_profile_has():
    for order in orders(has_secrets=True, can_demote=True):
        assert courses_from(f"User:{','.join(order)}") == [("User", order)]
    moves = {move for order in orders(has_secrets=False, can_demote=False) for move in order}
    assert not [move for move in moves if "secrets" in move or "mote" in move]
