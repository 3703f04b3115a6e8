"""A private Docker engine for Linux machines that have none. It needs root, and has no access to the network."""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from seatrial.host import process
from seatrial.host.engine import Engine
from seatrial.host.locks import filled_once, locked
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.model.errors import InfrastructureError
from seatrial.model.steps import Steps
from seatrial.offline import debian

_HERE = Path(__file__).parent


def obstacle() -> str:
    """Why this machine cannot run a private engine; empty if it can."""
    return debian.obstacle() or ("" if os.geteuid() == 0 else "it needs root")


class PrivateEngine:
    """There is one for each cache folder, and all runs share it. Its images stay in that folder when it stops."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_folder() / "engine"
        self.run_folder = Path("/run", f"seatrial-{fingerprint(str(self.folder))}")  # socket paths must be short
        self.address = {"DOCKER_HOST": f"unix://{self.run_folder}/docker.sock"}

    def daemon(self) -> psutil.Process | None:
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            found = psutil.Process(int((self.run_folder / "pid").read_text()))
            if str(self.run_folder) in " ".join(found.cmdline()):
                return found
        return None

    def start(self, steps: Steps, arguments: Sequence[str] = ()) -> Engine:
        with locked(self.folder / "lock"):
            if not self.daemon():
                root = self._unpacked_root(steps)
                with steps.step("No Docker engine runs here: start a private one, cut off from the network", "phase"):
                    self._launch(root, arguments)
        return self._connect()

    def stop(self, unless: Callable[[], bool] = lambda: False) -> None:
        if not self.run_folder.exists():
            return
        with locked(self.folder / "lock"):
            if unless():
                return
            if daemon := self.daemon():
                family = [daemon, *daemon.children(recursive=True)]
                daemon.terminate()
                deadline = time.monotonic() + 60
                while self.daemon() and time.monotonic() < deadline:
                    time.sleep(0.05)
                for member in family:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
            shutil.rmtree(self.run_folder, ignore_errors=True)

    def has_containers(self) -> bool:
        """Any container keeps the engine running, even one that seatrial did not start."""
        try:
            return bool(self.daemon() and self._connect().client.api.containers())
        except InfrastructureError:
            return False

    def _connect(self) -> Engine:
        return Engine(self.address, isolated=True, cli_folder=self.folder / "bin")

    def _unpacked_root(self, steps: Steps) -> Path:
        def fill(folder: Path) -> None:
            archive = debian.root_archive(steps)
            process.run(["tar", "-xf", archive, "-C", folder, "./usr", "./etc/alternatives"], timeout=600)

        return filled_once(self.folder / f"root-{debian.ROOT_ID}", fill)

    def _launch(self, root: Path, arguments: Sequence[str]) -> None:
        run, log = self.run_folder, self.folder / "dockerd.log"
        shutil.rmtree(run, ignore_errors=True)
        run.mkdir(mode=0o711)
        (run / "daemon.json").write_text("{}")
        relay = shutil.copy(_HERE / "port_relay.py", self.folder)
        _write_launcher(self.folder / "port-relay", ["/usr/bin/python3", "-I", relay, run / "outside.net"])
        libraries = root / "usr/lib/x86_64-linux-gnu"
        loader: list[str | Path] = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        _write_launcher(self.folder / "bin/docker", [*loader, root / "usr/bin/docker"])
        command = [
            *("setsid", "--fork", "unshare", "--mount", "sh", str(_HERE / "start-engine.sh"), str(root), str(run)),
            f"--host={self.address['DOCKER_HOST']}",
            f"--config-file={run / 'daemon.json'}",
            f"--data-root={self.folder / 'data'}",
            f"--exec-root={run / 'exec'}",
            f"--pidfile={run / 'pid'}",
            f"--userland-proxy-path={self.folder / 'port-relay'}",
            "--exec-opt=native.cgroupdriver=cgroupfs",
            "--shutdown-timeout=1",
            *arguments,
        ]
        with log.open("w") as output:
            environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
            subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, cwd="/", check=False
            )
        began = time.monotonic()
        while (waited := time.monotonic() - began) < 60 and (waited < 10 or self.daemon()):
            with contextlib.suppress(InfrastructureError):
                self._connect().client.close()
                return
            time.sleep(0.1)
        tail = "".join(f"\n  {line[:300]}" for line in log.read_text().splitlines()[-8:])
        raise InfrastructureError(
            f"The private Docker engine did not start. In a container, it needs --privileged.{tail}"
        )


def _write_launcher(path: Path, command: Sequence[str | Path]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
