"""The checks, on generated histories: a sound one passes them all, and each harm fails its own check alone."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import Promises
from seatrial.model.errors import LostWrites
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Waiver
from seatrial.workload.checks.operator import Crash, stayed_up
from seatrial.workload.ids import Ids
from tests.support.histories import MEMBERS, Simulation

seeds = st.integers(0, 1 << 30)
simulations = st.builds(lambda seed, failovers: Simulation(seed).run(failovers), seeds, st.integers(0, 3))
numbers = st.sets(st.integers(0, 40))


def the_finding(checks, status="failed"):
    [found] = [check for check in checks if check.status != "passed"]
    assert found.status == status, found
    assert found.when or "never acknowledged" in found.text
    return found


@given(numbers, numbers)
def test_ids_behave_as_a_set(one, other):
    left, right = Ids.of(one), Ids.of(other)
    for ids, expected in ((left | right, one | other), (left - right, one - other), (left & right, one & other)):
        assert (list(ids), len(ids), bool(ids)) == (sorted(expected), len(expected), bool(expected))


@given(simulations)
def test_a_sound_history_passes_every_check(simulation):
    checks = simulation.checks(reads_survive_failover=True)
    assert [check.status for check in checks] == ["passed"] * 7
    assert f"({len(simulation.by_outcome['A'])} by " in checks[0].text


@given(simulations)
def test_a_lost_write_is_named(simulation):
    simulation.rows -= set(lost := simulation.some("A"))
    simulation.work()
    found = the_finding(simulation.checks())
    assert (found.error, found.details[0]) == (LostWrites, f"ids: {Ids.of(lost)}")
    assert found.text == f"Db/db lost {len(lost)} of {len(simulation.by_outcome['A'])} acknowledged writes"
    assert "acknowledged by db-" in found.details[1]


@given(seeds)
def test_without_durability_only_a_write_near_a_fault_may_be_lost(seed):
    simulation = Simulation(seed).run(0)
    early = simulation.write("A")
    simulation.now += 11
    simulation.rows.remove(late := simulation.write("A"))
    simulation.fail_over()
    simulation.work()
    assert "lost 1 of" in the_finding(simulation.checks(durable=False), "allowed").text
    simulation.rows.remove(early)
    failed = [check for check in simulation.checks(durable=False) if check.status == "failed"]
    assert [check.details[0] for check in failed] == [f"ids: {Ids.of([early, late])}"]


@given(simulations)
def test_a_loss_that_the_test_allows_hides_no_other(simulation):
    first, second = simulation.by_outcome["A"][:2]
    simulation.rows -= {first, second}
    simulation.checks()
    checks = check_history(replace(simulation.case(), waivers=[Waiver("why", Ids.of([first]), Ids())]))
    assert [(c.status, c.details[0]) for c in checks[:2]] == [
        ("failed", f"ids: {second}"),
        ("allowed", f"ids: {first}"),
    ]


@given(simulations, st.booleans())
def test_an_altered_row_is_named(simulation, promised):
    altered = simulation.some("A")
    found = the_finding(simulation.checks(altered=altered, intact_writes=promised), "failed" if promised else "allowed")
    assert found.details[0] == f"ids: {Ids.of(altered)}"


@given(simulations, st.booleans())
def test_a_rejected_write_that_is_present_is_named(simulation, promised):
    simulation.rows |= set(present := simulation.some("R"))
    found = the_finding(simulation.checks(clean_rejections=promised), "failed" if promised else "allowed")
    assert ("that it rejected" in found.text, found.details[0]) == (True, f"ids: {Ids.of(present)}")


@given(simulations, st.booleans())
def test_writes_that_vanish_and_come_back_are_named(simulation, promised):
    simulation.read(without=(hidden := simulation.by_outcome["A"][-3:]))
    simulation.work()
    found = the_finding(simulation.checks(fresh_reads=promised), "failed" if promised else "allowed")
    assert found.text.startswith(f"Db/db hid 3 acknowledged writes from 1 read of the primary {simulation.primary}")
    assert found.details[0] == f"ids: {Ids.of(hidden)}"


@given(seeds)
def test_a_new_primary_must_show_what_the_old_one_acknowledged(seed):
    simulation = Simulation(seed).run(0)
    simulation.fail_over()
    simulation.read(without=simulation.some("A"))
    simulation.work()
    assert " hid " in the_finding(simulation.checks()).text


@given(seeds, st.booleans())
def test_a_deposed_primarys_stale_read_fails_only_if_promised(seed, promised):
    simulation = Simulation(seed).run(0)
    deposed, before = simulation.primary, set(simulation.rows)
    simulation.fail_over()
    simulation.work()
    simulation.read(deposed, member=deposed, without=simulation.rows - before)
    found = the_finding(simulation.checks(reads_survive_failover=promised), "failed" if promised else "allowed")
    assert f"of the primary {deposed}" in found.text


@given(seeds)
def test_a_member_that_is_being_set_up_is_no_primary(seed):
    simulation = Simulation(seed).run(0)
    simulation.read(MEMBERS[1], member=MEMBERS[1], without=simulation.rows)
    assert {check.status for check in simulation.checks(reads_survive_failover=True)} == {"passed"}


@given(seeds, st.sampled_from("UW"), st.booleans(), st.booleans())
def test_what_was_seen_may_be_taken_back_only_by_a_failover(seed, outcome, in_failover, promised):
    simulation = Simulation(seed).run(0)
    number = simulation.write(outcome, lands=True)
    simulation.read()
    simulation.rows.remove(number)
    simulation.fail_over() if in_failover else None
    simulation.work()
    checks = simulation.checks(reads_survive_failover=promised)
    found = the_finding(checks, "allowed" if in_failover and not promised else "failed")
    assert found.details[0] == f"ids: {number}"
    assert ("succeeded with a warning" if outcome == "W" else "a reader had seen") in found.text


@given(seeds)
def test_an_unacknowledged_write_that_flickers_was_gone_too(seed):
    simulation = Simulation(seed).run(0)
    number = simulation.write("U", lands=True)
    simulation.read()
    simulation.read(without=[number])
    assert the_finding(simulation.checks()).details[0] == f"ids: {number}"


@given(simulations, st.booleans())
def test_one_write_on_a_second_member_is_found(simulation, promised):
    other = next(member for member in MEMBERS if member != simulation.primary)
    simulation.work()
    simulation.now += 0.1
    number = simulation.write("A", other)
    simulation.work()
    found = the_finding(simulation.checks(single_writer=promised), "failed" if promised else "allowed")
    assert f"on two members at once: {' and '.join(sorted([other, simulation.primary]))}" in found.text
    assert f"{other} acknowledged the ids {number}" in found.details


@given(simulations, st.sampled_from([60, None]))
def test_a_member_that_stays_behind_is_named(simulation, within):
    replica, lacking = next(m for m in MEMBERS if m != simulation.primary), simulation.some("A")
    checks = simulation.checks(behind={replica: lacking}, members_agree_within=within)
    found = the_finding(checks, "failed" if within else "allowed")
    assert found.details[0].startswith(f"{replica} lacks {len(lacking)} row")
    for excuse in ({"excused": [replica]}, {"waited": False}):
        statuses = [check.status for check in check_history(replace(simulation.case(), **excuse))]
        assert (statuses[-1], "failed" in statuses) == ("not checked", False)


def test_a_member_that_never_answered_is_not_checked_and_one_that_stopped_fails():
    simulation = Simulation(0).run()
    simulation.checks()
    simulation.entries.append(["V", "pd-0", 2000, 2000, "", None, [], None, "refused"])
    assert check_history(simulation.case())[-1].text == "the rows on pd-0: it cannot be asked (refused)"
    simulation.entries.append(["V", "db-2", 2000, 2000, "", None, [], None, "refused"])
    assert check_history(simulation.case())[-2].details[0] == "db-2 cannot be read: refused"


@given(simulations)
def test_nothing_that_needs_a_read_back_passes_without_one(simulation):
    passed = [check.text for check in check_history(simulation.case()) if check.status == "passed"]
    assert [text.partition(" (")[0] for text in passed] == [
        "one member took writes at any time",
        "no read from the primary missed an acknowledged write",
    ]


def test_members_of_one_name_cannot_be_told_apart():
    simulation = Simulation(0).run()
    simulation.checks()
    for entry in simulation.entries[1:]:
        entry[4] = "127.0.0.1"
    assert check_history(simulation.case())[2].status == "not checked"


@pytest.mark.parametrize(
    ("crash", "promised", "status"),
    [
        (Crash("op", 100, "Error"), True, "failed"),
        (Crash("op", 100, "Error"), False, "allowed"),
        (Crash("op", 100, "Error", excuses=[(50, 90)]), True, "passed"),
        (Crash("op", 100, "Error", excuses=[(0, 30), (102, 110)]), True, "failed"),
        (Crash("op", 100, "Error", ["error: leader election lost"]), True, "passed"),
    ],
)
def test_an_operators_crash_needs_an_explanation(crash, promised, status):
    assert stayed_up([crash], Promises(operator_stays_up=promised)).status == status


def test_a_loss_lists_what_happened_around_it():
    simulation = Simulation(0).run()
    simulation.rows -= {simulation.by_outcome["A"][0]}
    simulation.checks()
    happenings = [(1.0, "long before"), (1002.0, "fault began: Cut the power"), (1030.0, "the primary changed")]
    found = check_history(replace(simulation.case(), happenings=happenings))[0]
    assert found.details[2:] == ("00:16:42 fault began: Cut the power", "00:17:10 the primary changed")
