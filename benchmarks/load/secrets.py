"""`seatrial explain` on a dump with many Secrets, whose passwords it must look for in everything else."""

import json
import random
from collections.abc import Iterator

from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import cost_of_command
from benchmarks.rig.figures import Figure, growth
from seatrial.model.objects import Obj
from tests.support.objects import event, pod, secret

_USUAL_SECRETS = 1000


def many_secrets(bench: Bench) -> Iterator[Figure]:
    costs = []
    for count in (_USUAL_SECRETS * scale for scale in bench.scales):
        chance = random.Random(0)
        passwords = [f"{chance.getrandbits(96):024x}" for _ in range(count)]
        items = [obj for number, password in enumerate(passwords) for obj in _tenant(number, password)]
        dump = bench.folder() / "dump.json"
        dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        output, cost = cost_of_command("explain", dump, "--json")
        costs.append(cost)
        yield Figure(f"explain with {count:,} Secrets, and as many pods and events", cost.wall, "s", detail=str(cost))
        is_masked = "[redacted]" in output and passwords[0] not in output
        yield Figure("the finding quotes the message without its password", is_masked)
    yield from growth("explain's CPU time", [cost.cpu for cost in costs])


def _tenant(number: int, password: str) -> Iterator[Obj]:
    member = pod(f"db-{number}", nodeName="worker")
    if not number:
        waiting = {"reason": "CreateContainerError", "message": f"cannot start with {password}"}
        member["status"] = {"phase": "Pending", "containerStatuses": [{"name": "db", "state": {"waiting": waiting}}]}
    noted = event(f"e{number}", "db", f"db-{number}", "Noted", f"logged in with {password}...", "Normal")
    for obj in (secret(f"login-{number}", password=password), member, noted):
        yield obj | {"metadata": obj["metadata"] | {"namespace": "db"}}
