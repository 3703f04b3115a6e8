"""One database in a namespace of its own, and all that the trials do to it."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.objects import Kind, Obj, name_of
from seatrial.observe.wait.conditions import Verdict, deleted
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.readiness import ready
from seatrial.profile.support import supports
from seatrial.search.changes.comparison import Inventory
from seatrial.search.changes.dry_run import refusal_of
from seatrial.search.changes.examples import offer
from seatrial.search.changes.logins import administrator_of, logins_in, own_secret
from seatrial.search.end_state import end_state
from seatrial.search.exam import under_the_workload
from seatrial.workload.client_pod import NoAnswer

LONGEST_WAIT = 600
_CATCH_UP_SECONDS = 30


@contextlib.contextmanager
def specimen_in(cluster: Cluster, named: Sequence[Obj], title: str) -> Iterator["Specimen"]:
    """`named` are the objects that a change may name."""
    with cluster.another_namespace(title) as own:
        offer(own, named)
        yield Specimen(own)


class Specimen:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._scope = cluster, scope_of(cluster)
        self.recording = str(self._scope.access.recorder.folder)

    def begin_creating(self, patch: Obj) -> None:
        self._administrator = administrator_of(self._scope.operator.profile.connection("db").protocol)
        self._cluster.apply(own_secret(self._cluster.namespace, self._administrator))
        self._db = Database(self._cluster, patch=patch, wait=False)

    def await_ready(self, timeout: float = LONGEST_WAIT) -> None:
        self._db.wait(ready, timeout=timeout)

    def patch(self, patch: Obj) -> None:
        self._db.patch(patch)

    def resource(self) -> Obj:
        return self._cluster.get(self._db.profile.kind, self._db.name) or {}

    def refusal(self, resource: Obj, patch: Obj) -> str:
        return refusal_of(self._scope.access.kube, resource, patch)

    @contextlib.contextmanager
    def under_the_workload(self, title: str) -> Iterator[None]:
        with self._cluster.step(title), under_the_workload(self._db):
            yield

    def check_of_operator(self) -> Check | None:
        return check() if (check := self._scope.checks.of_operator) else None

    def restart_one_of_each_sort(self) -> None:
        db = self._db
        members = [*db.members(), *([db.primary()] if supports(db.profile, "primary") else [])]
        for member in {re.sub(r"-[^-]*$", "", member.name): member for member in members}.values():
            db.cluster.delete("Pod", member.name)
            db.cluster.wait("Pod", member.name, deleted)
            self.await_ready()

    def inventory(self) -> Inventory:
        """Without the resource itself: its spec is what was asked for, and its status may tell its history."""
        db, cluster = self._db, self._cluster
        nodes = [name_of(node) for node in self._scope.access.kube.list(kinds.NODE)]
        objects = [obj for obj in cluster.objects() if (Kind.of(obj), name_of(obj)) != (db.profile.kind, db.name)]
        guesses = logins_in(cluster.list(kinds.SECRET), self._administrator)
        clients = self._scope.clients[db.name]
        errors = clients.try_logins([{"user": login.user, "password": password} for login, password in guesses.items()])
        primary = clients.surroundings.last_primary()
        return Inventory(end_state(objects, cluster.namespace, nodes, primary), dict(zip(guesses, errors, strict=True)))

    def settled(self, problems_of: Callable[[Inventory], list[str]]) -> tuple[Inventory, list[str]]:
        """The first inventory without problems, or else the one that is left after the operator has had its time."""
        seen: list[tuple[Inventory, list[str]]] = []

        def has_settled(_: object) -> Verdict:
            seen.clear()
            try:
                seen.append((inventory := self.inventory(), problems := problems_of(inventory)))
            except NoAnswer as error:
                return Verdict(False, str(error))
            return Verdict(not problems, "".join(problems[:1]))

        def has_answered(_: object) -> Verdict:
            why = has_settled(None).seen
            return Verdict(bool(seen), why)

        wait = Wait(what="the objects to settle", check=has_settled, timeout=_CATCH_UP_SECONDS, every=3)
        self._scope.access.waiter.happens(wait)
        if not seen:
            what = "the objects and logins to be read"
            self._scope.clients[self._db.name].until(Wait(what=what, check=has_answered, every=3, early_stop=False))
        return seen[0]
