"""Every operation of one database's clients. Times are on the harness's clock."""

import bisect
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from seatrial.model.checks import Window
from seatrial.workload.ids import Ids
from seatrial.workload.pod.writer import EXAMINER, IDS_PER_STREAM, RECONNECTING, SERVICE

ALWAYS: Window = (0, float("inf"))
ACKNOWLEDGED, WARNED, REJECTED, UNKNOWN, KEY_REUSED = "AWRUK"


class Write(NamedTuple):
    outcome: str
    client: str
    start: float
    end: float
    member: str
    """As the member names itself; empty if that is not known."""
    number: int
    error: str = ""


class Edit(NamedTuple):
    """An insert, an update or a delete in the table of edits."""

    outcome: str
    start: float
    end: float
    member: str
    row: int
    stage: int
    """1, 2 or 3, in that order."""
    error: str = ""


class Read(NamedTuple):
    asked: str
    """A pod's name, or SERVICE."""
    start: float
    end: float
    member: str
    is_primary: bool | None
    """None if the client cannot tell."""
    ids: Ids
    altered: Ids | None = None
    """The ids with a wrong payload; None if the payloads were not read."""
    error: str = ""
    repeated: Ids | None = None
    """The ids that are there more than once. This and the rest are None unless everything was read."""
    stages: Sequence[Sequence[int]] | None = None
    """Each row of the table of edits, and the stage of its payload."""
    schema: Sequence[str] | None = None


class Stream:
    """The acknowledged writes of one writer, in the order of both id and time. In columns, to hold millions."""

    def __init__(self) -> None:
        self.numbers, self.starts, self.ends = array("q"), array("d"), array("d")
        self.members: list[str] = []
        self.runs: list[list[int]] = []

    def add(self, number: int, start: float, end: float, member: str) -> None:
        self.numbers.append(number)
        self.starts.append(start)
        self.ends.append(end)
        self.members.append(sys.intern(member))
        if self.runs and (run := self.runs[-1])[1] == number - 1:
            run[1] = number
        else:
            self.runs.append([number, number])

    def places(self, first: int, last: int) -> range:
        return range(bisect.bisect_left(self.numbers, first), bisect.bisect_right(self.numbers, last))


class History:
    def __init__(self, stall: float) -> None:
        """`stall` is longer than any attempt can take while the writers run."""
        self.streams: dict[int, Stream] = defaultdict(Stream)
        self.unacknowledged: dict[int, Write] = {}
        self.clients: set[str] = set()
        self.edits: dict[int, list[Edit]] = defaultdict(list)
        """By row."""
        self.schema: Sequence[str] | None = None
        """As it was made."""
        self.reads: list[Read] = []
        """Those that succeeded."""
        self.read_back: Read | None = None
        """The latest read of every row and payload from the primary."""
        self.survey: dict[str, Read] = {}
        """The latest such reads of the Service and the members, failed ones too."""
        self.acknowledged_at = array("d")
        self.connected_at = array("d")
        """The acknowledgements of the writers that keep connecting anew."""
        self.unfinished_runs = 0
        """Clients that were killed may have written what the ledger does not show."""
        self.awake: list[list[float]] = []
        """The stretches of time in which the writers were trying."""
        self.last_error = ""
        self.proxies: set[str] = set()
        """Members that store no data. One may answer under the name of the server behind it."""
        self._stall = stall
        self._pods: dict[str, str] = {}

    def mark(self, moment: float, is_start: bool = False) -> float:
        """Returns the latest time so far: writers can reach the ledger a moment out of order."""
        if is_start or not self.awake or moment - (stretch := self.awake[-1])[1] > self._stall:
            self.awake.append(stretch := [moment, moment])
        elif moment > stretch[1]:
            stretch[1] = moment
        return stretch[1]

    def add_write(self, fields: Sequence[Any]) -> None:
        """The fields of a `Write`. Making one for each of a million lines would take seconds."""
        outcome, client, start, end, member, number, error = fields
        latest = self.mark(end)
        if client != EXAMINER:
            self.clients.add(client)
        if error:
            self.last_error = error
        if outcome == ACKNOWLEDGED:
            self.streams[number // IDS_PER_STREAM].add(number, start, end, member)
            self.acknowledged_at.append(latest)
            if client[0] == RECONNECTING:
                self.connected_at.append(latest)
        else:
            self.unacknowledged[number] = Write(*fields)

    def add_read(self, read: Read, *, in_survey: bool = False) -> None:
        if in_survey:
            self.survey = (self.survey if read.asked != SERVICE else {}) | {read.asked: read}
        if read.error:
            return
        self.reads.append(read)
        if read.asked != SERVICE:
            if read.asked not in self.proxies or read.member not in self._pods:
                self._pods[read.member] = read.asked
        elif in_survey and read.is_primary is not False:
            self.read_back = read

    def name_of(self, member: str) -> str:
        return self._pods.get(member, member)

    def writers_since(self, moment: float) -> set[str]:
        """The members that gave a writer its latest acknowledgement, if that came after this moment."""
        streams = [stream for stream in list(self.streams.values()) if stream.members]
        return {self.name_of(stream.members[-1]) for stream in streams if stream.ends[-1] > moment}

    def acknowledgers(self, within: Window) -> list[str]:
        """The members that acknowledged writes in this time, in the order of their last one."""
        last: dict[str, float] = {}
        for stream in self.streams.values():
            first, end = (bisect.bisect_left(stream.ends, moment) for moment in within)
            for member, moment in dict(zip(stream.members[first:end], stream.ends[first:end], strict=True)).items():
                last[member] = max(moment, last.get(member, 0))
        return [self.name_of(member) for member in sorted(last, key=last.__getitem__) if member]

    def count(self, within: Window = ALWAYS) -> int:
        """Of acknowledged writes."""
        times = self.acknowledged_at
        return bisect.bisect_right(times, within[1]) - bisect.bisect_left(times, within[0])

    def spans(self, within: Window = ALWAYS) -> Ids:
        """For each writer, the ids from its first to its last write acknowledged in this time, which is half open."""
        spans = []
        for stream in self.streams.values():
            first, end = (bisect.bisect_left(stream.ends, moment) for moment in within)
            spans += [(stream.numbers[first], stream.numbers[end - 1])] if first < end else []
        return Ids(spans)

    def acknowledged(self, within: Window = ALWAYS) -> Ids:
        return Ids(run for stream in self.streams.values() for run in stream.runs) & self.spans(within)

    def with_outcome(self, outcome: str) -> Ids:
        return Ids.of(number for number, write in self.unacknowledged.items() if write.outcome == outcome)

    def failures(self, within: Window) -> list[Write]:
        return [write for write in self.unacknowledged.values() if within[0] <= write.end <= within[1]]

    def error_in(self, within: Window) -> str:
        """The last one."""
        return "".join(write.error for write in self.failures(within)[-1:])

    def lost(self) -> Ids:
        """Acknowledged before the read-back began, and not in it."""
        return self.acknowledged((0, self.read_back.start)) - self.read_back.ids if self.read_back else Ids()

    def slices(self, ids: Ids) -> Iterator[tuple[Stream, range]]:
        """Where the acknowledged writes among these ids are."""
        for first, last in ids.ranges:
            for key, stream in self.streams.items():
                if first // IDS_PER_STREAM <= key <= last // IDS_PER_STREAM and (places := stream.places(first, last)):
                    yield stream, places

    def writes(self, ids: Ids) -> Iterator[tuple[int, float, str]]:
        """The id, end and member of each."""
        for stream, places in self.slices(ids):
            yield from ((stream.numbers[at], stream.ends[at], stream.members[at]) for at in places)
        for number in Ids.of(self.unacknowledged) & ids:
            yield number, self.unacknowledged[number].end, self.unacknowledged[number].member

    def per_second(self) -> dict[int, int]:
        return dict(Counter(map(int, self.acknowledged_at)))

    @property
    def next_stream(self) -> int:
        used = [*self.streams, *(number // IDS_PER_STREAM for number in (*self.unacknowledged, *self.edits))]
        return max(used, default=-1) + 1
