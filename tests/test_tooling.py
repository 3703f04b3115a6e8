"""The benchmarks and proofs take hours, so they are seldom run. A change of the source must at least not break them."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "command", [["benchmarks", "--help"], ["pytest", "--collect-only", "-q", "-p", "no:cacheprovider", "proofs"]]
)
def test_it_can_start(command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
