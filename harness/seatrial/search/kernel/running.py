"""Runs a search until its time is up, and gives the verdict."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

import pytest

from seatrial.model.errors import DamagedData, Inconclusive, LostWrites, OperatorFailure
from seatrial.model.known_bugs import KnownBugs
from seatrial.model.outcome import Outcome, Rank
from seatrial.model.steps import Steps
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.narrowing import Narrowing
from seatrial.search.kernel.search import Result, Search, Step
from seatrial.search.kernel.threads import side_by_side

_AGAIN = {
    True: "it failed again on a new database",
    False: "it did not fail again on a new database, so it may need luck or timing",
    None: "it was not tried again",
}


@dataclass(kw_only=True)
class SearchRun(Generic[Step]):
    search: Search[Step]
    budget: Budget
    steps: Steps
    command: str
    """Runs this test alone."""
    shrinks: bool = False
    memory: Memory | None = None
    known: KnownBugs = field(default_factory=KnownBugs)
    """The search goes on after these. They are still part of its verdict."""

    def run(self) -> None:
        """What was found outranks the error that stops the search."""
        self._results: list[Result[Step]] = []
        self._has_begun = self._is_stopped = False
        self._lock = threading.Lock()
        try:
            with self.search.prepared() as every:
                self._explore(every)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            self._conclude(Outcome.of(error))
            raise
        self._conclude(None)
        if not any(result.status == "passed" for result in self._results):
            raise Inconclusive(self.search.nothing_checked)

    def _explore(self, every: Sequence[Step]) -> None:
        search, memory = self.search, self.memory
        self._replays = search.replayed()
        self._is_replay, self._has_begun = bool(self._replays), True
        every = memory.least_tried_first(every) if memory else every
        # What failed last time is tried whatever the budget: a red test must not turn green by trying something else.
        self._owed = [step for step in every if memory and memory.status_of(step) == "failed"]
        self._waiting = [step for step in every if step not in self._owed]
        self.budget.start()
        side_by_side([self._keep_playing] * search.at_once, search.interrupt)

    def _keep_playing(self) -> None:
        try:
            while drawn := self._next():
                self._play(*drawn)
        except BaseException:
            self._is_stopped = True
            raise

    def _next(self) -> tuple[Sequence[Step], list[Step]] | None:
        """A trial, and the queue that it was taken from."""
        with self._lock:
            has_time = not self._results or self.budget.may_go_on()
            if self._is_stopped:
                return None
            if self._is_replay:
                return (self._replays.pop(0), []) if self._replays else None
            if self.search.is_endless:
                goes_on = has_time and all(self._is_known(result) for result, _ in _findings(self._results))
                return (self.search.draw(()), []) if goes_on else None
            if not (queue := self._waiting if has_time and self._waiting else self._owed):
                return None
            trial = (self.memory and self.memory.failed_together(queue)) or self.search.draw(queue)
            queue[:] = [step for step in queue if step not in trial]
            return trial, queue

    def _play(self, trial: Sequence[Step], queue: list[Step]) -> None:
        search, result = self.search, self.search.play(trial)
        narrowing = Narrowing(
            search,
            self.budget.may_narrow_down,
            confirms=self._confirms(result.trial),
            shrinks=self.shrinks or (search.always_shrinks and not self._is_replay),
            is_known=self._is_known,
        )
        try:
            narrowing.add(result)
        finally:
            with self._lock:
                self._results += narrowing.results
                queue += [step for step in trial if not any(step in each.trial for each in narrowing.results)]
                if self.memory and not self._is_replay:
                    self.memory.add(narrowing.results)

    def _confirms(self, trial: Sequence[Step]) -> bool:
        return self.search.confirms(trial) and not self._is_replay

    def _is_known(self, result: Result[Step]) -> bool:
        return self.known.accept(self.search.wrongs_of(result))

    def _conclude(self, stop: Outcome | None) -> None:
        for check in self.search.checks(self._results, was_stopped=bool(stop)) if self._has_begun else ():
            check.announce(self.steps)
        if findings := _findings(self._results):
            raise self._failure(findings, stop)

    def _failure(self, findings: list[tuple[Result[Step], Failure]], stop: Outcome | None) -> OperatorFailure:
        search = self.search
        # New ones and losses first, since a screen shows only so much. Then by name, which every run has alike.
        findings.sort(key=lambda found: (self._is_known(found[0]), -found[1].rank, search.describe(found[0].trial)))
        headline, role = search.headline([result for result, _ in findings])
        lines = [headline, *([f"The search was stopped by: {stop.headline}"] if stop else [])]
        for result, failure in findings:
            lines += ["", *search.describe(result.trial), *failure.described()]
            lines += [f"  {_AGAIN[result.came_again]}"] if result.came_again or self._confirms(result.trial) else []
            if result.shrunk_from and len(result.trial) > 1 and not self.budget.may_narrow_down():
                lines.append("  the time for shrinking ran out, so fewer steps may do")
            lines += [f"  replay: {self.command} {search.replay_option(result.trial)}", *search.advice(result)]
        rank = max(*(failure.rank for _, failure in findings), stop.rank if stop else Rank.FAILED)
        error = {Rank.LOST: LostWrites, Rank.DAMAGED: DamagedData}.get(rank, search.error)("\n".join(lines))
        error.role, error.recordings = role, tuple(failure.recording for _, failure in findings)
        error.wrongs = tuple(wrong for result, _ in findings for wrong in search.wrongs_of(result))
        return error


def _findings(results: Sequence[Result[Step]]) -> list[tuple[Result[Step], Failure]]:
    return [(result, result.failure) for result in results if result.status == "failed" and result.failure]
