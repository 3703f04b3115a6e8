"""What seatrial's storage class costs."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure
from benchmarks.rig.runs import run_pytest


def create(bench: Bench) -> Iterator[Figure]:
    _ = bench.cluster.kept
    yield measure(bench.folder(), bench.cluster.option)


def measure(folder: Path, *options: str) -> Figure:
    run_pytest(folder, "benchmarks/inner/on_disks.py", *options)
    runs = json.loads((folder / "seconds.json").read_text())
    ours, plain = ([seconds for is_disk, seconds in runs if is_disk == wanted] for wanted in (True, False))
    detail = " against ".join(f"{median(each):.1f} s ({min(each):.1f} to {max(each):.1f})" for each in (ours, plain))
    what = "creating a database on seatrial's storage class, against the plain one"
    return Figure(what, median(ours) / median(plain), "times", at_most=1.15, detail=f"{detail}; {len(ours)} runs each")
