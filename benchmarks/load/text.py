"""`seatrial explain` on a long transcript, and on a very long log."""

import json
import lzma
from collections.abc import Iterator

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import cost_of_command
from benchmarks.rig.figures import Figure, growth
from tests.support.capture import TEXTS

_CALM = '{"level":"info","ts":"2026-01-02T15:00:00Z","msg":"Reconciled","name":"db","took":"12ms"}\n'
_FORBIDDEN = 'E0102 15:04:{:02}.000000 1 sync.go:12] pods is forbidden: User "operator" cannot list resource "pods"\n'


def long_transcript(bench: Bench) -> Iterator[Figure]:
    """Healthy namespaces, as real kubectl printed them, and a broken one at the end."""
    healthy, broken = (
        lzma.decompress((TEXTS / f"{name}.txt.xz").read_bytes()).decode()
        for name in ("healthy-odd-services", "out-of-memory")
    )
    costs = []
    for megabytes in bench.scales:
        copies = megabytes * 10**6 // len(healthy) + 1
        path = bench.folder() / "transcript.txt"
        path.write_text("".join(healthy.replace("healthy-odd-services", f"team-{n}") for n in range(copies)) + broken)
        output, cost = cost_of_command("explain", path, "--json")
        costs.append(cost)
        yield Figure(f"a transcript of {megabytes} MB", cost.wall, "s", at_most=2 * megabytes, detail=str(cost))
        yield Figure("its one fault is the only finding", _causes(output) == ["container.oom"])
    yield from growth("the CPU time", [cost.cpu for cost in costs])


def long_log(bench: Bench) -> Iterator[Figure]:
    path, mebibyte = bench.folder() / "operator.log", _CALM * (2**20 // len(_CALM) + 1)
    with path.open("w") as file:
        file.writelines([mebibyte] * 500)
        file.writelines(map(_FORBIDDEN.format, range(20)))
    output, cost = cost_of_command("explain", path, "--json")
    path.unlink()
    yield Figure("memory for a log of 500 MiB", cost.megabytes, "MB", at_most=200, detail=f"{cost.wall:.1f} s")
    yield Figure("the error at its end is found", _causes(output) == ["operator.log-forbidden"])


def _causes(output: str) -> list[str]:
    return [finding["cause"] for finding in json.loads(output)["findings"]]
