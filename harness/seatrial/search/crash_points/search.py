"""The search at the writes of one operation: each point is a step."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seatrial.model.checks import Check
from seatrial.model.errors import OperatorFailure, Unsupported
from seatrial.model.steps import Steps
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, in_words, points_of, split
from seatrial.search.crash_points.runs import Run, Runs
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.search import Result, Search

Points = Sequence[str]
MOST_TOGETHER = 8
_MOST_DIFFERENCES, _MOST_NAMED = 6, 5
_RACED = "ended differently once, and not again"


class CrashPointFailure(OperatorFailure):
    cause = "crash-point"


class _NotTried(Unsupported):
    """Skips one trial. An operation that the profile cannot do skips the whole test."""


@dataclass
class CrashPoints(Search[str]):
    error = CrashPointFailure

    runs: Runs
    steps: Steps
    memory: Memory
    chosen: list[Points]
    ways: Sequence[str]

    def __post_init__(self) -> None:
        self.at_once, self._only_crashes = self.runs.at_once, list(self.ways) == [CRASH]
        self._noun = "crash point" if self._only_crashes else "disturbed write"
        self.nothing_checked = f"No {self._noun} of {self.runs.name} was reached, so nothing was checked."
        self._raced: dict[str, tuple[str, ...]] = {}
        self._turns = Counter[str]()

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Points]:
        seen = self.runs.learn()
        if self.runs.prelude and not seen.writes:  # a new release may find nothing to do
            raise Unsupported(f"the operator makes no write in {self.runs.name}")
        points = points_of(seen.writes, self.ways, seen.watches)
        self._points = [point for trial in self.chosen for point in trial] or points
        self._had = Counter(split(point)[1] for point in points if self.memory.times_tried(point))
        self.steps.attach("points.txt", "".join(f"{self._named([point])}\n" for point in points))
        yield points

    def replayed(self) -> list[Points]:
        return list(self.chosen)

    def draw(self, waiting: Points) -> Points:
        """The ways take turns. New points share a database, and later each has its own: one might mend another."""
        times = self.memory.times_tried(waiting[0])
        due = [point for point in waiting if self.memory.times_tried(point) == times]
        way = min((split(point)[1] for point in due), key=lambda way: (self._turns[way], self._had[way]))
        self._turns[way] += 1
        is_alone = times or self._only_crashes or way == OVERTAKEN
        return [point for point in due if split(point)[1] == way][: 1 if is_alone else MOST_TOGETHER]

    def play(self, trial: Points) -> Result[str]:
        """Each is a step of its own, so that Allure shows it as passed, failed or skipped."""
        result, more = Result(trial, "missed"), f", and {len(trial) - 1} more" * (len(trial) > 1)
        with (
            contextlib.suppress(_NotTried, CrashPointFailure),
            self.steps.step(f"{self._noun.capitalize()} {self._named(trial[:1])}{more}"),
        ):
            run = self.runs.try_points(trial)
            if run.failed:
                result = Result(run.reached or trial[:1], "failed", failure := _failure_of(run))
                raise CrashPointFailure("\n".join(failure.lines))
            if run.differed_once:
                result = Result(run.reached, "missed")
                self._raced |= dict.fromkeys(run.reached, tuple(map(str, run.differed_once[:_MOST_DIFFERENCES])))
                self.nothing_checked = f"{self._named(run.reached)} {_RACED}, and no other {self._noun} was survived."
                raise _NotTried(_RACED)
            if not run.reached:
                raise _NotTried("never reached: the operator did not make this write this time, or did not feel it")
            result = Result(run.reached, "passed")
        return result

    def interrupt(self) -> None:
        self.runs.interrupt()

    def confirms(self, trial: Points) -> bool:
        """A single point needs no more: a difference has come twice already, and anything graver counts at once."""
        return len(trial) > 1

    def suspects(self, trial: Points, failure: Failure) -> Sequence[Points]:
        """An operator that is stuck gets to no further point. A difference may be from any."""
        cut = len(trial) - 1 if failure.wrongs else len(trial) // 2
        return (trial[cut:], trial[:cut]) if cut else ()

    def checks(self, results: Sequence[Result[str]], *, was_stopped: bool) -> Iterator[Check]:
        ranked = sorted(results, key=lambda result: result.status == "failed")  # beside others, if not by itself
        ended = {point: result.status for result in ranked for point in result.trial}
        why = "left out after an error" if was_stopped else "left out by --seatrial-crash-budget"
        untried: dict[str, list[str]] = {}
        for write in sorted(self._points, key=ended.__contains__):
            if ended.get(write) in (None, "missed"):
                reason = _RACED if write in self._raced else "never reached" if write in ended else why
                untried.setdefault(reason, []).append(write)
        self._but = "".join(f"; {len(writes)} {reason}" for reason, writes in untried.items())
        survived = list(ended.values()).count("passed")
        tally = f"survived {survived} of {len(self._points)} {self._noun}s{self._but}"
        if "failed" in ended.values():
            yield Check("failed", tally)
        elif survived and not untried.keys() & {why, _RACED}:
            yield Check("passed", tally)
        else:
            yield Check("not checked", f"the whole search: {tally}")
        for reason, writes in untried.items():
            yield from (
                Check("not checked", f"{reason}: {self.runs.name}:{write}", self._raced.get(write, ()))
                for write in writes[: None if reason == _RACED else _MOST_NAMED]
            )
            if reason != _RACED and len(writes) > _MOST_NAMED:
                yield Check("not checked", f"{reason}: {len(writes) - _MOST_NAMED} more")

    def headline(self, findings: Sequence[Result[str]]) -> tuple[str, str]:
        share = f"{len(findings)} of {len(self._points)} {self._noun}s of {self.runs.name}{self._but}"
        return f"The operator does not survive {share}", self._named(findings[0].trial)

    def describe(self, trial: Points) -> list[str]:
        return list(map(in_words, trial))

    def replay_option(self, trial: Points) -> str:
        return "--seatrial-crash-point '" + self._named(trial).replace("'", "'\\''") + "'"

    def _named(self, trial: Points) -> str:
        return f"{self.runs.name}:{' '.join(trial)}"


def _failure_of(run: Run) -> Failure:
    if not run.failure:
        return Failure(tuple(map(str, run.differences[:_MOST_DIFFERENCES])), recording=run.recording)
    too_soon = () if run.reached else ("it failed before the point was reached",)
    return replace(run.failure, lines=(*too_soon, *run.failure.lines))
