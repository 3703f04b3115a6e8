"""The search by random faults: a trial is a schedule of rounds on one database."""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.checks import Check
from seatrial.model.errors import UsageError
from seatrial.model.steps import Steps
from seatrial.model.wording import counted
from seatrial.profile.profile import Profile
from seatrial.provision.providers.base import Capability
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import option_to_replay, replay_for, seed_of
from seatrial.search.kernel.running import SearchRun
from seatrial.search.kernel.search import Result, Search
from seatrial.search.random_faults.as_test import as_test
from seatrial.search.random_faults.moves import MOVES, most_harmed, obstacle_to
from seatrial.search.random_faults.playing import Played, play
from seatrial.search.random_faults.schedule import (
    Schedule,
    Step,
    as_text,
    draw,
    from_text,
    in_words,
    keeping,
    rounds_of,
)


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
    scope = scope_of(cluster)
    replay, budget = replay_for("faults", scope.settings), Budget(scope.settings.search_budget)
    scope.faults.admit()
    search = RandomFaults(
        play_on_a_new_database=functools.partial(play, cluster),
        profile=scope.operator.profile,
        able=scope.access.provider.capabilities,
        steps=scope.access.steps,
        budget=budget,
        seed=seed_of(scope.settings),
        replay=replay,
    )
    SearchRun(
        search=search,
        budget=budget,
        steps=search.steps,
        command=scope.command,
        shrinks=scope.settings.shrink,
        known=scope.known_bugs,
    ).run()


@dataclass(kw_only=True)
class RandomFaults(Search[Step]):
    nothing_checked = "No round of faults could be played to its end, so nothing was checked."
    is_endless = True

    play_on_a_new_database: Callable[[str, Schedule, Callable[[], bool]], Played]
    profile: Profile
    able: Collection[Capability]
    steps: Steps
    budget: Budget
    seed: str
    replay: str = ""

    def __post_init__(self) -> None:
        self._obstacles = {move: obstacle_to(move, self.profile, self.able) for move in MOVES}
        self._drawn: list[Schedule] = []
        self._replays, self._survived = itertools.count(1), 0

    def prepared(self) -> AbstractContextManager[Schedule]:
        return contextlib.nullcontext(())

    def replayed(self) -> list[Schedule]:
        return [replayed_schedule(self.replay, self.profile, self.able)] if self.replay else []

    def draw(self, waiting: Schedule) -> Schedule:
        moves = [move for move in MOVES if not self._obstacles[move]]
        self._drawn.append(draw(f"{self.seed}/{len(self._drawn)}", moves, most_harmed(self.profile)))
        return self._drawn[-1]

    def play(self, trial: Schedule) -> Result[Step]:
        """Only a new schedule ends with the budget."""
        is_new = any(trial is drawn for drawn in self._drawn[-1:])
        title = f"schedule-{len(self._drawn)}" if is_new else f"replay-{next(self._replays)}"
        self.steps.note(f"{title}: {self.replay_option(trial)}")
        played = self.play_on_a_new_database(title, trial, lambda: not is_new or self.budget.may_go_on())
        for reason in played.cut_short:
            Check("not checked", f"the rest of the round: {reason}").announce(self.steps)
        self._survived += (survived := len(rounds_of(played.steps)) - len(played.cut_short))
        return Result(played.steps, "failed" if played.failure else "passed" if survived else "missed", played.failure)

    def suspects(self, trial: Schedule, failure: Failure) -> Sequence[Schedule]:
        """Its last round alone is the quickest to try, and is often enough."""
        return rounds_of(trial)[1:][-1:]

    def keeping(self, trial: Schedule, places: Iterable[int]) -> Schedule:
        return keeping(trial, places)

    def checks(self, results: Sequence[Result[Step]], *, was_stopped: bool) -> Iterator[Check]:
        failed = [result for result in results if result.status == "failed"]
        yield from (Check("failed", f"the round: {in_words(rounds_of(result.trial)[-1])}") for result in failed)
        if failed or not self._survived:
            return
        rounds = counted(self._survived, "round")
        if self.replay:
            yield Check("passed", f"survived the replay of {rounds}: it did not fail this time")
            return
        text = f"survived {rounds} of random faults, with the seed {self.seed}"
        yield Check("passed", f"{text}; the figures above are the last database's")
        used, unused = {step.move for result in results for step in result.trial}, defaultdict(list)
        for move in (move for move in MOVES if move not in used):
            unused[self._obstacles[move] or "not drawn in this time"].append(move.name)
        yield from (Check("not checked", f"{', '.join(names)}: {reason}") for reason, names in unused.items())

    def headline(self, findings: Sequence[Result[Step]]) -> tuple[str, str]:
        last = in_words(rounds_of(findings[0].trial)[-1])
        return f"The database does not survive a round of random faults: {last}", "random faults"

    def describe(self, trial: Schedule) -> list[str]:
        *earlier, last = map(in_words, rounds_of(trial))
        source = "the replay" if self.replay else f"the seed {self.seed}"
        return [*(f"It survived: {words}" for words in earlier), f"It failed, with {source}: {last}"]

    def blamed(self, trial: Schedule) -> list[str]:
        return self.describe(trial)[-1:]

    def replay_option(self, trial: Schedule) -> str:
        return option_to_replay("faults", as_text(trial))

    def advice(self, finding: Result[Step]) -> list[str]:
        if not finding.shrunk_from:
            return ["With --seatrial-shrink, a replay finds the fewest steps that fail, and prints them as a test."]
        test = as_test(finding.trial, self.profile)
        self.steps.attach("shrunk_test.txt", test)  # a long failure is cut off on the screen
        return [f"Shrunk from {finding.shrunk_from} to {counted(len(finding.trial), 'step')}, as a test:", "", test]


def replayed_schedule(text: str, profile: Profile | None, able: Collection[Capability]) -> Schedule:
    schedule = from_text(text)
    for step in schedule:
        if profile and (obstacle := obstacle_to(step.move, profile, able)):
            raise UsageError(f"--seatrial-replay: {step.move.name} cannot be played, for {obstacle}.")
    return schedule
