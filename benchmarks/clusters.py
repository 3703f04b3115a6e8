"""The ratios that need a kind cluster. They share one."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure
from benchmarks.rig.runs import run_pytest
from seatrial.host import tools
from seatrial.model.objects import Obj
from tests.support import cases

_TIMEOUT = 300
_NOWHERE = '{"spec": {"nodeSelector": {"example.com/absent": "true"}}}'


def ready(bench: Bench) -> Iterator[Figure]:
    theirs = bench.cluster.time_plain_kind()
    ours = bench.cluster.kept.seconds_to_create
    detail = f"{ours:.1f} s against {theirs:.1f} s"
    yield Figure("seatrial up, against kind create cluster --wait", ours / theirs, "times", at_most=1.2, detail=detail)


def hopeless(bench: Bench) -> Iterator[Future[Figure]]:
    """kubectl only idles until its timeout, so it does that once, beside the cases and the benchmarks that follow."""
    theirs = _start_hopeless_kubectl(bench)
    names = [name for name in cases.CASES if "steps" in (case := cases.load(name)) and case["early_stop"] == "must"]
    tests = [f"proofs/test_diagnosis.py::test_case[{name}]" for name in names]
    # A case that stops late fails its own test, and must still count here.
    run = run_pytest(bench.folder(), *tests, bench.cluster.option, "-n5", "--maxschedchunk=1", accepted=(0, 1))
    results = run.results()
    ours = [_seconds_to_verdict(results.get(f"test_case[{name}]", {"name": name})) for name in names]
    failed = [name for name, status in run.statuses().items() if status != "passed"]

    def figure() -> Figure:
        detail = (
            f"{median(ours):.0f} s against {theirs.result():.0f} s; "
            f"{len(ours)} cases, from {min(ours):.0f} to {max(ours):.0f} s"
        ) + (f"; failed their own checks: {', '.join(failed)}" if failed else "")
        ratio = theirs.result() / median(ours)
        return Figure("a hopeless wait, against kubectl wait", ratio, "times sooner", at_least=5, detail=detail)

    pool = ThreadPoolExecutor(1)
    yield pool.submit(figure)
    pool.shutdown(wait=False)


def first_test(bench: Bench) -> Iterator[Figure]:
    theirs, starts = bench.cluster.kept.seconds_to_create, []
    for _ in range(3):
        folder, began = bench.folder(), time.time()
        run_pytest(folder, "benchmarks/inner/on_cluster.py::test_first", bench.cluster.option)
        starts.append(float((folder / "began").read_text()) - began)
    ours = median(starts)
    what, detail = "to the first test on a kept cluster, against creating it", f"{ours:.2f} s against {theirs:.1f} s"
    yield Figure(what, theirs / ours, "times faster", at_least=10, detail=detail)


def parallel(bench: Bench) -> Iterator[Figure]:
    _ = bench.cluster.kept
    seconds = {}
    for workers in (4, 0):  # whatever is cold counts against the workers
        began = time.monotonic()
        run_pytest(bench.folder(), "benchmarks/inner/on_cluster.py::test_pod", bench.cluster.option, f"-n{workers}")
        seconds[workers] = time.monotonic() - began
    ratio, detail = seconds[0] / seconds[4], f"{seconds[4]:.0f} s against {seconds[0]:.0f} s"
    yield Figure("eight tests with -n 4, against serial", ratio, "times faster", at_least=2, detail=detail)


def shared(bench: Bench) -> Iterator[Figure]:
    _ = bench.cluster.kept
    seconds = {}
    for tests in ("test_role[1]", "test_role", "test_role[0]"):  # the first installs the operator
        began = time.monotonic()
        run_pytest(bench.folder(), f"benchmarks/inner/on_cluster.py::TestSmall::{tests}", bench.cluster.option)
        seconds[tests] = time.monotonic() - began
    ten, one = seconds["test_role"], seconds["test_role[0]"]
    detail = f"{ten:.0f} s against {one:.0f} s"
    yield Figure("ten small tests on a shared database, against one", ten / one, "times", at_most=1.5, detail=detail)


def _start_hopeless_kubectl(bench: Bench) -> Future[float]:
    kubectl = [tools.locate(tools.KUBECTL), f"--kubeconfig={bench.cluster.kept.kubeconfig}", "--namespace=default"]
    kubectl.append(f"--cache-dir={bench.folder()}")
    create = [*kubectl, "run", "unschedulable", "--image=never-pulled.invalid/db", f"--overrides={_NOWHERE}"]
    subprocess.run(create, check=True, stdout=subprocess.DEVNULL)
    pool, began = bench.enter_context(ThreadPoolExecutor(1)), time.monotonic()
    wait = [*kubectl, "wait", "pod/unschedulable", "--for=condition=Ready", f"--timeout={_TIMEOUT}s"]
    waiting = subprocess.Popen(wait, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    bench.callback(waiting.kill)

    def seconds() -> float:
        if "timed out" not in (output := waiting.communicate()[0]):
            raise RuntimeError(f"kubectl wait did not run to its timeout: {output}")
        return time.monotonic() - began

    return pool.submit(seconds)


def _seconds_to_verdict(result: Obj) -> float:
    """From the case's Allure result: the step of the wait that gave up, with the gathering of its evidence."""
    for step in result.get("steps", ()):
        if step["name"].startswith("Wait for") and step["status"] != "passed":
            return float(step["stop"] - step["start"]) / 1000
    raise RuntimeError(f"{result['name']} never came to its wait: {result.get('statusDetails', {}).get('message')}")
