"""`seatrial flakes` on a long history that has already been read."""

import json
import random
from collections.abc import Iterator

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import cost_of_command
from benchmarks.rig.figures import Figure, growth
from seatrial.flakes.attempts import Attempt, RunResults
from seatrial.flakes.history import open_history

_USUAL_RUNS = 100
_TESTS = 200
_WAITS = ("Wait for Postgres/db to be ready", "Wait for Postgres/db to acknowledge writes", "Wait for the deletion")


def long_history(bench: Bench) -> Iterator[Figure]:
    costs = []
    for runs in (_USUAL_RUNS * scale for scale in bench.scales):
        path, chance = bench.folder() / "flakes.sqlite", random.Random(0)
        with open_history(path) as history:
            for run in range(runs):
                attempts = [attempt for test in range(_TESTS) for attempt in _attempts(test, run, runs, chance)]
                history.add(RunResults(f"#{run}", f"#{run}", run, f"{run:040x}", attempts))
        output, cost = cost_of_command("flakes", "--history", path, "--json")
        costs.append(cost)
        yield Figure(f"the summary of {runs:,} runs of {_TESTS} tests", cost.wall, "s", at_most=5, detail=str(cost))
        verdicts = {test["name"]: test["verdict"] for test in json.loads(output)["tests"]}
        wrong = sum(verdicts.get(f"test_{test}") != _planted(test) for test in range(_TESTS))
        yield Figure("verdicts that differ from what was planted", wrong, at_most=0)
    yield from growth("the summary's CPU time", [cost.cpu for cost in costs])
    yield from growth("the summary's memory", [cost.megabytes for cost in costs])


def _planted(test: int) -> str:
    return {0: "broken", 1: "flaky", 2: "flaky", 3: "flaky", 4: "flaky"}.get(test % 20, "passing")


def _attempts(test: int, run: int, runs: int, chance: random.Random) -> Iterator[Attempt]:
    """A flake fails one run in ten, for one of three causes, and passes on its rerun."""
    outcomes = [("passed", "")]
    if _planted(test) == "broken" and run >= runs * 0.9:
        outcomes = [("failed", "container.crash (StatefulSet > Pod)")]
    elif _planted(test) == "flaky" and (run + test) % 10 == 0:
        outcomes.insert(0, ("failed", chance.choice(["timeout (Postgres)", "lost-writes", "broken-promise"])))
    elif run % 50 == 25:
        outcomes = [("infrastructure", "node.not-ready (Node)")]
    for number, (status, signature) in enumerate(outcomes):
        waits = {title: (chance.uniform(5, 60), 300.0) for title in _WAITS}
        uuid, start = f"{chance.getrandbits(128):032x}", run * 86400.0 + test * 60 + number
        yield Attempt(uuid, start, f"test_{test}", f"test_{test}", status, signature, waits)
