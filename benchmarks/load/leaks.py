"""What one pytest process still holds after many tests."""

import contextlib
import json
import threading
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.rig.bench import Bench
from benchmarks.rig.figures import Figure, growth
from benchmarks.rig.kubelet import kubelet
from benchmarks.rig.runs import run_pytest
from seatrial.host.stored import fingerprint
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.objects import is_terminating, name_of
from seatrial.model.settings import Settings
from seatrial.provision.providers.choice import configure
from seatrial.provision.providers.records import ClusterRecord

_USUAL_TESTS = 20


def many_tests(bench: Bench) -> Iterator[Figure]:
    cpu = []
    for tests in (_USUAL_TESTS * scale for scale in bench.scales):
        folder = bench.folder()
        # A home of its own, so that the run sees neither the machine's clusters nor its engine.
        env = {"SEATRIAL_HOME": str(folder / "home"), "DOCKER_HOST": f"unix://{folder}/no-engine.sock"}
        with (
            bench.api_server() as api,
            kubelet(api, lambda pod: [f"2026-01-01T00:00:00.000000000Z {pod} is up\n"]),
            _finalizing_namespaces(api.kubeconfig),
            mock.patch.dict("os.environ", env),
        ):
            _vouch_for(api.kubeconfig)
            options = ["benchmarks/inner/on_api_server.py", f"--seatrial-kubeconfig={api.kubeconfig}", "-x"]
            run_pytest(folder, *options, TESTS=str(tests))
        held = [json.loads(line) for line in (folder / "held.jsonl").read_text().splitlines()]
        start, first, last = held[0]["before"], held[0]["after"], held[-1]["after"]
        end = json.loads((folder / "end.json").read_text())
        for what in ("threads", "sockets", "files"):
            detail = f"at most {max(test['after'][what] for test in held) - start[what]} between two tests"
            yield Figure(f"{what} left after {len(held)} tests", end[what] - start[what], at_most=0, detail=detail)
        cpu.append(last["cpu"] - start["cpu"])
        detail = f"{first['megabytes']:.0f} MB after the first; {cpu[-1] / len(held):.2f} s of CPU for each"
        yield Figure(f"memory after {len(held)} tests", last["megabytes"], "MB", detail=detail)
    yield from growth("the tests' CPU time", cpu)


def _vouch_for(kubeconfig: Path) -> None:
    """Record the cluster as proved: no canary can run on a stand-in node."""
    provider, config = configure(Settings(kubeconfig=str(kubeconfig)))
    ClusterRecord(f"existing-{fingerprint(config['server'])}", provider, config, created=True, proved=True).save()


@contextlib.contextmanager
def _finalizing_namespaces(kubeconfig: Path) -> Iterator[None]:
    """Stands in for the controller manager, without which a deleted namespace stays for ever."""
    stopped = threading.Event()

    def finalize() -> None:
        with contextlib.closing(Kube(kubeconfig)) as kube:
            while not stopped.wait(0.05):
                for namespace in filter(is_terminating, kube.list(kinds.NAMESPACE)):
                    path = f"{kube.path(kinds.NAMESPACE, '', name_of(namespace))}/finalize"
                    kube.request("PUT", path, namespace | {"spec": {"finalizers": []}})

    thread = threading.Thread(target=finalize)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
