"""`seatrial explain` on crowded namespaces, on a must-gather, and on an archive of too many files."""

import json
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import cost_of_command
from benchmarks.rig.figures import Figure, growth
from seatrial.explain.dumps import MAX_FILES
from tests.support import cases
from tests.support.crowds import CROWDS, write_crowd

_USUAL_MEMBERS = 200
_USUAL_NAMESPACES = 7
_PODS_OF_A_NAMESPACE = 20
_LINE = (
    "2026-01-02T15:{:02}:{:02}.000000000Z I0102 15:00:00.000000 1 server.go:{}] served request {} of pod-{} in 12ms\n"
)


def crowded_namespaces(bench: Bench) -> Iterator[Figure]:
    for name, (_, cause) in CROWDS.items():
        costs = []
        for members in (_USUAL_MEMBERS * scale for scale in bench.scales):
            output, cost = cost_of_command("explain", write_crowd(bench.folder(), name, members), "--json")
            costs.append(cost.cpu)
            yield Figure(f"{members:,} {name}", cost.cpu, "s of CPU", detail=f"{cost.megabytes:.0f} MB")
            yield Figure(f"{cause} is found", cause in [found["cause"] for found in json.loads(output)["findings"]])
        yield from growth("the CPU time", costs)


def must_gather(bench: Bench) -> Iterator[Figure]:
    costs = []
    for scale in bench.scales:
        folder = write_must_gather(bench.folder(), _USUAL_NAMESPACES * scale)
        megabytes = sum(file.stat().st_size for file in folder.rglob("*.*")) / 1e6
        output, cost = cost_of_command("explain", folder, "--json")
        costs.append(cost.cpu)
        yield Figure(f"a must-gather of {megabytes:.0f} MB", cost.cpu, "s of CPU", detail=f"{cost.megabytes:.0f} MB")
        causes = [found["cause"] for found in json.loads(output)["findings"]]
        yield Figure("its one fault is the only finding", causes == ["container.oom"])
    yield from growth("the CPU time", costs)


def too_many_files(bench: Bench) -> Iterator[Figure]:
    path = bench.folder() / "dump.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(MAX_FILES + 1):
            archive.writestr(f"{number}.txt", "INFO started\n")
    _, cost = cost_of_command("explain", path, exit_code=2)
    yield Figure(f"refusing a zip of {MAX_FILES + 1:,} files", cost.cpu, "s of CPU", at_most=2)


def write_must_gather(folder: Path, namespaces: int) -> Path:
    """Copies of a real healthy pod, each in a list and in a file of its own, with a log; and one broken pod."""
    healthy = yaml.safe_dump(_pod_of("healthy-slow-start") | {"metadata": {"name": "POD", "namespace": "HOME"}})
    [container] = _pod_of("healthy-slow-start")["spec"]["containers"]
    files = {"broken.yaml": yaml.safe_dump(_pod_of("out-of-memory"))}
    for home in (f"team-{number}" for number in range(namespaces)):
        listed = "apiVersion: v1\nkind: PodList\nitems:\n"
        for number in range(_PODS_OF_A_NAMESPACE):
            pod, place = f"db-{number}", f"namespaces/{home}/pods/db-{number}"
            files[f"{place}/{pod}.yaml"] = own = healthy.replace("POD", pod).replace("HOME", home)
            listed += "- " + own.replace("\n", "\n  ").rstrip(" ")
            lines = (_LINE.format(*divmod(n, 60), n, f"{home}-{n}", number) for n in range(360))
            files[f"{place}/{container['name']}/{container['name']}/logs/current.log"] = "".join(lines)
        files[f"namespaces/{home}/core/pods.yaml"] = listed
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def _pod_of(case: str) -> dict:
    with tarfile.open(cases.dump_of(case)) as archive:
        listed = json.load(archive.extractfile(f"{case}/{case}/pods.json"))
    return {"apiVersion": "v1", "kind": "Pod", **listed["items"][0]}
