"""A long history: reading its ledger, and every check on it."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import costed, new_process
from benchmarks.rig.figures import Figure, growth
from seatrial import Promises
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Case
from seatrial.workload.history import ALWAYS
from seatrial.workload.ids import Ids
from seatrial.workload.ledger import HEADER
from seatrial.workload.pauses import longest_gap
from seatrial.workload.pod.writer import IDS_PER_STREAM, SERVICE
from tests.support.histories import read_ledger

_USUAL_OPERATIONS = 100_000
_LOST = 100
_WRITERS = 4
_READ_EVERY = 200
_FAILOVER_EVERY = 50_000
_MEMBERS = ("db-0", "db-1", "db-2")


def many_writes(bench: Bench) -> Iterator[Figure]:
    costs = []
    for operations in (_USUAL_OPERATIONS * scale for scale in bench.scales):
        path = bench.folder() / "ledger"
        lost = _write_ledger(path, operations)
        with new_process() as process:
            (found, failures), cost = process.submit(costed, _judge, path).result()
        costs.append(cost)
        yield Figure(f"every check on {operations:,} writes", cost.wall, "s", at_most=10, detail=str(cost))
        yield Figure("its memory", cost.megabytes, "MB", at_most=300)
        yield Figure(f"mistakes about the {_LOST} lost ones", len(lost ^ set(found)) + abs(failures - 1), at_most=0)
    yield from growth("the checks' CPU time", [cost.cpu for cost in costs])
    yield from growth("the checks' memory", [cost.megabytes for cost in costs])


def _write_ledger(path: Path, writes: int) -> set[int]:
    """200 writes and four reads a second. Each failover rejects some writes. Returns the lost ids."""
    now, primary, runs = 1.8e9, _MEMBERS[0], [[] for _ in range(_WRITERS)]
    with path.open("w") as file:

        def note(*entry: object) -> None:
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")

        def read(letter: str, ids: Ids) -> None:
            for asked in (SERVICE, *_MEMBERS):
                answer = asked or primary, asked in (SERVICE, primary), ids.ranges, [] if letter == "V" else None, ""
                note(letter, asked, round(now + 0.001, 3), round(now + 0.002, 3), *answer)

        file.write(HEADER)
        note("S", now)
        for count in range(writes):
            stream = count % _WRITERS
            number, is_down = stream * IDS_PER_STREAM + count // _WRITERS + 1, 100 < count % _FAILOVER_EVERY < 300
            primary = _MEMBERS[(count + _FAILOVER_EVERY - 200) // _FAILOVER_EVERY % 3]
            start, now = now, round(now + (0.05 if is_down else 0.005), 3)
            note("R" if is_down else "A", f"w{stream + 1}", start, now, primary, number, "refused" * is_down)
            if not is_down and runs[stream] and runs[stream][-1][1] == number - 1:
                runs[stream][-1][1] = number
            elif not is_down:
                runs[stream].append([number, number])
            if count % _READ_EVERY == 0:
                read("G", Ids(run for own in runs for run in own))
        acknowledged = Ids(run for own in runs for run in own)
        lost = set(random.Random(0).sample(list(acknowledged), _LOST))
        read("V", acknowledged - Ids.of(lost))
    return lost


def _judge(path: Path) -> tuple[list[int], int]:
    history = read_ledger(path, stall=9)
    checks = check_history(Case(subject="db", history=history, promises=Promises()))
    longest_gap(history, ALWAYS)
    history.per_second()
    return list(history.lost()), sum(check.status != "passed" for check in checks)
