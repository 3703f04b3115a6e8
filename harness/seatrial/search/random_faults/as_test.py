"""Writes a schedule as a test that can be pasted into a suite."""

import textwrap
from typing import Any

from seatrial.profile.profile import Profile
from seatrial.search.random_faults.moves import Cast, Injection, Operation, other_size
from seatrial.search.random_faults.schedule import Schedule, rounds_of

_INDENT = "    "


class _Code(str):
    """Stands in for a target, so that the `repr` of a fault is the code that makes it."""

    def __repr__(self) -> str:
        return str(self)


def as_test(schedule: Schedule, profile: Profile) -> str:
    """A method, for a class that has the profile."""
    targets: list[Any] = [_Code("primary"), _Code("replica"), _Code("cluster.operator"), 0]
    cast, replicas = Cast(*targets), profile.replicas
    names, body = {"ready"}, []
    for steps in rounds_of(schedule):
        lines: list[str] = []
        depth = 0
        for _, move, seconds in steps:
            if isinstance(move, Injection):
                names.add(type(fault := move.fault(cast)).__name__)
                lines.append(_INDENT * depth + f"with cluster.inject({fault!r}):".replace("(target=", "("))
                depth += 1
            elif isinstance(move, Operation):
                code = move.code.format(other_size=other_size(profile, replicas))
                replicas = replicas if code == move.code else other_size(profile, replicas)
                lines += textwrap.indent(code, _INDENT * depth).splitlines()
            lines += [_INDENT * depth + f"time.sleep({seconds})"] if seconds else []
        lines += [_INDENT * depth + "pass"] if lines[-1].endswith(":") else []
        body += [f"{role} = db.{role}()" for role in ("primary", "replica") if any(role in line for line in lines)]
        body += [*lines, "db.wait(ready, timeout=600)"]
    head = [
        f"# import time, pytest; from seatrial import {', '.join(sorted(names))}",
        "@pytest.mark.disruptive",
        "def test_found_by_random_faults(self, database, cluster):",
        "    db = database()",
        "    with db.writing():",
    ]
    return "\n".join([*head, *(_INDENT * 2 + line for line in body)])
