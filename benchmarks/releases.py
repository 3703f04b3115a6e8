"""The same scenarios, run by the released commit and by this checkout. Each makes its own cluster, one at a time."""

import contextlib
import heapq
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from xml.etree import ElementTree

import psutil

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure
from benchmarks.rig.memory import without_memory
from proofs.runs import IN_PARALLEL, ROOT
from seatrial import Resilience
from seatrial.plugin.order import claim_of
from seatrial.session.pace import fitting_places

RELEASED = "9cc2df8"
_SUITE = "suites/test_sample.py"


class _Timed(NamedTuple):
    seconds: float
    processor: float
    """Seconds of the whole machine's."""
    output: str
    results: Path

    def crash_points(self) -> int:
        summary = self.output.partition("= seatrial =")[2]
        return sum(map(int, re.findall(r"survived (\d+) of \d+ crash points", summary)))

    def testing_seconds(self) -> float:
        """Without the operator's install."""
        tests = [json.loads(file.read_text()) for file in self.results.glob("*-result.json")]
        return float(max(test["stop"] for test in tests) - min(test["start"] for test in tests)) / 1000

    def harness_share(self) -> float:
        seconds = {name: float(value) for value, name in re.findall(r"([\d.]+) s +\d+%  (.+)", self.output)}
        return seconds["the harness"] / sum(
            seconds[name] for name in ("the operator", "faults", "the harness", "other")
        )


def essentials(bench: Bench) -> Iterator[Figure]:
    options = _SUITE, "-m", "essential", "--maxprocesses=4"
    before, now = (_timed(bench, checkout, *options) for checkout in (_released(bench), ROOT))
    yield _ratio("the essentials", now.seconds, before.seconds, 0.7)
    yield Figure("the harness's share of the essentials", 100 * now.harness_share(), "%", at_most=15)


def scenarios(bench: Bench) -> Iterator[Figure]:
    released = _released(bench)
    tests = [line for line in _python(released, "pytest", _SUITE, "--collect-only", "-q").splitlines() if "::" in line]
    before, now = (_timed(bench, checkout, *tests) for checkout in (released, ROOT))
    yield _ratio(f"the {len(tests)} released scenarios", now.seconds, before.seconds, 0.5)
    yield _ratio("their processor time", now.processor, before.processor, 0.5)
    for cores, lanes in ((8, 1), (8, 3), (32, 1), (32, 3)):
        yield on_more_cores(now.results.with_name("junit.xml"), now.processor, cores, lanes)
    yield Figure("crash points among them", now.crash_points(), "", detail=f"against {before.crash_points()}")
    yield Figure("the harness's share of those scenarios", 100 * now.harness_share(), "%", at_most=15)


def crash_point(bench: Bench) -> Iterator[Figure]:
    """Of one CloudNativePG instance, with its share of the undisturbed runs. PYTEST_ADDOPTS can name local builds."""
    # The other operations meet bugs of 1.30.0.
    test = "suites/test_cnpg.py::TestCloudNativePG::test_crash_points[upgrade]"
    options = "--seatrial-set=replicas=1", "--seatrial-crash-budget=100"
    runs = (_timed(bench, checkout, test, *options) for checkout in (_released(bench), ROOT))
    before, now = (run.testing_seconds() / run.crash_points() for run in runs)
    yield _ratio("a crash point", now, before, 0.4)


def on_more_cores(junit: Path, processor: float, cores: int, lanes: int) -> Figure:
    """Plays a run's tests again on paper, longest first. They took longer on a full processor, so this errs high."""
    alone, on_nodes, others = [], [], []
    for case in ElementTree.parse(junit).iter("testcase"):
        marks = getattr(getattr(Resilience, case.get("name").partition("[")[0]), "pytestmark", [])
        named = lambda name, marks=marks: [mark for mark in marks if mark.name == name]  # noqa: E731
        claim = claim_of(SimpleNamespace(iter_markers=named, get_closest_marker=named, stash={}))
        (alone if claim.is_exclusive else on_nodes if claim.lane == "nodes" else others).append(float(case.get("time")))
    limits = {"the lanes of workers": _side_by_side(on_nodes, lanes), "the processor": processor / cores}
    limits["the longest test"] = _side_by_side(others, fitting_places(cores))
    bound = max(limits, key=limits.get)
    detail = f"{limits[bound]:.0f} s bound by {bound}, and {sum(alone):.0f} s of tests that have the cluster alone"
    return Figure(f"simulated on {cores} cores, {lanes} lane(s)", limits[bound] + sum(alone), "s", detail=detail)


def _side_by_side(tests: list[float], at_once: int) -> float:
    ends = [0.0] * at_once
    for seconds in sorted(tests, reverse=True):
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def _processor_time() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def _ratio(what: str, now: float, before: float, target: float) -> Figure:
    detail = f"{now:.0f} s against {before:.0f} s"
    return Figure(f"{what}, against {RELEASED}", now / before, "times", at_most=target, detail=detail)


def _released(bench: Bench) -> Path:
    folder = bench.folder()
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def _timed(bench: Bench, checkout: Path, *tests: str) -> _Timed:
    """As `make e2e` runs them, on a kept cluster that has the sample's operator already."""
    folder = bench.folder()
    state = {"XDG_STATE_HOME": str(folder / "state")}  # so that it knows no other kept cluster
    with contextlib.ExitStack() as stack:
        stack.enter_context(without_memory())
        stack.callback(_python, checkout, "seatrial", "down", **state)
        _python(checkout, "seatrial", "up", "--profile=seatrial:Sample", f"--reports={folder}", **state)
        options = [*(IN_PARALLEL if checkout == ROOT else ["-n2", "--maxschedchunk=1"]), "-v"]
        options += [f"--alluredir={folder}/allure", f"--junitxml={folder}/junit.xml", f"--seatrial-reports={folder}"]
        began, before = time.monotonic(), _processor_time()
        output = _python(checkout, "pytest", *tests, *options, **state)
        return _Timed(time.monotonic() - began, _processor_time() - before, output, folder / "allure")


def _python(checkout: Path, module: str, *arguments: str, **env: str) -> str:
    env = os.environ | env | {"PYTHONPATH": str(checkout / "harness")}
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{module} failed in {checkout}:\n{done.stdout[-6000:]}{done.stderr[-2000:]}")
    return done.stdout
