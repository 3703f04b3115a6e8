"""A long stream of writes: reading its ledger, and all that the verdict asks of it."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import costed, new_process
from benchmarks.rig.figures import Figure, growth
from seatrial.workload.ledger import Ledger
from seatrial.workload.pod.writer import CHUNK, as_ranges

_USUAL_WRITES = 100_000
_LOST = 100
_OUTAGE_EVERY = 20_000


def many_writes(bench: Bench) -> Iterator[Figure]:
    costs = []
    for writes in (_USUAL_WRITES * scale for scale in bench.scales):
        path = bench.folder() / "ledger"
        acknowledged = _write_ledger(path, writes)
        lost = set(random.Random(0).sample(acknowledged, _LOST))
        present = as_ranges([number for number in acknowledged if number not in lost])
        with new_process() as process:
            found, cost = process.submit(costed, _judge, path, present).result()
        costs.append(cost)
        yield Figure(f"the verdict on {writes:,} writes", cost.wall, "s", detail=str(cost))
        yield Figure(f"mistakes about the {_LOST} lost ones", len(lost.symmetric_difference(found)), at_most=0)
    yield from growth("the ledger's CPU time", [cost.cpu for cost in costs])
    yield from growth("the ledger's memory", [cost.megabytes for cost in costs])


def _write_ledger(path: Path, writes: int) -> list[int]:
    """Returns the acknowledged ids. Now and then an outage leaves one write unknown, and rejects the next."""
    acknowledged, now = [], 1.8e9
    with path.open("w") as file:
        file.write(f"S 0 {now:.3f}\n")
        for number in range(1, writes + 1):
            place = number % _OUTAGE_EVERY
            outcome = "U" if place == 100 else "R" if 100 < place < 150 else "A"
            now += 0.02 if outcome == "A" else 0.2
            file.write(f"{outcome} {number} {now:.3f}{' Overdue: no answer in 3 s' if outcome == 'U' else ''}\n")
            if outcome == "A":
                acknowledged.append(number)
        file.write(f"E 0 {now:.3f}\n")
    return acknowledged


def _judge(path: Path, present: list[list[int]]) -> list[int]:
    ledger = Ledger(stall=6)
    with path.open() as file:
        while text := file.read(CHUNK) + file.readline():
            ledger.extend(text)
    lost = ledger.lost(present)
    ledger.time_of(lost[-1])
    ledger.longest_gap()
    ledger.per_second()
    return lost
