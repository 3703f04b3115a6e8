"""Drawing, printing, replaying and shrinking schedules. None of it needs a cluster."""

import contextlib
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seatrial
from seatrial import ApiOutage, Promises, Sample
from seatrial.faults.shipped.node_down import NodeFailure
from seatrial.model.errors import (
    Inconclusive,
    InfrastructureError,
    LostWrites,
    OperatorFailure,
    Unsupported,
    UsageError,
)
from seatrial.model.outcome import Rank
from seatrial.model.settings import Settings
from seatrial.model.steps import Listener, Steps
from seatrial.provision.providers.base import Capability
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import replay_for
from seatrial.search.kernel.running import SearchRun
from seatrial.search.kernel.shrinking import shrink
from seatrial.search.random_faults import playing
from seatrial.search.random_faults.as_test import as_test
from seatrial.search.random_faults.check import RandomFaults
from seatrial.search.random_faults.moves import MOVES, Cast, Injection, most_harmed, obstacle_to
from seatrial.search.random_faults.playing import Played
from seatrial.search.random_faults.schedule import as_text, draw, from_text, in_words, keeping, rounds_of

seeds = st.integers(0, 10**6).map(str)
EVERYTHING = set(Capability)


def names(steps):
    return [step.move.name for step in steps]


def supported(profile, able=EVERYTHING):
    return [move for move in MOVES if not obstacle_to(move, profile, able)]


def test_a_seed_decides_the_schedule():
    assert draw("a", MOVES, 2) == draw("a", MOVES, 2) != draw("b", MOVES, 2)


def test_every_exported_fault_is_drawn():
    exported = (getattr(seatrial, name) for name in seatrial.__all__)
    faults = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, seatrial.Fault)}
    drawn = {type(move.fault(Cast(*"1234"))) for move in MOVES if isinstance(move, Injection)}
    assert drawn == faults - {seatrial.Fault}


def test_every_move_is_drawn_and_has_a_name_of_its_own():
    drawn = {name for seed in range(200) for name in names(draw(str(seed), MOVES, 2))}
    assert sorted(drawn) == sorted(move.name for move in MOVES)


@given(seeds)
def test_a_round_has_only_steps_that_can_be_carried_out(seed):
    schedule = draw(seed, MOVES, 2)
    assert names(schedule).count("upgrade") <= 1
    for steps in rounds_of(schedule):
        sorts = [name.rpartition("-")[0] or name for name in names(steps)]
        on_nodes = [sort for sort in sorts if sort in (*get_args(NodeFailure), "drain")]
        assert len(steps) == 1 or not {"fill", "lose-volumes"} & set(sorts)
        assert "api" not in sorts[:-1]
        assert len(on_nodes) <= 1
        assert not (on_nodes and "partition" in sorts)
        assert all(step.seconds <= ApiOutage.LONGEST_HANG for step in steps if step.move.name == "api-hang")


@pytest.mark.parametrize(
    "profile", [Sample(replicas=2), Sample(scale_by=-1), Sample(promises=Promises(failover=False))]
)
def test_two_members_are_harmed_together_only_if_a_third_is_promised_to_take_over(profile):
    def harms_both(profile):
        rounds = (steps for seed in range(40) for steps in rounds_of(draw(str(seed), MOVES, most_harmed(profile))))
        return any({"primary", "replica"} <= {name.rpartition("-")[2] for name in names(steps)} for steps in rounds)

    assert harms_both(Sample())
    assert not harms_both(profile)


def test_only_what_the_profile_and_the_cluster_support_is_offered():
    alone = Sample(replicas=1, scalable=False, versions=("17.5",))
    assert {move.name for move in supported(alone, able=set())} == {
        *("kill-primary", "delete-primary", "drain-primary", "delete-all", "kill-operator", "cut-operator"),
        *("hide-primary", "cut-primary", "slow-processor-primary", "slow-disk-primary"),
    }


@given(seeds)
def test_a_printed_schedule_reads_back(seed):
    assert from_text(as_text(schedule := draw(seed, MOVES, 2))) == schedule


def test_a_replay_that_was_printed_earlier_still_reads():
    first, second = rounds_of(from_text("kill-replica+3,partition-primary+30/scale"))
    assert in_words(first) == "kill a replica, wait 3 s, cut the primary off from its peers, wait 30 s"
    assert in_words(second) == "scale to the other size"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("kill-primry", "Did you mean kill-primary"),
        ("scale//scale", "there is no step ''"),
        ("scale+-1", "whole seconds"),
        ("scale+²", "whole seconds"),
        ("api-hang+300", "up to 70"),
        ("api-refuse,scale", "scale cannot follow"),
    ],
)
def test_a_mistyped_replay_is_named(text, said):
    with pytest.raises(UsageError, match=said):
        from_text(text)


def test_a_replay_names_its_search():
    with pytest.raises(UsageError, match="must begin with 'faults:' or 'changes:'"):
        replay_for("faults", Settings(replay="kill-primary"))
    with pytest.raises(Unsupported):
        replay_for("changes", Settings(replay="faults:kill-primary"))


@given(st.integers(1, 30).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1))))
def test_shrinking_ends_with_just_what_the_failure_needs_and_tries_nothing_twice(case):
    (size, needed), tried = case, []

    def fails(items):
        tried.append(tuple(items))
        return needed <= set(items)

    assert [list(range(size)), *shrink(range(size), fails, lambda: True)][-1] == sorted(needed)
    assert len(tried) == len(set(tried))


def test_shrinking_stops_when_its_time_is_up():
    assert list(shrink(range(8), lambda _: True, iter([True, False]).__next__)) == [[4, 5, 6, 7]]


def test_a_fault_is_held_as_long_when_a_step_inside_it_goes():
    schedule = from_text("scale+3/partition-primary+3,kill-operator+30/kill-replica+5,scale")
    assert as_text(keeping(schedule, [1, 4])) == "partition-primary+33/scale"


class Rehearsal:
    """A database and its cluster that only note what is done to them."""

    def __init__(self):
        self.done, self.cluster, self.profile, self.operator = [], self, Sample(), "operator"
        self.spec = SimpleNamespace(replicas=3)

    def primary(self):
        return SimpleNamespace(name="db-0")

    def replica(self):
        return SimpleNamespace(name="db-1")

    def members(self):
        return [self.primary(), self.replica()]

    @contextlib.contextmanager
    def inject(self, fault):
        self.done.append(fault)
        yield
        self.done.append(("undo", fault))

    def scale(self, replicas):
        self.spec.replicas = replicas
        self.done.append(replicas)

    def upgrade(self):
        self.done.append("upgrade")

    def delete(self, kind, name):
        self.done.append((kind, name))

    def wait(self, *_, **__):
        self.done.append("wait")

    def sleep(self, seconds):
        self.done += [("sleep", seconds)] * bool(seconds)

    writing = contextlib.nullcontext


@given(seeds)
def test_the_pasted_test_does_what_the_search_did(seed):
    schedule, searched, pasted = draw(seed, MOVES, 2), Rehearsal(), Rehearsal()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playing, "time", searched)
        for steps in rounds_of(schedule):
            playing.perform(searched, steps)
            searched.wait()
    module = {}
    exec(as_test(schedule, Sample()).removeprefix("# "), module)
    module["time"] = pasted
    module["test_found_by_random_faults"](None, lambda: pasted, pasted)
    assert pasted.done == searched.done


@pytest.fixture
def search():
    """Runs the search, with a function of a round's names in place of the database. Returns what it reported."""

    def run(outcome_of, search_budget=600, shrink=False, replay=""):
        def play(title, schedule, _):
            played = Played()
            for steps in rounds_of(schedule):
                played.steps += steps
                outcome = outcome_of(names(steps), title)
                played.cut_short += [outcome] if isinstance(outcome, str) else []
                if isinstance(outcome, Failure):
                    played.failure = outcome
                    break
            return played

        reports, replay = [], replay.removeprefix("faults:")
        listener = Listener()
        listener.noted = lambda _, facts: reports.append((facts["check"], facts["lines"][0])) if facts else None
        shared = {"steps": Steps(listener), "budget": Budget(search_budget)}
        faults = RandomFaults(play_on_a_new_database=play, profile=Sample(), able=(), seed="1", replay=replay, **shared)
        SearchRun(search=faults, command="pytest test_it.py", shrinks=shrink, **shared).run()
        return reports

    return run


def needs_two_steps(round, _):
    return Failure(("it broke",)) if {"kill-replica", "delete-primary"} <= set(round) else None


def test_a_pass_says_what_was_not_played(search):
    reports = search(lambda *_: None, search_budget=1e-9)
    assert reports[0] == (
        "passed",
        "survived 8 rounds of random faults, with the seed 1; the figures above are the last database's",
    )
    assert any(s == "not checked" and "api-hang" in text and "provider cannot" in text for s, text in reports)


def test_rounds_that_were_all_cut_short_are_no_pass(search):
    with pytest.raises(Inconclusive):
        search(lambda *_: "it had no effect", search_budget=1e-9)


def test_a_failure_is_replayed_and_shrunk(search):
    with pytest.raises(OperatorFailure) as failure:
        search(needs_two_steps, shrink=True)
    text = str(failure.value)
    assert "it failed again on a new database" in text
    replay = text.partition("--seatrial-replay ")[2].splitlines()[0].strip("'")
    assert sorted(names(from_text(replay.removeprefix("faults:")))) == ["delete-primary", "kill-replica"]
    assert "with cluster.inject(Kill(replica)):" in text
    with pytest.raises(OperatorFailure, match="it broke"):
        search(needs_two_steps, replay=replay)


def test_a_failure_that_does_not_come_again_still_fails(search):
    with pytest.raises(LostWrites, match="did not fail again"):
        search(lambda _, title: Failure(("lost",), Rank.LOST) if title == "schedule-2" else None, shrink=True)


def test_an_error_in_a_replay_does_not_replace_the_failure(search):
    def outcome_of(round, title):
        if title.startswith("replay"):
            raise InfrastructureError("the cluster is gone")
        return needs_two_steps(round, title)

    with pytest.raises(OperatorFailure, match=r"stopped by: the cluster is gone\n[\s\S]*it broke[\s\S]*replay: "):
        search(outcome_of)


def test_a_loss_is_not_shrunk_into_a_lesser_failure(search):
    def outcome_of(round, _):
        return Failure(("it broke",), Rank.LOST if len(round) == 2 else Rank.FAILED)

    with pytest.raises(LostWrites, match="faults:kill-replica,scale\n"):
        search(outcome_of, replay="faults:kill-replica,scale", shrink=True)
