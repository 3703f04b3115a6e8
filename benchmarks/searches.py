"""How fast the search at every write gets through CloudNativePG. PYTEST_ADDOPTS can name local builds of it."""

import re
import shutil
import time
from collections.abc import Iterator

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure
from benchmarks.rig.memory import without_memory
from proofs.runs import IN_PARALLEL, ROOT, PytestRun
from seatrial.scenarios.operations import BASIC

_TEST = "suites/searches/cnpg.py::TestCloudNativePGSearches::test_disturbed_writes"
_HOUR = 3600


def disturbed_writes(_: Bench) -> Iterator[Figure]:
    """As `make search` runs it, without the operations that need a bucket. It finds bugs, so its reports are kept."""
    tests = [f"{_TEST}[{name}]" for name in (*BASIC, "failover", "switchover", "setting", "resize")]
    shutil.rmtree(folder := ROOT / "reports/disturbed-writes", ignore_errors=True)
    options, began = ["-v", *IN_PARALLEL, "--seatrial-crash-at-once=3"], time.monotonic()
    with without_memory():
        run = PytestRun(folder, *tests, *options, "--seatrial-crash-budget=200").finished(timeout=3 * _HOUR)
    hours = (time.monotonic() - began) / _HOUR
    steps = [step for result in run.results().values() for step in result.get("steps", ())]
    trials = [step for step in steps if step["name"].startswith("Disturbed write") and step.get("status") != "skipped"]
    tallies = [re.search(r"survived (\d+) of (\d+) ", step["name"]) for step in steps]
    survived, every = (sum(int(tally[place]) for tally in tallies if tally) for place in (1, 2))
    detail = f"{survived} of {every} in {60 * hours:.0f} minutes, with the undisturbed runs and the failures"
    yield Figure("disturbed writes survived", survived / hours, "an hour", at_least=120, detail=detail)
    yield Figure("disturbed runs", len(trials) / hours, "an hour")
