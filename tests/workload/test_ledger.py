"""Reading a ledger, and the pauses in it."""

import json
from types import SimpleNamespace

import pytest

from seatrial.model.errors import BrokenPromise, Inconclusive
from seatrial.model.steps import Steps
from seatrial.scenarios.outages import outage_terms
from seatrial.workload.history import ALWAYS, History
from seatrial.workload.ledger import add_line
from seatrial.workload.pauses import longest_gap, seconds_of
from seatrial.workload.pod.ledger import describe
from seatrial.workload.writes import Block, Writes
from tests.support.histories import history_of


def timed(*entries):
    return history_of(
        *(
            ["S", at] if what == "S" else [what, "w1", at, at, "", number, ""]
            for number, (what, at) in enumerate(entries)
        )
    )


def writes_of(history, own_faults=()):
    access = SimpleNamespace(waiter=SimpleNamespace(scale=1), steps=Steps())
    clients = SimpleNamespace(history=history, access=access, subject="Db/db", own_faults=lambda: own_faults)
    return Writes(clients, None, Block(0, 1000))


def test_the_gap_runs_from_one_acknowledgement_to_the_next():
    writes = writes_of(timed(("S", 0), ("R", 4), ("A", 8), ("U", 11), ("R", 14), ("A", 15), ("A", 16)))
    assert (writes.longest_gap(), writes.longest_gap(since=13)) == (7, 2)
    writes.assert_paused_at_most(7, "it")
    with pytest.raises(BrokenPromise, match=r"paused for 7\.0 s during it"):
        writes.assert_paused_at_most(6.9, "it")


def test_a_gap_that_never_ends_counts():
    assert longest_gap(timed(("S", 0), ("A", 1), ("R", 5), ("R", 9)), ALWAYS) == (1, 9)


def test_the_writers_own_downtime_is_not_the_databases_gap():
    restarted = timed(("S", 0), ("A", 1), ("S", 4), ("A", 5))
    frozen = timed(("S", 0), ("A", 1), ("U", 61), ("A", 62))
    cut_off = timed(("S", 0), ("A", 1), ("R", 6), ("R", 11), ("A", 12))
    assert seconds_of(longest_gap(restarted, ALWAYS)) == seconds_of(longest_gap(frozen, ALWAYS)) == 1
    writes_of(cut_off, own_faults=[(2, 11)]).assert_paused_at_most(1, "its own node's fault")


def test_a_writer_that_was_dead_gives_no_gap_of_zero():
    writes = writes_of(timed(("S", 0), ("A", 1), ("S", 50), ("A", 51)))
    with pytest.raises(Inconclusive, match="writers were down"):
        writes.longest_gap(10, 40)
    with pytest.raises(Inconclusive, match="the pause during the outage is unknown"):
        writes.assert_paused_at_most(10, "the outage", 0, 51)


def test_a_time_outside_the_block_does_not_pass_as_no_pause():
    with pytest.raises(Inconclusive, match="Nothing is known of this block's writes"):
        writes_of(timed(("S", 0), ("A", 1), ("A", 2))).assert_paused_at_most(10, "the outage", since=5)


@pytest.mark.parametrize("scale", [0.5, 1, 4, 20])
@pytest.mark.parametrize("promised", [1, 10, 30, 120])
def test_writes_that_stop_for_a_whole_outage_break_any_promise(promised, scale):
    seconds, allowed = outage_terms(promised, scale, "restart")
    assert promised * min(scale, 1) <= allowed < seconds - 10
    assert promised > 10 or allowed < 35


def test_a_line_torn_by_a_power_cut_is_skipped():
    history = History(6)
    whole = '["A","w1",1.0,1.1,"db-0",{},""]'
    for line in (whole.format(1), whole.format(2)[:-4], "\0\0\0", "", "A 3", "A 4 10", whole.format(5)):
        add_line(history, line)
    assert list(history.acknowledged()) == [1, 5]


def test_an_error_with_an_undecodable_byte_keeps_its_line():
    history = History(6)
    add_line(history, json.dumps(["U", "w1", 1.0, 1.1, "", 7, describe(OSError("café \udc80"))]))
    assert history.unacknowledged[7].error == "OSError: café ?"
