"""An inner pytest run that must succeed, and prints nothing unless it fails."""

import contextlib
import io
from collections.abc import Collection
from pathlib import Path

from proofs.runs import PytestRun


def run_pytest(folder: Path, *arguments: str, accepted: Collection[int] = (0,), **env: str) -> PytestRun:
    with contextlib.redirect_stdout(io.StringIO()):
        run = PytestRun(folder, *arguments, **env).finished()
    if run.process.returncode not in accepted:
        raise RuntimeError(f"pytest {' '.join(arguments)} failed:\n{run.output[-6000:]}")
    return run
