"""Plays random schedules until the time is up or one fails, and gives the verdict."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable

import pytest

from seatrial.handles.cluster import Cluster
from seatrial.model.checks import Check
from seatrial.model.errors import Inconclusive, OperatorFailure, UsageError
from seatrial.model.outcome import Outcome
from seatrial.profile.profile import Profile
from seatrial.provision.providers.base import Capability
from seatrial.search.failures import Failure, search_failure
from seatrial.search.faults.as_test import as_test
from seatrial.search.faults.moves import MOVES, Move, most_harmed, obstacle_to
from seatrial.search.faults.playing import play
from seatrial.search.faults.reproduction import Reproduction
from seatrial.search.faults.schedule import Schedule, as_text, draw, from_text, in_words, rounds_of
from seatrial.search.terms import Terms
from seatrial.workload.checks.case import counted


def check_random_faults(cluster: Cluster) -> None:
    """Play random rounds of faults and operations on a database under the workload, and check it after each.

    `--seatrial-seed` and `--seatrial-search-budget` decide which, and for how long.

    Example::

        check_random_faults(cluster)

    Raises:
        OperatorFailure: the database did not survive a round. The message has the option that replays it.
        LostWrites: writes were lost in one.
        Inconclusive: no round could be played to its end.
    """
    scope, terms = cluster._scope, Terms(cluster._scope.settings, "faults", cluster._scope.command)
    scope.faults.admit()
    profile = scope.operator.profile
    obstacles = {move: obstacle_to(move, profile, scope.access.provider.capabilities) for move in MOVES}
    moves = [move for move in MOVES if not obstacles[move]]
    schedules: Iterable[Schedule] = (
        [replayed_schedule(terms.replay, profile, scope.access.provider.capabilities)]
        if terms.replay
        else (draw(f"{terms.seed}/{number}", moves, most_harmed(profile)) for number in itertools.count())
    )
    survived, used = 0, set[Move]()
    for number, schedule in enumerate(schedules, 1):
        cluster.note(f"Schedule {number}: {terms.option_to_replay(as_text(schedule))}")
        played = play(cluster, f"schedule-{number}", schedule, lambda: bool(terms.replay) or terms.may_go_on())
        for reason in played.cut_short:
            cluster.report("not checked", f"the rest of the round: {reason}")
        if played.failure:
            raise _narrowed_down(cluster, terms, played.steps, played.failure)
        survived += len(rounds_of(played.steps)) - len(played.cut_short)
        used |= {step.move for step in played.steps}
        if not terms.may_go_on():
            break
    if not survived:
        raise Inconclusive("No round of faults could be played to its end, so nothing was checked.")
    if terms.replay:
        cluster.report("passed", f"survived the replay of {counted(survived, 'round')}: it did not fail this time")
        return
    rounds = f"{counted(survived, 'round')} of random faults, with the seed {terms.seed}"
    cluster.report("passed", f"survived {rounds}; the figures above are the last database's")
    unused = defaultdict(list)
    for move in (move for move in MOVES if move not in used):
        unused[obstacles[move] or "not drawn in this time"].append(move.name)
    for reason, names in unused.items():
        cluster.report("not checked", f"{', '.join(names)}: {reason}")


def replayed_schedule(text: str, profile: Profile | None, able: Collection[Capability]) -> Schedule:
    schedule = from_text(text)
    for step in schedule:
        if profile and (obstacle := obstacle_to(step.move, profile, able)):
            raise UsageError(f"--seatrial-replay: {step.move.name} cannot be played, for {obstacle}.")
    return schedule


def _narrowed_down(cluster: Cluster, terms: Terms, schedule: Schedule, failure: Failure) -> OperatorFailure:
    """Whatever happens in the replays, the failure is reported."""
    numbers = itertools.count(1)
    found = Reproduction(schedule, failure, lambda steps: play(cluster, f"replay-{next(numbers)}", steps).failure)
    cluster.note(f"To replay it: {terms.option_to_replay(as_text(schedule))}")
    remarks, shrunk = [], False
    try:
        if not terms.replay:
            found.confirm()
            again = "failed again" if found.came_again else "did not fail again, so it may need luck or timing"
            remarks.append(f"In {counted(found.tries, 'replay')} on a new database it {again}.")
        if terms.shrinks and (terms.replay or found.came_again):
            found.shrink(terms.may_narrow_down)
            shrunk = True
            remarks += [] if terms.may_narrow_down() else ["The time for shrinking ran out, so fewer steps may do."]
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        remarks.append(f"The replays were stopped by: {Outcome.of(error).headline}")
    rounds = rounds_of(schedule)
    Check("failed", f"the round: {in_words(rounds[-1])}").announce(cluster._access.steps)
    source = "the replay" if terms.replay else f"the seed {terms.seed}"
    lines = [f"The database does not survive a round of random faults: {in_words(rounds[-1])}", *failure.described()]
    lines += ["A replay did more harm:", *found.failure.described()] if found.failure is not failure else []
    lines += ["", f"The rounds of {source} on this database, which survived all but the last:"]
    lines += [f"  {number}. {in_words(steps)}" for number, steps in enumerate(rounds, 1)]
    lines += ["", *remarks, f"Replay: {terms.command_to_replay(as_text(found.schedule))}"]
    if shrunk:
        test = as_test(found.schedule, cluster._scope.operator.profile)
        cluster._access.steps.attach("shrunk_test.txt", test)  # a long failure is cut off on the screen
        lines += [f"Shrunk from {len(schedule)} to {counted(len(found.schedule), 'step')}, as a test:", "", test]
    elif not terms.shrinks:
        lines.append("Add --seatrial-shrink for the fewest steps that fail, as a test.")
    return search_failure(lines, [failure, found.failure], role="random faults")
