"""Waits for something that an operator is free to do or to leave."""

import time
from collections.abc import Callable

from seatrial import Condition, Database, State, Verdict


def happens_within(seconds: float, db: Database, expectation: str, check: Callable[[State], Verdict]) -> bool:
    deadline, verdict = time.monotonic() + seconds * db.cluster.timeout_scale, Verdict(False)

    def has_decided(state: State) -> Verdict:
        nonlocal verdict
        verdict = check(state)
        return Verdict(verdict.met or time.monotonic() > deadline, verdict.seen)

    db.wait(Condition(expectation, has_decided), early_stop=False)
    return verdict.met
