"""seatrial in somebody else's repository."""

import os
import subprocess
import sys

import pytest

from proofs.runs import ROOT


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_empty_environment_runs_the_create_scenario(origin, kept, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST", "MAKE"))}

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "venv", "venv")
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # by way of the source archive
    run(
        "venv/bin/pip", "install", "-q", *(tmp_path.glob("dist/*.whl") if origin == "wheel" else [f"git+file://{ROOT}"])
    )
    run("venv/bin/seatrial", "init", "--make", "--tox", "--nightly")
    assert "1 passed" in run("venv/bin/pytest", "-k", "test_create")
    assert "1 passed" in run("make", "e2e", "ARGS=-k test_create")
