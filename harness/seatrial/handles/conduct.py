"""What a test has done to one database. The closing exam excuses nothing else."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from seatrial.faults.journalled import JournalledFault
from seatrial.faults.log import Episode
from seatrial.handles.member_log import MemberLog
from seatrial.handles.tracked import Tracked
from seatrial.model.objects import Ref
from seatrial.model.pods import node_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.profile.installation import Installation
from seatrial.profile.state import Member
from seatrial.workload.checks.case import Hit
from seatrial.workload.checks.pauses import Occasion


class Conduct:
    def __init__(
        self, db: Tracked, log: MemberLog, operator: Installation, readiness: Callable[[View], Verdict]
    ) -> None:
        self.settled: list[float] = []
        self.has_deleted = False
        self.readiness = readiness
        self._db, self._log, self._operator, self._state, self._profile = db, log, operator, db.state, db.profile
        self._done: list[Occasion] = []
        self._faults: list[tuple[JournalledFault, Occasion]] = []
        self._excuse = ""
        self._commands: list[float] = []
        log.of_faults = self._hits

    def was_ready(self) -> None:
        if not self._is_under_a_fault():
            self.settled.append(time.time())
            self._db.access.recorder.files.step("ready", database=self._db.spec.name)
        self._excuse = ""

    def expect_outage(self, reason: str) -> None:
        self._excuse = reason
        self._done.append(Occasion(what=reason, promise="", began=time.time(), ended=time.time()))

    def ran_a_command(self) -> None:
        self._commands.append(time.time())

    def changed(self, ref: Ref, *, deleted: bool) -> None:
        now, self.has_deleted = time.time(), self.has_deleted or deleted
        if deleted and (
            members := [m for m in self._state().members if ("pod", m.name) == (ref.kind.lower(), ref.name)]
        ):
            self._done.append(self._harm(f"the deletion of {ref}", members, self._log.last_primary()))
        else:
            what = f"the {'deletion' if deleted else 'change'} of {ref}"
            self._done.append(Occasion(what=what, promise="upgrade_pause", began=now, ended=now))

    def aimed(self, faults: Sequence[JournalledFault], primary: str) -> None:
        """Just before these faults begin."""
        self._faults += [(fault, replace(self._of_fault(fault, primary), is_fault=True)) for fault in faults]
        self._excuse = next(filter(None, (fault.excuse(self._profile.promises) for fault in faults)), self._excuse)

    def occasions(self) -> list[Occasion]:
        known = [*self._done, *self._timed_faults()]
        # Nothing tells what a command of the test has done, but a primary that then fails is no surprise.
        promise = "failover_pause" if self._profile.promises.failover else ""
        for hit in list(self._log.upsets):
            command = max((moment for moment in self._commands if moment < hit.start), default=0)
            if command and not any(occasion.began < hit.start and occasion.ended > command for occasion in known):
                what = "a restart after a command of the test"
                known.append(Occasion(what=what, promise=promise, began=command, ended=hit.end, primary=hit.member))
        return known

    def excuse(self, *, was_written: bool) -> str:
        if self._is_under_a_fault():
            return "a fault is still in effect"
        return self._excuse or ("" if self.settled or was_written else "the test never waited for it to be ready")

    def blind_spots(self) -> list[str]:
        why = f"{type(self._profile).__name__}.primary() raised {self._log.error}"
        return [f"the changes of primary: {why}"] if self._log.error else []

    def named_primary(self) -> str | None:
        return self._log.named_primary() if self._log.has_roles else None

    def _is_under_a_fault(self) -> bool:
        return any(episode.ended > time.time() for episode in self._db.faults.episodes)

    def _timed_faults(self) -> list[Occasion]:
        episodes: dict[int, Episode] = {id(episode.fault): episode for episode in self._db.faults.episodes}
        timed = ((episodes.get(id(fault)), occasion) for fault, occasion in self._faults)
        return [replace(occasion, ended=_end_of(episode)) for episode, occasion in timed if episode]

    def _hits(self) -> list[Hit]:
        """A replica that was cut off before the primary failed may be all that is left, with older rows."""
        harms = [occasion for occasion in (*self._done, *self._timed_faults()) if occasion.harms_members]
        return [
            Hit(hit.primary, min(other.began for other in harms if other.ended >= hit.began), hit.ended)
            for hit in harms
            if hit.primary or not self._log.has_one_writer
        ]

    def _of_fault(self, fault: JournalledFault, primary: str) -> Occasion:
        hit = [member for member in self._state().members if fault.hits(member.pod)]
        occasion = self._harm(f'the fault "{fault.title}"', hit, primary)
        promise = fault.promised_pause(self._profile.promises, hits_primary=bool(occasion.primary))
        if promise == "api_outage_pause":
            return replace(occasion, promise=promise, harms_members=False, primary="")
        if not hit:  # a node may also run what the database relies on
            return replace(occasion, promise="failover_pause" if fault.nodes else "steady_pause")
        operators = self._operator.pods_in(View(self._db.access.mirror, self._db.spec.namespace))
        if any(node_of(pod) in fault.nodes for pod in operators):  # it may be the one to elect
            return replace(occasion, promise="")
        return occasion if promise is None else replace(occasion, promise=promise)

    def _harm(self, what: str, hit: Sequence[Member], primary: str) -> Occasion:
        promises, stores = self._profile.promises, self._log.groups()
        names = [member.name for member in hit]
        is_primary = primary in names
        is_covered = promises.failover if is_primary else promises.writes_without_replica
        is_one_of_several = len(names) == 1 and names[0] in stores and len(stores) > 1
        return Occasion(
            what=what,
            promise="failover_pause" if is_covered and is_one_of_several else "",
            began=time.time(),
            ended=time.time(),
            harms_members=bool(hit),
            primary=primary if is_primary else "",
        )


def _end_of(episode: Episode) -> float:
    """One that an error has ended is never marked as healed."""
    return min(episode.healed if episode.healed < float("inf") else episode.ended, time.time())
