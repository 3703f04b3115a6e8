"""A search reports a known bug, and goes on."""

import contextlib
from types import SimpleNamespace

import pytest

from seatrial import KnownBug, LostWrites, OperatorFailure, Sample, WaitTimeout
from seatrial.handles.final_checks import FinalChecks
from seatrial.model.known_bugs import KnownBugs
from seatrial.model.outcome import wrongs_in
from seatrial.model.steps import Steps
from seatrial.search.changes.check import GeneratedChanges
from seatrial.search.changes.trials import Trials
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.running import SearchRun
from seatrial.search.random_faults.check import RandomFaults
from seatrial.search.random_faults.playing import Played
from seatrial.search.random_faults.schedule import from_text, in_words, rounds_of
from tests.search.test_trials import Sound, setting

KILL = in_words(from_text("kill-primary"))


def known_loss(says, expires="2999-01-01"):
    bug = KnownBug(cause="lost-writes", test="test_it", says=says, damages_data=True, reason="why", expires=expires)
    return KnownBugs([bug], "test_it")


def searched(known, schedules, error_in):
    """What the random search fails with, and how many of these schedules it has left."""
    waiting = [from_text(text) for text in schedules]

    def play(_, schedule, __):
        played = Played()
        for steps in rounds_of(schedule):
            played.steps += steps
            if error := error_in([step.move.name for step in steps]):
                played.failure = Failure.of(error, "there", Steps())
                break
        return played

    shared = {"steps": Steps(), "budget": Budget(600)}
    shared["budget"].may_go_on = lambda: bool(waiting)
    search = RandomFaults(play_on_a_new_database=play, profile=Sample(), able=(), seed="1", **shared)
    search.draw = lambda _: waiting.pop(0)
    with pytest.raises(OperatorFailure) as caught:
        SearchRun(search=search, command="pytest", known=known, shrinks=True, **shared).run()
    return caught.value, len(waiting)


def loses_on_a_kill(names):
    return LostWrites("lost") if "kill-primary" in names else WaitTimeout("stuck") if "scale" in names else None


@pytest.mark.parametrize(("expires", "left"), [("2999-01-01", 0), ("2020-01-01", 2)])
def test_the_random_search_goes_on_until_the_entry_expires(expires, left):
    known = known_loss(KILL, expires)
    error, waiting = searched(known, ["kill-primary", "kill-replica", "upgrade"], loses_on_a_kill)
    assert (type(error), waiting, known.accept(wrongs_in(error))) == (LostWrites, left, not left)


def test_a_new_bug_behind_a_known_one_comes_first_and_is_not_accepted():
    known = known_loss(KILL)
    error, waiting = searched(known, ["kill-primary", "scale", "upgrade"], loses_on_a_kill)
    assert (waiting, known.accept(wrongs_in(error))) == (1, False)
    assert str(error).index("stuck") < str(error).index("  lost")


def test_a_round_that_was_survived_excuses_nothing():
    known, rounds = known_loss(KILL), []

    def second_round_loses(names):
        rounds.append(names)
        return LostWrites("lost") if rounds[-2:] == [["kill-primary"], ["upgrade"]] else None

    error, _ = searched(known, ["kill-primary/upgrade"], second_round_loses)
    assert (f"It survived: {KILL}" in str(error), known.accept(wrongs_in(error))) == (True, False)


def test_a_new_bug_is_not_shrunk_into_a_known_one():
    def loses(names):
        error = LostWrites("lost") if "kill-primary" in names else None
        if error and "scale" in names:
            error.__context__ = WaitTimeout("stuck")
        return error

    error, _ = searched(known_loss(KILL), ["kill-primary,scale"], loses)
    assert [wrong.cause for wrong in wrongs_in(error)] == ["lost-writes", "timeout"]


class LosesOnRestart(Sound):
    def restart_one_of_each_sort(self):
        raise LostWrites("lost")


@pytest.mark.parametrize(("says", "statuses"), [("calibration", ["passed", "passed"]), ("another bug", [])])
def test_the_calibration_goes_on_after_a_known_bug_and_the_test_still_ends_with_it(says, statuses):
    search, checks, known, seen = object.__new__(GeneratedChanges), FinalChecks(Steps()), known_loss(says), []
    search._scope = SimpleNamespace(known_bugs=known, checks=checks)
    trials = Trials(lambda _: contextlib.nullcontext(LosesOnRestart()), Steps(), search._put_off)
    with pytest.raises(LostWrites) as caught, checks.afterwards(), trials:
        seen.extend(trials.attempt(setting(key)).status for key in ("fast", "admin"))
    assert (seen, known.accept(wrongs_in(caught.value))) == (statuses, bool(statuses))
