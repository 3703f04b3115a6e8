"""What the checks of a history are given, and how they describe a finding."""

import bisect
import functools
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.model.checks import Check, Window
from seatrial.model.errors import DamagedData, OperatorFailure
from seatrial.model.objects import clock_time
from seatrial.model.promises import Promises
from seatrial.workload.history import History, Read
from seatrial.workload.ids import Ids
from seatrial.workload.pod.writer import SERVICE

NO_IDENTITY = "the client file has no identify()"
NO_READ_BACK = "the database was never read back"
_NEAR, _MOST_HAPPENINGS = 180, 6
_IN_SERVICE = 2.0
"""A member that clients are sent to acknowledges a write within this many seconds."""


class Hit(NamedTuple):
    """A primary was under a fault, restarted, or lost its role."""

    member: str
    start: float
    end: float


class Waiver(NamedTuple):
    """The losses that the test has called for."""

    reason: str
    writes: Ids
    edited_rows: Ids


@dataclass(frozen=True, kw_only=True)
class Case:
    subject: str
    history: History
    promises: Promises
    scale: float = 1
    hits: Sequence[Hit] = ()
    starts: Sequence[tuple[str, float]] = ()
    """When each member got a new pod, or restarted."""
    happenings: Sequence[tuple[float, str]] = ()
    """Faults and changes of primary, in order and in words."""
    excused: Collection[str] = ()
    """Members that need not answer at the end, since the test has failed or has said why."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """The component of each member that stores data. If one of a component answers clients, all must."""
    waited: bool = True
    """Whether the members had their promised time to agree."""
    waivers: Sequence[Waiver] = ()

    @functools.cached_property
    def lost(self) -> Ids:
        return self.history.lost()

    @functools.cached_property
    def seen(self) -> Ids:
        """By any reader, up to the read-back."""
        until = self.history.read_back.start if self.history.read_back else float("inf")
        return Ids(set().union(*(read.ids.ranges for read in self.history.reads if read.end < until)))

    @property
    def knows_members(self) -> bool:
        return any(read.is_primary is not None for read in self.history.reads)

    @functools.cached_property
    def primary_reads(self) -> list[Read]:
        """Those that a client could have made. A member that starts empty may call itself a primary, with no client."""
        history = self.history
        ends: dict[str, list[Sequence[float]]] = {}
        numbers: dict[str, list[tuple[float, int]]] = {}
        for stream in history.streams.values():
            place = 0
            for member, run in itertools.groupby(stream.members):
                first, place = place, place + len(list(run))
                ends.setdefault(member, []).append(stream.ends[first:place])
                numbers.setdefault(member, []).append((stream.ends[first], stream.numbers[first]))

        def has_clients(read: Read) -> bool:
            soon = read.end + _IN_SERVICE
            return any(
                (at := bisect.bisect(times, read.start)) < len(times) and times[at] <= soon
                for times in ends.get(read.member, ())
            )

        def was_primary(read: Read) -> bool:
            """Only since its last start, since no client's connection outlives that."""
            pod = history.name_of(read.member)
            since = max((at for name, at in self.starts if name == pod and at < read.start), default=0)
            own = Ids.of(number for end, number in numbers.get(read.member, ()) if since < end < read.start) - self.lost
            return bool(own) and not own - read.ids

        return [r for r in history.reads if r.is_primary and (r.asked == SERVICE or has_clients(r) or was_primary(r))]

    @functools.cached_property
    def successions(self) -> list[tuple[Read, Read | None, Ids]]:
        """Each of the `primary_reads`, its reader's last one of that member, and the ids that have gone since."""
        latest: dict[tuple[str, str], Read] = {}
        found = []
        for read in self.primary_reads:
            before, latest[read.asked, read.member] = latest.get((read.asked, read.member)), read
            changed = set(before.ids.ranges if before else ()).difference(read.ids.ranges)  # most are as they were
            found.append((read, before, Ids(changed) - read.ids))
        return found

    def is_near_a_hit(self, moment: float, member: str = "") -> bool:
        """Whether a write that this member answered at this moment was among its newest when it was hit."""
        margin, name = self.promises.loss_window * self.scale, self.history.name_of(member)
        is_known = name != member and self.promises.single_writer  # otherwise any hit counts
        hits = (hit for hit in self.hits if hit.member == name or not is_known)
        return any(hit.start - margin <= moment <= hit.end + margin for hit in hits)

    def near_a_hit(self, ids: Ids) -> Ids:
        return Ids.of(number for number, end, member in self.history.writes(ids) if self.is_near_a_hit(end, member))

    def finding(
        self, text: str, ids: Ids, verb: str, *details: str, error: type[OperatorFailure] = DamagedData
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
