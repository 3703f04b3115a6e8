"""From a history to what is new, flaky, broken or fixed."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from seatrial.flakes.history import FlakeHistory, Run

Verdict = Literal["new", "broken", "flaky", "fixed", "passing"]
ORDER: tuple[Verdict, ...] = ("new", "broken", "flaky", "fixed", "passing")

_UNLIKELY = 0.05
_PASSES_TO_FORGET = 20
_RUNS_OF_WAITS = 20


class Outcome(NamedTuple):
    """A test in one run. With signatures and a pass, it passed on a rerun."""

    run: Run
    passed: bool
    signatures: tuple[str, ...]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    failures: int
    runs: int
    since: Run | None
    """Where the present state began: the first failure of a broken test, the first pass of a fixed one."""

    @property
    def rate(self) -> float:
        return self.failures / max(self.runs, 1)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.failures, self.runs)


@dataclass(frozen=True)
class TestHistory:
    __test__ = False
    name: str
    judgement: Judgement
    signatures: dict[str, Judgement]


class Incident(NamedTuple):
    run: Run
    signature: str
    tests: list[str]


class CreepingWait(NamedTuple):
    test: str
    title: str
    before: float
    now: float
    timeout: float


@dataclass(frozen=True)
class Summary:
    runs: list[Run]
    tests: list[TestHistory]
    infrastructure: list[Incident]
    creeping: list[CreepingWait]
    unjudged: list[str]
    """Tests that were skipped, or hit by the infrastructure, every time."""


def summarise(history: FlakeHistory) -> Summary:
    with history.unchanging():
        return _summary(history)


def _summary(history: FlakeHistory) -> Summary:
    runs, names = history.runs(), history.names()
    attempts: dict[int, dict[int, list[tuple[float, str, str]]]] = {test: defaultdict(list) for test in names}
    incidents: dict[tuple[int, str], list[str]] = defaultdict(list)
    for test, run_id, start, status, signature in history.attempts():
        if status == "infrastructure":  # says nothing about the test
            incidents[run_id, signature].append(names[test])
        else:
            attempts[test][run_id].append((start, status, signature))
    interrupted = {(run_id, name) for (run_id, _), tests in incidents.items() for name in tests}
    tests = []
    unjudged = sorted(names[test] for test, by_run in attempts.items() if not by_run)
    for test, by_run in filter(lambda item: item[1], attempts.items()):
        outcomes = [
            _outcome(run, by_run[run.id], (run.id, names[test]) in interrupted) for run in runs if run.id in by_run
        ]
        seen = dict.fromkeys(signature for outcome in reversed(outcomes) for signature in outcome.signatures)
        signatures = {signature: judge(_with_only(signature, outcomes)) for signature in itertools.islice(seen, 10)}
        tests.append(TestHistory(names[test], judge(outcomes), signatures))
    tests.sort(key=lambda test: (ORDER.index(test.judgement.verdict), test.name))
    position = {run.id: index for index, run in enumerate(runs)}
    ordered = sorted(incidents.items(), key=lambda item: (position[item[0][0]], item[0][1]))
    infrastructure = [Incident(runs[position[run_id]], text, sorted(set(hit))) for (run_id, text), hit in ordered]
    return Summary(runs, tests, infrastructure, _creeping(history, runs, names), unjudged)


def judge(outcomes: Sequence[Outcome]) -> Judgement:
    bad = [index for index, outcome in enumerate(outcomes) if outcome.signatures]

    def verdict(name: Verdict, since: int | None = None) -> Judgement:
        return Judgement(name, len(bad), len(outcomes), None if since is None else outcomes[since].run)

    if not bad:
        return verdict("passing")
    passes_since = len(outcomes) - 1 - bad[-1]
    streak = sum(1 for _ in itertools.takewhile(lambda outcome: not outcome.passed, reversed(outcomes[: bad[-1] + 1])))
    began, earlier = bad[-1] + 1 - streak, len(bad) - streak
    # A flake also fails twice running now and then. A streak is a regression only if its own rate makes that unlikely.
    is_regression = streak >= 2 and (not earlier or (earlier / began) ** streak < _UNLIKELY)
    if is_regression:
        return verdict("fixed", bad[-1] + 1) if passes_since else verdict("broken", began)
    if streak and not earlier and not passes_since:
        return verdict("new", began)
    rate = len(bad) / (bad[-1] + 1)
    if passes_since >= _PASSES_TO_FORGET and (1 - rate) ** passes_since < _UNLIKELY:
        return verdict("fixed", bad[-1] + 1)
    return verdict("flaky", bad[0])


def wilson_interval(failures: int, runs: int) -> tuple[float, float]:
    """The 95% interval of a failure rate. It stays honest for few runs and for a rate of 0."""
    if not runs:
        return 0.0, 1.0
    z, rate = 1.96, failures / runs
    centre, scale = rate + z * z / (2 * runs), 1 + z * z / runs
    spread = z * math.sqrt(rate * (1 - rate) / runs + z * z / (4 * runs * runs))
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


def _outcome(run: Run, attempts: list[tuple[float, str, str]], hit_by_infrastructure: bool) -> Outcome:
    if len(attempts) == 1 and attempts[0][1] == "passed":
        return Outcome(run, True, ())
    signatures = tuple(dict.fromkeys(signature for _, status, signature in sorted(attempts) if status == "failed"))
    statuses = {status for _, status, _ in attempts}
    if "flaky" in statuses and not signatures and not hit_by_infrastructure:
        signatures = ("passed on a rerun",)
    return Outcome(run, statuses != {"failed"}, signatures)


def _with_only(signature: str, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A run that failed for another reason says nothing about this one."""
    return [
        o if signature in o.signatures else Outcome(o.run, True, ())
        for o in outcomes
        if o.passed or signature in o.signatures
    ]


def _creeping(history: FlakeHistory, runs: list[Run], names: dict[int, str]) -> list[CreepingWait]:
    series: dict[tuple[int, str], list[tuple[float, float]]] = defaultdict(list)
    for run in runs[-_RUNS_OF_WAITS:]:
        for test, title, seconds, timeout in history.waits_in(run):
            series[test, title].append((seconds, timeout))
    found = []
    for (test, title), points in series.items():
        times, timeout = [seconds for seconds, _ in points], points[-1][1]
        before, now = statistics.median(times[: max(len(times) // 2, 1)]), statistics.median(times[-3:])
        if len(times) >= 3 and (now >= 0.8 * timeout or (now >= 0.5 * timeout and now >= 1.25 * before)):
            found.append(CreepingWait(names[test], title, before, now, timeout))
    return sorted(found, key=lambda wait: (-wait.now / wait.timeout, wait.test))
