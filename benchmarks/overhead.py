"""What the installed plugin adds to a pytest run that does not use it."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure

_ROUNDS = 31
_DISABLED = {
    "installed": (),
    "without it": ("seatrial",),
    "without it and the plugins that it requires": ("seatrial", "allure_pytest", "xdist", "xdist.looponfail"),
}


def unrelated_run(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder()
    (folder / "pytest.ini").touch()
    (folder / "test_it.py").write_text("def test_it():\n    pass\n")
    _run(folder, ())  # compiles what the others import
    rounds = [{name: _run(folder, disabled) for name, disabled in _DISABLED.items()} for _ in range(_ROUNDS)]
    for peer, target in zip(list(_DISABLED)[1:], (30, None), strict=True):
        wall, cpu = (1000 * median(r["installed"][clock] - r[peer][clock] for r in rounds) for clock in (0, 1))
        # CPU time is judged: the run never waits, and on a busy machine the clock's noise exceeds the target.
        detail = f"on top of {1000 * median(r[peer][1] for r in rounds):.0f} ms; {wall:+.0f} ms by the clock"
        yield Figure(f"an unrelated run's CPU time, against one {peer}", cpu, "ms more", at_most=target, detail=detail)


def _run(folder: Path, disabled: tuple[str, ...]) -> tuple[float, float]:
    """Seconds of wall clock, and of CPU."""
    command = [sys.executable, "-m", "pytest", "-q", *(f"-pno:{plugin}" for plugin in disabled)]
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    wall, cpu = time.monotonic(), _cpu_of_children()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.monotonic() - wall, _cpu_of_children() - cpu


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
