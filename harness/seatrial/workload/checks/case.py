"""What the checks of a history are given, and how they describe a finding."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from seatrial.model.checks import Check, Window
from seatrial.model.errors import BrokenPromise, OperatorFailure
from seatrial.model.objects import clock_time
from seatrial.model.promises import Promises
from seatrial.workload.history import History
from seatrial.workload.ids import Ids

NO_IDENTITY = "the client file has no identify()"
NO_READ_BACK = "the database was never read back"
_NEAR, _MOST_HAPPENINGS = 180, 6


@dataclass(frozen=True, kw_only=True)
class Case:
    subject: str
    history: History
    promises: Promises
    scale: float = 1
    upsets: Sequence[Window] = ()
    """Faults, members' restarts and changes of primary."""
    happenings: Sequence[tuple[float, str]] = ()
    """Faults and changes of primary, in order and in words."""
    unready: Collection[str] = ()
    """Members that were not ready at the end, and so need not hold the rows."""
    waited: bool = True
    """Whether the members had their promised time to agree."""
    handled: Ids = field(default_factory=Ids)
    """Lost writes that the test has looked at itself."""

    @functools.cached_property
    def lost(self) -> Ids:
        return self.history.lost()

    @functools.cached_property
    def seen(self) -> Ids:
        """By any reader, up to the read-back."""
        until = self.history.read_back.start if self.history.read_back else float("inf")
        return Ids({span for read in self.history.reads if read.end < until for span in read.ids.ranges})

    @property
    def knows_members(self) -> bool:
        return any(read.is_primary is not None for read in self.history.reads)

    def near_an_upset(self, ids: Ids) -> Ids:
        margin = self.promises.loss_window * self.scale
        windows = [(start - margin, end + margin) for start, end in self.upsets]
        return Ids.of(number for number, end, _ in self.history.writes(ids) if any(a <= end <= b for a, b in windows))

    def finding(
        self, text: str, ids: Ids, verb: str, *details: str, error: type[OperatorFailure] = BrokenPromise
    ) -> Check:
        """Names the ids, and when and where they were written."""
        ends, members = set(), set()
        for _, end, member in self.history.writes(ids):
            ends.add(end)
            members.add(member)
        when = (min(ends), max(ends)) if ends else None
        written = [f"{verb}{self.named(members, ' by ')} {between(when)}"] if when else []
        return Check("failed", f"{self.subject} {text}", (f"ids: {ids}", *written, *details), when, error)

    def around(self, when: Window) -> list[str]:
        """The happenings nearest to this time, in their order."""
        near = [each for each in self.happenings if when[0] - _NEAR <= each[0] <= when[1] + _NEAR]
        nearest = sorted(near, key=lambda each: max(when[0] - each[0], each[0] - when[1]))[:_MOST_HAPPENINGS]
        return [f"{clock_time(moment)} {text}" for moment, text in sorted(nearest)]

    def named(self, members: Iterable[str], before: str = "") -> str:
        names = " and ".join(sorted({self.history.name_of(member) for member in members if member}))
        return before + names if names else ""


def between(when: Window) -> str:
    first, last = map(clock_time, when)
    return f"at {first} UTC" if first == last else f"from {first} to {last} UTC"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
