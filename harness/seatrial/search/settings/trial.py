"""Sets a batch through the operator, restarts a member, removes the batch, and asks every member each time."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from seatrial.handles.cluster import scope_of
from seatrial.handles.database import Database
from seatrial.model.errors import OperatorFailure, Refused, WaitTimeout
from seatrial.model.objects import uid_of
from seatrial.model.wording import counted
from seatrial.observe.wait.conditions import Verdict, deleted
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.capabilities import Settings
from seatrial.profile.readiness import ready
from seatrial.profile.support import supports
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import fail_on
from seatrial.search.settings.catalogue import Variable, variables_of
from seatrial.search.settings.values import Assignment, is_same
from seatrial.search.subject import Unusable
from seatrial.workload.client_pod import NoAnswer

QUIET_SECONDS = 90
"""How long a ready database may take to act on a setting. The kubelet needs a minute to renew a mounted ConfigMap."""
_LONGEST_WAIT = 600
Answers = Mapping[str, Mapping[str, Variable]]


def answers_of(db: Database, own: Sequence[str] = ()) -> Answers:
    """Each member's settings."""
    protocol = db.profile.connection(db.name).protocol
    stores = filter(db.profile.stores_data, db.members())
    return {member.name: variables_of(protocol, partial(db.query, member=member), own) for member in stores}


@dataclass
class Trials:
    before: Mapping[str, Variable]
    """As every member of a new database has them."""
    refused: set[Assignment] = field(default_factory=set)
    adjusted: set[Assignment] = field(default_factory=set)
    """The database has made another number of it."""

    def play(self, batch: Sequence[Assignment], db: Database) -> None:
        with under_the_workload(db):
            with db.cluster.step(f"Set {counted(len(batch), 'setting')}"):
                if not (accepted := [each for each in batch if self._is_accepted(db, each)]):
                    return
                with _blaming_the_values(accepted):
                    self._await(db, accepted, self._unlike_asked, "A setting was accepted, and does not hold")
            member = db.replica() if supports(db.profile, "replica") else db.members()[0]
            with db.cluster.step(f"Replace Pod/{member.name}"):
                db.cluster.delete("Pod", member.name)
                db.cluster.wait("Pod", member.name, deleted)
                with _blaming_the_values(accepted):
                    self._await(db, accepted, self._unlike_asked, f"A setting did not outlive Pod/{member.name}")
            with db.cluster.step("Remove the settings"):
                for each in accepted:
                    cast(Settings, db.profile).apply_setting(db, each.name, None)
                self._await(db, accepted, self._unlike_before, "A setting was removed, and did not go back")

    def _is_accepted(self, db: Database, assignment: Assignment) -> bool:
        try:
            cast(Settings, db.profile).apply_setting(db, *assignment)
        except (Refused, OperatorFailure) as error:
            if not isinstance(error, Refused) and not isinstance(error.__context__, Refused):
                raise
            self.refused.add(assignment)
            return False
        return True

    def _await(
        self,
        db: Database,
        batch: Sequence[Assignment],
        judge: Callable[[Assignment, Mapping[str, Variable]], str],
        headline: str,
    ) -> None:
        """The operator has time for as long as it restarts members, and `QUIET_SECONDS` more."""
        own = [each.name for each in batch if each.is_awkward and not each.smuggled]
        problems: list[str] = []

        def unlike(answers: Answers) -> Iterator[str]:
            for each in batch:
                if said := [f"{name} {what}" for name, answer in answers.items() if (what := judge(each, answer))]:
                    yield f"{each}: {'; '.join(said)}"

        def lives() -> set[tuple[str, bool]]:
            return {(uid_of(member.pod), member.is_ready) for member in db.members()}

        def holds_or_moves(at_rest: set[tuple[str, bool]], _: object) -> Verdict:
            try:
                problems[:] = unlike(answers_of(db, own))
            except NoAnswer as error:
                problems[:] = [str(error)]
            return Verdict(not problems or lives() != at_rest, "".join(problems[:1]))

        for _ in range(3 * db.profile.member_count(db.spec)):
            db.wait(ready, timeout=_LONGEST_WAIT)
            check = partial(holds_or_moves, lives())
            wait = Wait(what="every member to say so", check=check, timeout=QUIET_SECONDS, every=2)
            if not scope_of(db.cluster).access.waiter.happens(wait) or not problems:
                break
        fail_on(problems, headline)
        db.wait(ready, timeout=_LONGEST_WAIT)

    def _unlike_asked(self, asked: Assignment, answer: Mapping[str, Variable]) -> str:
        if asked.smuggled:
            is_set = not is_same(answer[asked.smuggled].value, (was := self.before[asked.smuggled]).value, was.type)
            return f"has taken the name's second line for the setting {asked.smuggled}" if is_set else ""
        now = answer[asked.name]
        if is_same(now.value, asked.value, now.type):
            return ""
        if now.type in ("integer", "real") and self._unlike_before(asked, answer):
            self.adjusted.add(asked)
            return ""
        return f"says {now.value!r}"

    def _unlike_before(self, removed: Assignment, answer: Mapping[str, Variable]) -> str:
        now = answer[removed.smuggled or removed.name]
        was = self.before.get(now.name, Variable(now.name, "")).value
        return "" if is_same(now.value, was, now.type) else f"says {now.value!r}, and not {was!r}"


@contextlib.contextmanager
def _blaming_the_values(batch: Sequence[Assignment]) -> Iterator[None]:
    """Only while they are set. Once they are removed, a database that stays unready is the operator's fault."""
    try:
        yield
    except WaitTimeout as error:
        if all(each.is_awkward for each in batch):
            raise
        raise Unusable("the database does not run with it: " + "\n".join(error.gist)) from None
