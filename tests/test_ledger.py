from hypothesis import given
from hypothesis import strategies as st

from seatrial.workload.ledger import Ledger
from seatrial.workload.pod.writer import as_ranges


def ledger_of(*entries, stall=6):
    ledger = Ledger(stall)
    ledger.extend("".join(f"{outcome} {number} {moment:.3f}\n" for number, (outcome, moment) in enumerate(entries)))
    return ledger


@given(acknowledged=st.sets(st.integers(0, 60)), present=st.sets(st.integers(0, 60)))
def test_lost_is_acknowledged_and_absent(acknowledged, present):
    ledger = Ledger(6)
    ledger.extend("".join(f"{'A' if number in acknowledged else 'U'} {number} 1.000\n" for number in range(61)))
    assert ledger.lost(as_ranges(list(present))) == sorted(acknowledged - present)


def test_the_gap_runs_from_one_acknowledgement_to_the_next():
    ledger = ledger_of(("S", 0), ("R", 4), ("A", 8), ("U", 11), ("R", 14), ("A", 15), ("A", 16))
    assert ledger.longest_gap() == (7, 8)
    assert ledger.longest_gap(within=(13, 99)).seconds == 2
    assert (ledger.rejected, ledger.unknown) == (2, 1)


def test_a_gap_that_never_ends_counts():
    assert ledger_of(("S", 0), ("A", 1), ("R", 5), ("R", 9)).longest_gap().seconds == 8


def test_the_writers_own_downtime_is_not_the_databases_gap():
    restarted = ledger_of(("S", 0), ("A", 1), ("S", 4), ("A", 5))
    frozen = ledger_of(("S", 0), ("A", 1), ("U", 61), ("A", 62))
    cut_off = ledger_of(("S", 0), ("A", 1), ("R", 6), ("R", 11), ("A", 12))
    assert restarted.longest_gap().seconds == frozen.longest_gap().seconds == 1
    assert cut_off.longest_gap(excluding=[(2, 11)]).seconds == 1


def test_a_line_torn_by_a_power_cut_is_skipped():
    ledger = Ledger(6)
    ledger.extend("S 0 100.000\nA 1 101.000\nA 2 10\nA 3\n\0\0\0\nS 1 200.000\nA 10000001 201.000\n")
    assert list(ledger.acknowledged) == [1, 10000001]
