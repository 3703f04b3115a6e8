"""The search at the writes of one operation: each point is a step."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.checks import Check
from seatrial.model.errors import OperatorFailure, Unsupported, UsageError
from seatrial.model.steps import Steps
from seatrial.search.crash_points.points import CRASH, OVERTAKEN, WAYS, in_words, points_of
from seatrial.search.crash_points.runs import Operation, Run, Runs
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.running import SearchRun
from seatrial.search.kernel.search import Result, Search

_MOST_DIFFERENCES, _MOST_NAMED = 6, 5
_RACED = "ended differently once, and not again"


class CrashPointFailure(OperatorFailure):
    cause = "crash-point"


class _NotTried(Unsupported):
    """Skips one point. An operation that the profile cannot do skips the whole test."""


def check_crash_points(cluster: Cluster, name: str, operations: Mapping[str, Operation | None]) -> None:
    """Kill the operator just before each write of the named operation, and compare the end with an undisturbed run's.

    An operation gets a ready database and changes it. None stands for the creation itself. It may be a generator:
    what comes before its first `yield` prepares, and what comes after its second checks. Neither is disturbed.

    Example::

        check_crash_points(cluster, "tune", {"tune": lambda db: db.patch({"spec": {"maxConnections": 200}})})

    Raises:
        OperatorFailure: the operator does not survive some point.
        LostWrites: writes were lost at one.
        Inconclusive: no point was reached.
    """
    _search(cluster, name, operations, [CRASH])


def check_disturbed_writes(
    cluster: Cluster, name: str, operations: Mapping[str, Operation | None], *, second: Operation | None = None
) -> None:
    """As `check_crash_points`, but each write is also refused, left unanswered, and followed by a stale watch.

    A `second` operation is also begun just before each write.

    Example::

        check_disturbed_writes(cluster, "grow", {"grow": lambda db: db.scale(4)}, second=Database.upgrade)

    Raises:
        OperatorFailure: the operator does not survive some point.
        LostWrites: writes were lost at one.
        Inconclusive: no point was reached.
    """
    if scope_of(cluster).settings.replay:
        raise Unsupported("--seatrial-replay is for another search")
    _search(cluster, name, operations, [way for way in WAYS if second or way != OVERTAKEN], second)


def _search(
    cluster: Cluster,
    name: str,
    operations: Mapping[str, Operation | None],
    ways: Sequence[str],
    second: Operation | None = None,
) -> None:
    scope = scope_of(cluster)
    if name not in operations:
        raise UsageError(f"There is no operation {name!r}. There are: {', '.join(operations)}.")
    settings, steps = scope.settings, scope.access.steps
    chosen = _chosen(settings.crash_point, name, operations)
    scope.faults.admit(confined=scope.lane.has_copy)
    scope.operator.relay(scope.access)
    runs = Runs(cluster, name, operations[name], second)
    at_once = settings.crash_at_once if runs.has_copies else 1
    SearchRun(
        search=CrashPoints(name, runs, steps, chosen, at_once, ways),
        # Waiting for other tests must not make the search try less.
        budget=Budget(
            settings.crash_budget * settings.timeout_scale, lambda: time.monotonic() - sum(runs.waits) / at_once
        ),
        steps=steps,
        command=scope.command,
        known=scope.known_bugs,
        memory=Memory("crash-points", scope.test, scope.operator.name, *scope.operator.profile.kind, name),
    ).run()


@dataclass
class CrashPoints(Search[str]):
    error = CrashPointFailure
    confirms = False  # a difference has come twice already, and anything graver counts at once

    operation: str
    runs: Runs
    steps: Steps
    chosen: Sequence[str]
    at_once: int
    ways: Sequence[str] = (CRASH,)
    _raced: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._noun = "crash point" if list(self.ways) == [CRASH] else "disturbed write"
        self.nothing_checked = f"No {self._noun} of {self.operation} was reached, so nothing was checked."

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Sequence[str]]:
        seen = self.runs.learn()
        points = points_of(seen.writes, self.ways, seen.watches)
        self._points = self.chosen or points
        self.steps.attach("points.txt", "".join(f"{self.operation}:{point}\n" for point in points))
        yield points

    def replayed(self) -> list[Sequence[str]]:
        return [[write] for write in self.chosen]

    def draw(self, waiting: Sequence[str]) -> list[Sequence[str]]:
        return [[write] for write in waiting[: self.at_once]]

    def play_each(self, trials: Sequence[Sequence[str]]) -> Iterator[Result[str]]:
        writes = [write for [write] in trials]
        firsts = self.runs.side_by_side(writes) if len(writes) > 1 else {}
        if len(writes) > 1 and len(firsts) < len(writes):
            self.steps.note("The cluster has no room for points side by side, so the rest are tried one by one")
            self.at_once = 1
        # Failures first, before an error in another of the runs can end the search.
        for write in sorted(writes, key=lambda write: not (isinstance(run := firsts.get(write), Run) and run.failure)):
            yield self.play([write], firsts.get(write))

    def play(self, trial: Sequence[str], first: Run | BaseException | None = None) -> Result[str]:
        """Each is a step of its own, so that Allure shows it as passed, failed or skipped."""
        result = Result(trial, "missed")
        with (
            contextlib.suppress(_NotTried, CrashPointFailure),
            self.steps.step(f"{self._noun.capitalize()} {self.operation}:{trial[0]}"),
        ):
            run = self.runs.try_point(trial[0], first)
            if run.failed:
                result = Result(trial, "failed", failure := _failure_of(run))
                raise CrashPointFailure("\n".join(failure.lines))
            if run.differed_once:
                self._raced[trial[0]] = tuple(map(str, run.differed_once[:_MOST_DIFFERENCES]))
                self.nothing_checked = f"{self.operation}:{trial[0]} {_RACED}, and no other {self._noun} was survived."
                raise _NotTried(_RACED)
            if not run.reached:
                raise _NotTried("never reached: the operator did not make this write this time, or did not feel it")
            result = Result(trial, "passed")
        return result

    def checks(self, results: Sequence[Result[str]], *, was_stopped: bool) -> Iterator[Check]:
        ended = {result.trial[0]: result.status for result in results}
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
                Check("not checked", f"{reason}: {self.operation}:{write}", self._raced.get(write, ()))
                for write in writes[: None if reason == _RACED else _MOST_NAMED]
            )
            if reason != _RACED and len(writes) > _MOST_NAMED:
                yield Check("not checked", f"{reason}: {len(writes) - _MOST_NAMED} more")

    def headline(self, findings: Sequence[Result[str]]) -> tuple[str, str]:
        share = f"{len(findings)} of {len(self._points)} {self._noun}s of {self.operation}{self._but}"
        return f"The operator does not survive {share}", f"{self.operation}:{findings[0].trial[0]}"

    def describe(self, trial: Sequence[str]) -> list[str]:
        return [in_words(trial[0])]

    def replay_option(self, trial: Sequence[str]) -> str:
        point = f"{self.operation}:{trial[0]}".replace("'", "'\\''")
        return f"--seatrial-crash-point '{point}'"


def _failure_of(run: Run) -> Failure:
    if not run.failure:
        return Failure(tuple(map(str, run.differences[:_MOST_DIFFERENCES])), recording=run.recording)
    too_soon = () if run.reached else ("it failed before the point was reached",)
    return replace(run.failure, lines=(*too_soon, *run.failure.lines))


def _chosen(options: Sequence[str], name: str, known: Mapping[str, object]) -> list[str]:
    if unknown := [option for option in options if option.partition(":")[0] not in known]:
        raise UsageError(
            f"--seatrial-crash-point={unknown[0]}: a name begins with one of {', '.join(known)}, and a colon."
        )
    chosen = [option.partition(":")[2] for option in options if option.partition(":")[0] == name]
    if options and not chosen:
        raise Unsupported("--seatrial-crash-point names no point of this operation")
    return chosen
