"""Whole pytest runs and `seatrial` commands, as a user starts them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.records import ClusterRecord

ROOT = Path(__file__).parents[1]
IN_PARALLEL = ("-n", "auto", "--seatrial-fit-workers", "--maxschedchunk=1")


def seatrial(*arguments, **env):
    command = [sys.executable, "-m", "seatrial", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def kept_cluster(*options):
    """Yields its provider. One that was kept before stays."""
    before = {record.name for record in ClusterRecord.all()}
    name = seatrial("up", *options).split()[2]
    try:
        yield provider_for(ClusterRecord.named(name), Steps())
    finally:
        if name not in before:
            seatrial("down", name)


class PytestRun:
    def __init__(self, folder, *arguments, **env):
        self.folder, self.log = folder, folder / "output.txt"
        folder.mkdir(parents=True, exist_ok=True)
        outputs = [
            f"--seatrial-reports={folder}",
            f"--alluredir={folder}/allure-results",
            f"--junitxml={folder}/junit.xml",
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *outputs, *map(str, arguments)],
                cwd=ROOT,
                env=os.environ | {"PROOF_FOLDER": str(folder), "COLUMNS": "200", "CI": ""} | env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def finished(self, timeout=3600):
        try:
            self.process.wait(timeout)
        finally:
            if self.process.poll() is None:
                self.process.terminate()
                self.process.wait()
        print(self.output)
        return self

    @property
    def output(self):
        return self.log.read_text()

    def results(self):
        """Allure's, by test name; the last attempt of each."""
        found = (json.loads(file.read_text()) for file in self.folder.glob("allure-results/*-result.json"))
        return {result["name"]: result for result in sorted(found, key=lambda result: result["start"])}

    def statuses(self):
        """Without the scenarios of capability classes that the profile does not extend."""
        every = self.results().items()
        return {name: r["status"] for name, r in every if "does not extend" not in str(r.get("statusDetails"))}

    def message(self, test):
        return self.results()[test]["statusDetails"]["message"]


if __name__ == "__main__":  # runs a command whose pytest runs then share one cluster
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with kept_cluster():
        sys.exit(subprocess.call(sys.argv[1:]))
