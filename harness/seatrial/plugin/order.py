"""What each test asks of the cluster, and the order in which the fewest then wait for each other."""

from collections.abc import Callable
from typing import TypeVar

import pytest

from seatrial.model.errors import SeatrialError
from seatrial.model.objects import dig
from seatrial.plugin.identity import worker_of
from seatrial.plugin.options import settings_of
from seatrial.provision.providers.choice import configure
from seatrial.provision.providers.kind.lanes import lane_of_entry
from seatrial.provision.providers.kind.machine import why_too_small
from seatrial.session.lanes import Claim

Test = TypeVar("Test")

_OPENS_RELAY = pytest.StashKey[bool]()
_LONG = ("crash_points", "backup", "upgrade", "member_fault")
_BETWEEN_NODE_FAULTS = 2
"""About so many other tests begin while one has the lane."""


def claim_of(item: pytest.Item) -> Claim:
    """A mark that asks for the whole cluster outranks the others."""
    marks = [mark.kwargs for mark in item.iter_markers("disruptive")]
    lanes = {mark["lane"] for mark in marks if mark.get("lane")}
    is_exclusive = len(lanes) > 1 or any(mark.get("alone", not mark.get("lane")) for mark in marks)
    return Claim(
        is_disruptive=bool(marks),
        is_exclusive=is_exclusive,
        lane=None if is_exclusive else next(iter(lanes), None),
        meets_the_install=item.get_closest_marker("essential") is not None,
        opens_relay=item.stash.get(_OPENS_RELAY, False),
    )


def put_in_order(session: pytest.Session, is_ours: Callable[[pytest.Item], bool]) -> None:
    config, items = session.config, session.items
    workers = worker_of(config).of
    is_chosen = config.getoption("failedfirst", False) or config.getoption("newfirst", False)
    claims = {item: claim_of(item) if is_ours(item) else Claim() for item in items}
    may_deal = workers > 1 and not is_chosen and all(map(is_ours, items))
    lanes = _likely_lanes(config) if may_deal else ()
    last = {item: None for item, claim in claims.items() if claim.is_exclusive or claim.lane not in (None, *lanes)}
    first = [item for item in items if item not in last]
    if not may_deal:
        items[:] = [*first, *last]
        return
    first = _side_by_side(first, claims)
    for item in first[:workers]:  # whichever of them comes first, or the relay would have to wait for its end
        item.stash[_OPENS_RELAY] = any(claims[other].lane == "operator" for other in first)
    items[:] = dealt([*first, *last], workers)


def _likely_lanes(config: pytest.Config) -> tuple[str, ...]:
    """As far as the options and this machine tell. A wrong guess costs only time."""
    try:
        provider, chosen = configure(settings := settings_of(config))
    except SeatrialError:  # which the first test reports
        return ()
    if settings.no_lanes or provider == "existing":
        return ()
    nodes = dig(chosen, "definition.nodes", []) if provider == "kind" else []
    has_nodes = any(map(lane_of_entry, nodes)) and not why_too_small(None, "", len(nodes))
    return ("operator", "nodes") if has_nodes else ("operator",)


def _side_by_side(items: list[pytest.Item], claims: dict[pytest.Item, Claim]) -> list[pytest.Item]:
    """Long tests go first. Closing the relay waits for every running test, so those that need that go last."""

    def place(item: pytest.Item) -> list[bool]:
        is_skipped, claim = item.get_closest_marker("skip") is not None, claims[item]
        is_short = (not item.get_closest_marker(name) for name in _LONG)
        return [claim.meets_the_install, is_skipped, claim.lane != "operator", *is_short]

    on_nodes = [item for item in items if claims[item].lane == "nodes" and not any(place(item)[:2])]
    order = sorted((item for item in items if item not in on_nodes), key=place)
    most = sum(not claims[item].meets_the_install for item in order)
    for number, item in enumerate(on_nodes):
        order.insert(min(number * _BETWEEN_NODE_FAULTS, most) + number, item)
    return order


def dealt(tests: list[Test], workers: int) -> list[Test]:
    """pytest-xdist hands each worker two neighbours first. This way, the first tests begin side by side."""
    if len(tests) < 2 * workers:  # then it deals them one by one itself
        return tests
    pairs = zip(tests[:workers], reversed(tests[workers : 2 * workers]), strict=True)
    return [test for pair in pairs for test in pair] + tests[2 * workers :]
