"""Tries one batch after another on the same database: there, beside a twin that is created so, and back."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from seatrial.model.errors import OperatorFailure
from seatrial.model.merging import merge_patch
from seatrial.model.objects import Obj
from seatrial.model.steps import Steps
from seatrial.search.changes.batches import Batch
from seatrial.search.changes.comparison import Comparison, Inventory
from seatrial.search.changes.dry_run import patch_to
from seatrial.search.changes.logins import Login
from seatrial.search.changes.specimen import LONGEST_WAIT, Specimen
from seatrial.search.changes.switched_off import without_the_part
from seatrial.search.changes.values import Change
from seatrial.search.kernel.failures import Failure, SearchFailure, fail_on, lacked_room
from seatrial.search.kernel.search import Result
from seatrial.search.subject import Unusable

_BATCHES_FOR_ONE_DATABASE = 10
"""Its table grows, and is read whole after each."""


class _NeverReady(Unusable):
    pass


@dataclass
class _Subject:
    db: Specimen
    resource: Obj
    inventory: Inventory
    """Both from before any change."""
    batches: int = 0


class Trials:
    """A database is used again for as long as it comes back to where it began."""

    def __init__(
        self,
        new: Callable[[str], AbstractContextManager[Specimen]],
        steps: Steps,
        put_off: Callable[[OperatorFailure, str], bool] = lambda *_: False,
    ) -> None:
        """`new` opens a namespace with this title. `put_off` keeps a known bug, with its recording, for the verdict."""
        self._put_off = put_off
        self.logins: set[Login] = set()
        """Those that have worked, and so were checked."""
        self.inert: list[Change] = []
        """Those that have passed, and altered nothing."""
        self._new, self._steps, self._numbers = new, steps, itertools.count(1)
        self._open = contextlib.ExitStack()
        self._subject: _Subject | None = None
        self._comparison: Comparison | None = None
        self._seconds_to_create = 0.0

    def __enter__(self) -> None:
        return

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def resource(self) -> Obj:
        """As it is before any change."""
        return self._ready_subject().resource

    def refusal(self, batch: Batch) -> str:
        return self._ready_subject().db.refusal(self.resource(), patch_to(self.resource(), batch))

    def attempt(self, batch: Batch) -> Result[Change]:
        """A database that cannot be created without any change is an error, not a finding."""
        if self._subject and self._subject.batches == _BATCHES_FOR_ONE_DATABASE:
            self._subject = None
            self._open.close()
        subject = self._ready_subject()
        db, recording = subject.db, subject.db.recording
        if refusal := self.refusal(batch):
            return Result(batch, "unusable", Failure((f"it is refused: {refusal}",), recording=recording))
        comparison = self._comparison = self._comparison or self._calibrate(subject)
        is_idle = all(map(self._is_idle, batch))
        self._subject, subject.batches = None, subject.batches + 1
        try:
            with self._open.pop_all() as namespace:  # which an error closes
                with db.under_the_workload(f"Change {', '.join(c.field.name for c in batch)}"):
                    at_b = self._there_and_back(subject, comparison, patch_to(subject.resource, batch))
                self._subject, self._open = subject, namespace.pop_all()
        except Unusable as error:
            if isinstance(error, _NeverReady) and is_idle:
                finding = SearchFailure("It is switched off, yet " + "\n".join(error.gist))
                return Result(batch, "failed", Failure.of(finding, recording, self._steps))
            return Result(batch, "unusable", Failure(error.gist, recording=recording))
        except Exception as error:
            return Result(batch, "failed", Failure.of(error, recording, self._steps))
        self.logins |= subject.inventory.working_logins | at_b.working_logins
        self.inert += comparison.inert(batch, subject.inventory, at_b)
        return Result(batch, "passed")

    def _is_idle(self, change: Change) -> bool:
        """Whether all that it adds is switched off. An item that is accepted without that part does more."""
        if change.sort != "switched off":
            return False
        rest = without_the_part(change.value[0])
        return rest is None or bool(self.refusal([Change(change.field, [rest])]))

    def _there_and_back(self, subject: _Subject, comparison: Comparison, there: Obj) -> Inventory:
        db, at_a = subject.db, subject.inventory

        def arrive(expected: Callable[[], Sequence[Inventory]], headline: str, other: str) -> Inventory:
            db.await_ready()
            inventory, problems = db.settled(lambda found: comparison.problems(expected(), found, other))
            fail_on(problems, headline)
            return inventory

        with self._twin(db, there, meanwhile=lambda: db.patch(there)) as twin:
            db.await_ready()
            at_b, problems = db.settled(lambda found: comparison.problems([twin.inventory()], found, "created so"))
            if problems:  # the change may have brought fields of its own that differ between any two databases
                with contextlib.suppress(Unusable), self._twin(db, there) as second:
                    twins = [twin.inventory(), second.inventory()]
                    problems = comparison.problems(twins, at_b := db.inventory(), "created so")
            fail_on(problems, "The changed database differs from one that was created so")
            self._go_back(subject)  # while the twin is deleted
        arrive(lambda: [at_a], "After the change was taken back, the database differs from before", "before")
        if at_b.working_logins - at_a.working_logins:  # a login that was taken away must be able to come back
            db.patch(there)
            arrive(lambda: [at_b], "The change was made, taken back and made again, and differs", "the first time")
            self._go_back(subject)
            arrive(lambda: [at_a], "After the change was taken back twice, the database differs from before", "before")
        return at_b

    def _go_back(self, subject: _Subject) -> None:
        db = subject.db
        live = db.resource() or subject.resource
        back = {"spec": merge_patch(live["spec"], subject.resource["spec"])}
        if refusal := db.refusal(live, back):
            raise Unusable(f"it cannot be taken back: {refusal}")
        db.patch(back)

    @contextlib.contextmanager
    def _twin(self, db: Specimen, patch: Obj, meanwhile: Callable[[], None] = lambda: None) -> Iterator[Specimen]:
        """If none can be created with these values, they are wrong. Only a crash of the operator is its own fault."""
        with self._new(f"twin-{next(self._numbers)}") as twin:
            try:
                twin.begin_creating(patch)
                meanwhile()
                twin.await_ready(min(60 + 3 * self._seconds_to_create, LONGEST_WAIT))
            except OperatorFailure as error:
                if (check := db.check_of_operator()) and check.status == "failed":
                    raise check.as_error() from None
                text = "no database can be created with it: " + "\n".join(error.gist)
                raise (Unusable if lacked_room(error) else _NeverReady)(text) from None
            yield twin

    def _ready_subject(self) -> _Subject:
        if not self._subject:
            began = time.monotonic()
            db = self._open.enter_context(self._new(f"changed-{next(self._numbers)}"))
            db.begin_creating({})
            db.await_ready()
            self._seconds_to_create = time.monotonic() - began
            self._subject = _Subject(db, db.resource(), _at_rest(db))
        return self._subject

    def _calibrate(self, subject: _Subject) -> Comparison:
        """Learns what differs between any two databases, and what writes, a restart and a failover alter."""
        with self._new("unchanged") as db:
            db.begin_creating({})
            db.await_ready()
            new = db.inventory()
            try:
                with db.under_the_workload("Learn what varies by itself"):
                    db.restart_one_of_each_sort()
            except OperatorFailure as error:
                if not self._put_off(error, db.recording):
                    raise
                db.await_ready()  # from a broken database it would learn that anything may vary
            return Comparison([subject.inventory, new, db.inventory(), subject.db.inventory()])


def _at_rest(db: Specimen) -> Inventory:
    """A database can be ready while the Job that set it up is still being deleted."""

    def leaving(inventory: Inventory) -> list[str]:
        return [f"{name} is terminating" for (name, _), values in inventory.state.items() if "terminating" in values]

    return db.settled(leaving)[0]
