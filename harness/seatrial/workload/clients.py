"""Directs the clients of one database, and gathers their history."""

import contextlib
import json
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from seatrial.model.checks import Window
from seatrial.model.connection import Connection, SecretKey
from seatrial.model.errors import ApiError, InfrastructureError, SeatrialError, UsageError, WaitTimeout
from seatrial.model.objects import Obj, Ref, dig, format_time, is_terminating, name_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.workload.checks.case import Hit
from seatrial.workload.client_pod import WRITE_TIMEOUT, ClientPod, NoAnswer
from seatrial.workload.drivers import client_has
from seatrial.workload.history import History, Read
from seatrial.workload.ledger import HEADER, add_line, read_of
from seatrial.workload.pod.writer import SERVICE

SEED_ROWS = 1000
_WRITERS, _INTERVAL = 4, 0.02
_PLAIN_INTERVAL = 0.05
_FETCH_EVERY = 15.0
_FOR_A_SCHEMA = ("create_schema", "read_schema", "write_edit", "read_edits")
_BALLAST_AT_ONCE = 50


class Surroundings(Protocol):
    """What the clients and the checks need to know of a database. Nothing here waits for the API server."""

    def pods(self) -> list[Obj]: ...
    def last_primary(self) -> str: ...
    def primary_nodes(self) -> list[str]: ...
    def unready(self) -> list[str]: ...
    def is_gone(self) -> bool: ...
    def groups(self) -> Mapping[str, str]: ...
    def hits(self) -> Sequence[Hit]: ...

    def starts(self) -> Sequence[tuple[str, float]]: ...
    def happenings(self) -> Sequence[tuple[float, str]]: ...
    def faults_on(self, node: str) -> Sequence[Window]: ...


class Clients:
    def __init__(self, access: Access, subject: Ref, connection: Connection, surroundings: Surroundings) -> None:
        self.access, self.subject, self.surroundings = access, subject, surroundings
        self.history = History(stall=2 * WRITE_TIMEOUT * max(access.waiter.scale, 1) + 3)
        self.know_members = client_has(connection, "identify")
        """Such a client can also be pointed at one member, and be used by several writers at once."""
        self.blocks = 0
        """How many `running` blocks are open."""
        self.authority: SecretKey | None = None
        """The next client pod verifies the servers against this."""
        self._connection, self.table = connection, f"seatrial_{secrets.token_hex(3)}"
        self._pod: ClientPod | None = None
        self._nodes: list[tuple[str, float]] = []
        self._writers = self._burst = 0
        self._started_at = time.time()
        self._has_schema = self._has_reached_a_member = False
        self._ledger: list[str] = []
        self._lock = threading.RLock()

    @property
    def pod(self) -> ClientPod:
        with self._lock:
            if not self._pod or self._pod.is_gone:
                options = {"table": self.table, "first_stream": self.history.next_stream, "authority": self.authority}
                avoid = self.surroundings.primary_nodes()
                self._pod = ClientPod(self.access, self.subject.namespace, self._connection, avoid=avoid, **options)  # type: ignore[arg-type]
                self._nodes.append((self._pod.node, time.time()))
            return self._pod

    @property
    def can_ask_members(self) -> bool:
        """Without first starting a pod. The members may listen on another port than their Service, or be shielded."""
        return self._has_reached_a_member and bool(self._pod and not self._pod.is_gone)

    def primaries(self, *, through_service: bool) -> list[str]:
        """The members that say they take writes. Raises NoAnswer if the Service is asked too, and leads to none."""
        self.pod.follow_secrets()
        members, stores = self._members(), self.surroundings.groups()
        found = self.pod.ask("probe" if through_service else "primaries", json.dumps(members), timeout=60)
        self._has_reached_a_member |= bool(found)
        return sorted(max(names, key=stores.__contains__) for names in found)

    def furnish(self, ballast: int) -> list[str]:
        """Make the schema and this many megabytes of ballast. Returns what cannot be checked, each with the reason."""
        caveats = []
        if ballast and not client_has(self._connection, "write_ballast"):
            caveats.append("recovery with ballast: the client has no write_ballast()")
        elif ballast:
            with self.access.steps.step(f"Write {ballast} MB of ballast"):
                for first in range(0, ballast, _BALLAST_AT_ONCE):
                    self.pod.ask("ballast", str(first), str(min(_BALLAST_AT_ONCE, ballast - first)), timeout=3600)
        what = "updates, deletes, keys, indexes, roles and other databases"
        if lacking := [name for name in _FOR_A_SCHEMA if not client_has(self._connection, name)]:
            return [*caveats, f"{what}: the client has no {lacking[0]}()"]
        try:
            caveats += self.pod.ask("furnish", timeout=120 * self.access.waiter.scale)
        except NoAnswer as error:  # other databases speak these protocols too, and have other catalogues
            return [*caveats, f"{what}: they could not be made ({error})"]
        self._has_schema = True
        # The writers have raced to make their table, and the login may not be allowed to make a role.
        self.access.recorder.files.step("refused", since=format_time(self._started_at))
        return caveats

    def version_of(self, member: str) -> str | None:
        address = self._address_of(member)
        try:
            answer = self.pod.ask("version", address)
        except NoAnswer as error:
            raise NoAnswer(f"Pod/{member} does not say its version. {error}") from None
        return None if answer is None else str(answer)

    def query(self, statement: str, member: str, login: Mapping[str, str]) -> list[tuple[Any, ...]]:
        """Through the Service, unless a member is named."""
        if not client_has(self._connection, "query"):
            raise UsageError(
                f"The client {self._connection.protocol} has no function query(target, statement). "
                "Use cluster.exec, or a client file that has one."
            )
        where, address = f"Pod/{member}" if member else self.subject, self._address_of(member)
        self.pod.follow_secrets()
        try:
            rows = self.pod.ask("query", statement, address, json.dumps(login), timeout=90 * self.access.waiter.scale)
        except NoAnswer as error:
            raise NoAnswer(f"A query on {where} failed. {error}") from None
        return [tuple(row) for row in rows]

    def try_logins(self, logins: Sequence[Mapping[str, str]], member: str = "") -> list[str]:
        """Why each cannot log in, or "" where it can. A login holds fields of the client's target."""
        began = format_time(time.time())
        errors: list[str] = self.pod.ask(
            "logins", json.dumps(logins), self._address_of(member), timeout=30 + 10 * len(logins)
        )
        if any(errors):  # the database logs these, and the diagnosis must not take them for news
            self.access.recorder.files.step("refused", since=began)
        return errors

    def visit(self, member: str, *, password: str | None = None, source: "Clients | None" = None) -> tuple[Read, str]:
        """A read outside the history, and the certificate that it was shown. Raises NoAnswer if it fails.

        With a `source`, it reads all that those clients wrote to their own database.
        """
        overrides: dict[str, object] = {} if password is None else {"password": password}
        overrides |= {"table": source.table, "has_schema": source.history.schema is not None} if source else {}
        self.pod.follow_secrets()
        answer = self.pod.ask("visit", self._address_of(member), json.dumps(overrides), timeout=300)
        return read_of([member, *answer["read"]]), answer["certificate"]

    @contextlib.contextmanager
    def running(self, writers: int | None) -> Iterator[None]:
        """Writers and readers run during the block. A block inside another shares its clients."""
        if not self.blocks:
            if self._pod and self._pod.node in self.surroundings.primary_nodes():
                self.close()
            self._writers = writers or (_WRITERS if self.know_members else 1)
            self._burst = SEED_ROWS // self._writers if self.know_members and not self.history.count() else 0
            self.pod.match_clock()
            self._started_at = time.time()
        over = threading.Event()
        follower = threading.Thread(target=self._follow, args=[over], name="seatrial clients", daemon=True)
        self.blocks += 1
        follower.start()
        try:
            yield
        finally:
            over.set()
            self.blocks -= 1
            with contextlib.suppress(SeatrialError):  # the next order says it again
                self.fetch(timeout=5)

    def fetch(self, timeout: float = 30) -> bool:
        """Tell the pod what to do, and add its news to the history. Returns whether clients still run."""
        with self._lock:
            order: dict[str, object] = {"writers": self._writers if self.blocks else 0, "members": self._members()}
            order |= {"burst": self._burst, "interval": _INTERVAL if self.know_members else _PLAIN_INTERVAL}
            text, is_busy = self.pod.order(order | {"has_schema": self._has_schema}, timeout)
            self.history.proxies |= self._members().keys() - self.surroundings.groups().keys()
            self._ledger.append(text)
            for line in text.split("\n"):
                add_line(self.history, line)
            return is_busy

    def survey(self, *, members: bool, write: bool = False) -> Verdict:
        """Read everything through the Service, and perhaps on each member. The verdict is the Service's."""
        if self.fetch() and not self.blocks:
            return Verdict(False, "the writers are finishing")
        self.pod.follow_secrets()
        self.pod.match_clock()
        refusal = self.pod.ask("survey", json.dumps(self._members() if members else {}), "yes" * write, timeout=300)
        self.fetch()
        read = self.history.survey[SERVICE]
        problem = read.error or "the Service leads to a replica, not to the primary"
        if read is not self.history.read_back:
            return Verdict(False, problem)
        return Verdict(not refusal, refusal and f"it takes no write: {refusal}")

    def until(self, wait: Wait) -> None:
        """A wait whose check goes through the client pod. If that pod fails it, the operator is not to blame."""
        trouble: list[ApiError] = []

        def check(view: View) -> Verdict:
            trouble.clear()
            try:
                return wait.check(view)
            except NoAnswer as error:
                return Verdict(False, str(error))
            except ApiError as error:
                trouble.append(error)
                raise

        try:
            self.access.waiter.until(replace(wait, check=check))
        except WaitTimeout:
            if not trouble:
                raise
            headline = f"seatrial cannot use its own client pod, so it could not wait for {wait.what}\n{trouble[0]}"
            raise self.access.evidence.explained(InfrastructureError, headline, None) from None

    def own_faults(self) -> list[Window]:
        """The faults of the node that the client pod was on at the time."""
        left = [moment for _, moment in self._nodes[1:]] + [float("inf")]
        return [
            (max(start, came), min(end, went))
            for (node, came), went in zip(self._nodes, left, strict=False)
            for start, end in self.surroundings.faults_on(node)
            if max(start, came) < min(end, went)
        ]

    def save_ledger(self) -> None:
        self.access.steps.attach(f"ledgers/{self.subject.name}-{self.table}.txt", HEADER + "".join(self._ledger))

    def close(self) -> None:
        with self._lock, contextlib.suppress(ApiError):
            pod, self._pod = self._pod, None
            if pod:
                pod.remove()

    def _address_of(self, member: str) -> str:
        """Empty for the Service."""
        addresses = {name_of(pod): dig(pod, "status.podIP", "") for pod in self.surroundings.pods()}
        if member and not addresses.get(member):
            raise NoAnswer(f"Pod/{member} has no address, so it cannot be queried")
        return str(addresses.get(member, ""))

    def _members(self) -> dict[str, str]:
        pods = self.surroundings.pods() if self.know_members else []
        return {name_of(p): dig(p, "status.podIP") for p in pods if dig(p, "status.podIP") and not is_terminating(p)}

    def _follow(self, over: threading.Event) -> None:
        """Keeps the pod told of new members and passwords."""
        told, fetched = self._members(), time.monotonic()
        while not over.wait(0.5):
            with contextlib.suppress(SeatrialError):  # a fault can take the API server away
                if not self._pod or self._pod.is_gone:
                    continue
                self._pod.follow_secrets()
                if (members := self._members()) != told or time.monotonic() > fetched + _FETCH_EVERY:
                    self.fetch(timeout=5)
                    told, fetched = members, time.monotonic()
