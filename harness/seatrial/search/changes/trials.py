"""Tries one batch after another on the same database: there, beside a twin that is created so, and back."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model.errors import Inconclusive, OperatorFailure
from seatrial.model.merging import merge_patch
from seatrial.model.objects import Obj
from seatrial.observe.wait.conditions import Verdict, deleted
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.readiness import ready
from seatrial.profile.support import supports
from seatrial.search.changes.batches import Batch
from seatrial.search.changes.comparison import Comparison, Inventory
from seatrial.search.changes.dry_run import patch_to, refusal_of
from seatrial.search.changes.logins import Login, administrator_of, own_secret
from seatrial.search.changes.values import Change
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import Failure, SearchFailure
from seatrial.search.kernel.search import Result
from seatrial.workload.client_pod import NoAnswer

_BATCHES_FOR_ONE_DATABASE = 10
"""Its table grows, and is read whole after each."""
_CATCH_UP_SECONDS = 30
_LONGEST_WAIT = 600


class _Unusable(Inconclusive):
    """The values are no fair test of the operator."""


@dataclass
class _Subject:
    db: Database
    resource: Obj
    inventory: Inventory
    """Both from before any change."""
    batches: int = 0


class Trials:
    """A database is used again for as long as it comes back to where it began."""

    def __init__(self, cluster: Cluster) -> None:
        self.logins: set[Login] = set()
        """Those that have worked, and so were checked."""
        self.inert: list[Change] = []
        """Those that have passed, and altered nothing."""
        self._cluster, self._access, self._numbers = cluster, scope_of(cluster).access, itertools.count(1)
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
        return refusal_of(self._access.kube, self.resource(), patch_to(self.resource(), batch))

    def attempt(self, batch: Batch) -> Result[Change]:
        """A database that cannot be created without any change is an error, not a finding."""
        if self._subject and self._subject.batches == _BATCHES_FOR_ONE_DATABASE:
            self._subject = None
            self._open.close()
        subject = self._ready_subject()
        db, recording = subject.db, str(scope_of(subject.db.cluster).access.recorder.folder)
        if refusal := self.refusal(batch):
            return Result(batch, "unusable", Failure((f"it is refused: {refusal}",), recording=recording))
        comparison = self._comparison = self._comparison or self._calibrate(subject)
        self._subject, subject.batches = None, subject.batches + 1
        try:
            with self._open.pop_all() as namespace:  # which an error closes
                with db.cluster.step(f"Change {', '.join(c.field.name for c in batch)}"), under_the_workload(db):
                    at_b = self._there_and_back(subject, comparison, patch_to(subject.resource, batch))
                self._subject, self._open = subject, namespace.pop_all()
        except _Unusable as error:
            return Result(batch, "unusable", Failure(error.gist, recording=recording))
        except Exception as error:
            return Result(batch, "failed", Failure.of(error, recording, self._access.steps))
        self.logins |= subject.inventory.working_logins | at_b.working_logins
        self.inert += comparison.inert(batch, subject.inventory, at_b)
        return Result(batch, "passed")

    def _there_and_back(self, subject: _Subject, comparison: Comparison, there: Obj) -> Inventory:
        db, at_a = subject.db, subject.inventory

        def arrive(expected: Callable[[], Sequence[Inventory]], headline: str, other: str) -> Inventory:
            db.wait(ready, timeout=_LONGEST_WAIT)
            inventory, problems = _settled(db, lambda found: comparison.problems(expected(), found, other))
            _fail_on(problems, headline)
            return inventory

        with self._twin(db, there, meanwhile=lambda: db.patch(there)) as twin:
            db.wait(ready, timeout=_LONGEST_WAIT)
            at_b, problems = _settled(db, lambda found: comparison.problems([Inventory.of(twin)], found, "created so"))
            if problems:  # the change may have brought fields of its own that differ between any two databases
                with contextlib.suppress(_Unusable), self._twin(db, there) as second:
                    twins = [Inventory.of(twin), Inventory.of(second)]
                    problems = comparison.problems(twins, at_b := Inventory.of(db), "created so")
            _fail_on(problems, "The changed database differs from one that was created so")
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
        live = db.cluster.get(db.profile.kind, db.name) or subject.resource
        back = {"spec": merge_patch(live["spec"], subject.resource["spec"])}
        if refusal := refusal_of(self._access.kube, live, back):
            raise _Unusable(f"it cannot be taken back: {refusal}")
        db.patch(back)

    @contextlib.contextmanager
    def _twin(self, db: Database, patch: Obj, meanwhile: Callable[[], None] = lambda: None) -> Iterator[Database]:
        """If none can be created with these values, they are wrong. Only a crash of the operator is its own fault."""
        with self._cluster.another_namespace(f"twin-{next(self._numbers)}") as cluster:
            try:
                twin = _begin_creating(cluster, patch)
                meanwhile()
                twin.wait(ready, timeout=min(60 + 3 * self._seconds_to_create, _LONGEST_WAIT))
            except OperatorFailure as error:
                if (of_operator := scope_of(db.cluster).checks.of_operator) and (
                    check := of_operator()
                ).status == "failed":
                    raise check.as_error() from None
                raise _Unusable("no database can be created with it: " + "\n".join(error.gist)) from None
            yield twin

    def _ready_subject(self) -> _Subject:
        if not self._subject:
            began = time.monotonic()
            cluster = self._open.enter_context(self._cluster.another_namespace(f"changed-{next(self._numbers)}"))
            db = _begin_creating(cluster, {})
            db.wait(ready, timeout=_LONGEST_WAIT)
            self._seconds_to_create = time.monotonic() - began
            self._subject = _Subject(db, cluster.get(db.profile.kind, db.name) or {}, _at_rest(db))
        return self._subject

    def _calibrate(self, subject: _Subject) -> Comparison:
        """Learns what differs between any two databases, and what writes, a restart and a failover alter."""
        with self._cluster.another_namespace("unchanged") as cluster, cluster.step("Learn what varies by itself"):
            db = _begin_creating(cluster, {})
            db.wait(ready, timeout=_LONGEST_WAIT)
            new = Inventory.of(db)
            with under_the_workload(db):
                _restart_one_of_each_sort(db)
            return Comparison([subject.inventory, new, Inventory.of(db), Inventory.of(subject.db)])


def _begin_creating(cluster: Cluster, patch: Obj) -> Database:
    protocol = scope_of(cluster).operator.profile.connection("db").protocol
    cluster.apply(own_secret(cluster.namespace, administrator_of(protocol)))
    return Database(cluster, patch=patch, wait=False)


def _restart_one_of_each_sort(db: Database) -> None:
    members = [*db.members(), *([db.primary()] if supports(db.profile, "primary") else [])]
    for member in {re.sub(r"-[^-]*$", "", member.name): member for member in members}.values():
        db.cluster.delete("Pod", member.name)
        db.cluster.wait("Pod", member.name, deleted)
        db.wait(ready, timeout=_LONGEST_WAIT)


def _at_rest(db: Database) -> Inventory:
    """A database can be ready while the Job that set it up is still being deleted."""

    def leaving(inventory: Inventory) -> list[str]:
        return [f"{name} is terminating" for (name, _), values in inventory.state.items() if "terminating" in values]

    return _settled(db, leaving)[0]


def _settled(db: Database, problems_of: Callable[[Inventory], list[str]]) -> tuple[Inventory, list[str]]:
    """The first inventory without problems, or else the one that is left after the operator has had its time."""
    scope, seen = scope_of(db.cluster), list[tuple[Inventory, list[str]]]()

    def has_settled(_: object) -> Verdict:
        seen.clear()
        try:
            seen.append((inventory := Inventory.of(db), problems := problems_of(inventory)))
        except NoAnswer as error:
            return Verdict(False, str(error))
        return Verdict(not problems, "".join(problems[:1]))

    scope.access.waiter.happens(
        Wait(what="the objects to settle", check=has_settled, timeout=_CATCH_UP_SECONDS, every=3)
    )
    if not seen:  # the last try got no answer

        def has_answered(_: object) -> Verdict:
            why = has_settled(None).seen
            return Verdict(bool(seen), why)

        scope.clients[db.name].until(
            Wait(what="the objects and logins to be read", check=has_answered, every=3, early_stop=False)
        )
    return seen[0]


def _fail_on(problems: Sequence[str], headline: str) -> None:
    if problems:
        raise SearchFailure("\n  ".join([f"{headline}:", *problems]))
