"""Waits against `kubectl wait` and against polling, on a real API server. The two sides take turns."""

import contextlib
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import new_process
from benchmarks.rig.figures import Figure
from benchmarks.rig.observed import new_namespace, observed
from seatrial import has_field
from seatrial.host import tools
from seatrial.kube.client import Kube
from seatrial.model import kinds
from tests.support.api_server import ApiServer
from tests.support.needs import programs
from tests.support.objects import config_map

_ROUNDS = 31
_SETTLING = 0.4
"""From the opening of a watch to the change. kubectl looks only every 0.1 s whether its cache has filled."""
_QUIET_SECONDS = 60
_NAME = "awaited"
_ROLES = "rbac.authorization.k8s.io"


def change(bench: Bench) -> Iterator[Figure]:
    ours, theirs, printed = [], [], []
    with (
        _staged(bench) as (api, _, namespace),
        observed(api.kubeconfig, namespace, bench.folder()) as cluster,
        new_process() as operator,  # so that the change does not compete with the wait for the interpreter
    ):
        operator.submit(_set_soon, api.kubeconfig, namespace, "warm").result()
        for number in range(_ROUNDS):
            changed = operator.submit(_set_soon, api.kubeconfig, namespace, f"ours-{number}")
            cluster.wait("ConfigMap", _NAME, has_field("data.state", f"ours-{number}"))
            ours.append(time.monotonic() - changed.result())

            command = [*_kubectl_wait(api, namespace, f"theirs-{number}"), "-v=6"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as kubectl:
                _read_until(kubectl, "watch=true")
                changed = operator.submit(_set_soon, api.kubeconfig, namespace, f"theirs-{number}")
                printed.append(_read_until(kubectl, "condition met"))
            theirs.append(time.monotonic() - changed.result())
            printed[-1] -= changed.result()
    detail = f"{_ms(ours)} against {_ms(theirs)}; kubectl has printed its line after {_ms(printed)}"
    ratio = median(ours) / median(theirs)
    yield Figure("from a change to the return, against kubectl wait", ratio, "times", at_most=1, detail=detail)


def already_true(bench: Bench) -> Iterator[Figure]:
    ours, theirs = [], []
    with _staged(bench) as (api, _, namespace), observed(api.kubeconfig, namespace, bench.folder()) as cluster:
        command = _kubectl_wait(api, namespace, "first")
        for _round in range(_ROUNDS):
            began = time.monotonic()
            cluster.wait("ConfigMap", _NAME, has_field("data.state", "first"))
            ours.append(time.monotonic() - began)
            began = time.monotonic()
            subprocess.run(command, check=True, capture_output=True)
            theirs.append(time.monotonic() - began)
    ratio, detail = median(theirs) / median(ours), f"{_ms(ours)} against {_ms(theirs)}"
    yield Figure("already true, against kubectl wait", ratio, "times faster", at_least=20, detail=detail)


def quiet(bench: Bench) -> Iterator[Figure]:
    """The server counts, so whatever the recorder and the early stop ask is included."""
    with _staged(bench) as (api, kube, namespace):
        with observed(_as_counted_user(api, kube), namespace, bench.folder()) as cluster, ThreadPoolExecutor() as pool:
            before = _counted_requests(kube)
            waiting = pool.submit(cluster.wait, "ConfigMap", _NAME, has_field("data.state", "done"))
            polls, began = 0, time.monotonic()
            while time.monotonic() < began + _QUIET_SECONDS:
                kube.get(kinds.CONFIG_MAP, namespace, _NAME)
                polls += 1
                time.sleep(max(began + polls - time.monotonic(), 0))
            kube.apply(config_map(_NAME, state="done"), namespace)
            waiting.result()
        ours = _counted_requests(kube) - before
    detail = f"{ours} against {polls}; {before} more opened the test's watches"
    yield Figure("requests in a quiet wait, against polling", ours / polls, "times", at_most=0.1, detail=detail)


@contextlib.contextmanager
def _staged(bench: Bench) -> Iterator[tuple[ApiServer, Kube, str]]:
    with bench.api_server() as api, contextlib.closing(Kube(api.kubeconfig)) as kube:
        namespace = new_namespace(kube)
        kube.apply(config_map(_NAME, state="first"), namespace)
        yield api, kube, namespace


def _set_soon(kubeconfig: Path, namespace: str, state: str) -> float:
    """Returns when the change was sent, by a clock that all processes share."""
    with contextlib.closing(Kube(kubeconfig)) as kube:
        kube.resource(kinds.CONFIG_MAP)  # discovery and the handshake are not part of the change
        time.sleep(_SETTLING)
        sent = time.monotonic()
        kube.patch(kinds.CONFIG_MAP, namespace, _NAME, {"data": {"state": state}})
    return sent


def _kubectl_wait(api: ApiServer, namespace: str, state: str) -> list[str]:
    # The pinned one: that on PATH may be a cloud SDK's dispatcher, which is not the program to compare with.
    kubectl = programs(f"{tools.KUBECTL.conda_package}=={tools.KUBECTL.pinned}") / "kubectl"
    return [
        *(str(kubectl), "wait", f"configmap/{_NAME}", f"--for=jsonpath={{.data.state}}={state}"),
        *(f"--kubeconfig={api.kubeconfig}", f"--cache-dir={api.folder / 'kubectl'}", f"--namespace={namespace}"),
    ]


def _read_until(process: "subprocess.Popen[str]", text: str) -> float:
    if not any(text in line for line in process.stdout or ()):
        raise RuntimeError(f"kubectl ended without printing {text!r}")
    return time.monotonic()


def _as_counted_user(api: ApiServer, kube: Kube) -> Path:
    """The one user whose requests fall into the flow schema global-default: all the others are exempt."""
    binding = {"apiVersion": f"{_ROLES}/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "counted"}}
    role = {"apiGroup": _ROLES, "kind": "ClusterRole", "name": "cluster-admin"}
    kube.apply(binding | {"roleRef": role, "subjects": [{"apiGroup": _ROLES, "kind": "User", "name": "nobody"}]})
    time.sleep(2)  # the authorizer and the flow schemas are caches
    return api.write_kubeconfig("counted", api.port, {"token": "token-of-nobody"})


def _counted_requests(kube: Kube) -> int:
    pattern = r'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="global-default".*\} (\d+)$'
    [count] = re.findall(pattern, kube.request("GET", "/metrics").decode(), re.M)
    return int(count)


def _ms(seconds: list[float]) -> str:
    return f"{median(seconds) * 1000:.1f} ms"
