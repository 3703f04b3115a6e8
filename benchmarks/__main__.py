"""`python -m benchmarks [NAME...]` prints each figure and its target, and exits with 1 if one is missed."""

import argparse
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path

import psutil

from benchmarks import clusters, disks, overhead, releases, searches, waits
from benchmarks.load import dumps, flakes, leaks, ledger, recorder, secrets, text
from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure

BENCHMARKS: dict[str, Callable[[Bench], Iterable[Figure | Future[Figure]]]] = {
    "wait-change": waits.change,
    "wait-true": waits.already_true,
    "wait-quiet": waits.quiet,
    "plugin": overhead.unrelated_run,
    "recorder": recorder.record_and_explain,
    "transcript": text.long_transcript,
    "long-log": text.long_log,
    "crowds": dumps.crowded_namespaces,
    "must-gather": dumps.must_gather,
    "many-files": dumps.too_many_files,
    "secrets": secrets.many_secrets,
    "ledger": ledger.many_writes,
    "leaks": leaks.many_tests,
    "flakes": flakes.long_history,
    # Last, so that no cluster runs beside the others.
    "essentials": releases.essentials,
    "scenarios": releases.scenarios,
    "crash-point": releases.crash_point,
    "disturbed-writes": searches.disturbed_writes,
    "cluster-ready": clusters.ready,
    "hopeless": clusters.hopeless,
    "first-test": clusters.first_test,
    "parallel": clusters.parallel,
    "shared": clusters.shared,
    "disks": disks.create,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--usual", action="store_true", help="leave out the loads of ten times the usual size")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(_machine(), flush=True)
    figures: list[Figure] = []

    def show(name: str, figure: Figure) -> None:
        figures.append(figure)
        print(f"{name:14}{figure}", flush=True)

    with (
        tempfile.TemporaryDirectory(prefix="seatrial-bench-") as scratch,
        Bench(Path(scratch), scales=(1,) if options.usual else (1, 10)) as bench,
    ):
        later = []
        for name in (name for name in BENCHMARKS if name in options.names or not options.names):
            for figure in BENCHMARKS[name](bench):
                if isinstance(figure, Future):
                    later.append((name, figure))
                else:
                    show(name, figure)
        for name, pending in later:
            show(name, pending.result())
    return int(not all(figure.holds for figure in figures))


def _machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f}, nice {os.nice(0)}"
    )


if __name__ == "__main__":
    sys.exit(main())
