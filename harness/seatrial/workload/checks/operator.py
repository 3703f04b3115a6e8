"""Checks that the operator stayed up."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from seatrial.model.checks import Check, Window
from seatrial.model.objects import clock_time
from seatrial.model.promises import Promises
from seatrial.model.wording import counted

_AFTERMATH = 60.0
"""An operator can take this long to give up on a lease, or on a cache that will not fill."""
_LOST_ITS_LEASE = re.compile(r"leader ?election lost|failed to renew lease", re.IGNORECASE)


class Crash(NamedTuple):
    pod: str
    time: float
    how: str
    last_lines: Sequence[str] = ()
    excuses: Sequence[Window] = ()
    """The faults that reached this pod, and the times when the API server was away."""


def stayed_up(crashes: Sequence[Crash], promises: Promises, scale: float = 1) -> Check:
    def is_explained(crash: Crash) -> bool:
        # Kubernetes gives the time in whole seconds.
        in_a_fault = any(start - 1 <= crash.time <= end + _AFTERMATH * scale for start, end in crash.excuses)
        return in_a_fault or any(map(_LOST_ITS_LEASE.search, crash.last_lines))

    own = [crash for crash in crashes if not is_explained(crash)]
    if not own:
        explained = f", apart from {counted(len(crashes), 'exit')} that a fault or the API server explains"
        return Check("passed", f"the operator did not crash{explained if crashes else ''}")
    first = own[0]
    text = f"The operator crashed{f' {len(own)} times' if own[1:] else ''}, and no fault explains it"
    details = (f"Pod/{first.pod} ended at {clock_time(first.time)} UTC: {first.how}", *first.last_lines[-3:])
    found = Check("failed", text, details, (first.time, own[-1].time))
    return found.unless("operator_stays_up", is_made=promises.operator_stays_up)
