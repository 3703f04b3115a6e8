"""Calls the client file, within deadlines, and says what came of each write and read."""

import collections
import contextlib
import functools
import hashlib
import importlib
import json
import os
import shutil
import signal
import ssl
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from seatrial.workload.pod.ledger import LEDGERS, as_ranges, current_order, describe, now

EDITS = ("insert", "update", "delete")
"""The stages of an edited row, from 1. A third of the rows stop after each."""
_BEFORE_LOGIN = 5.0


class Overdue(BaseException):
    """Not an Exception, so that a driver cannot swallow it."""


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise Overdue(f"no answer in {seconds:g} s")

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@functools.cache
def client_file() -> Any:
    mounted = Path(sys.argv[0]).parent
    packed, unpacked = mounted / "drivers.zip", LEDGERS / "drivers"
    if packed.exists() and not unpacked.exists():  # from a zip, Python would compile them anew for every question
        scratch = LEDGERS / f"drivers-{os.getpid()}"
        shutil.unpack_archive(packed, scratch)
        with contextlib.suppress(OSError):
            scratch.rename(unpacked)
    sys.path[:0] = [str(mounted), str(unpacked)]
    return importlib.import_module("client")


def payload_of(table: str, number: int) -> str:
    return hashlib.sha512(f"{table} {number}".encode()).hexdigest()


def edited_payload(table: str, row: int, stage: int) -> str:
    return payload_of(f"{table} {stage}", row)


class Verifying(ssl.SSLContext):
    """Trusts one authority, and remembers the certificate that it was shown."""

    shown = ""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        wrapped = super().wrap_socket(*arguments, **options)
        self.shown = hashlib.sha256(wrapped.getpeercert(binary_form=True) or b"").hexdigest()
        return wrapped


class Session:
    """One connection, to the Service or to a member's address."""

    def __init__(self, host: str = "", timeout: float = 0) -> None:
        self.client = client_file()
        self.target = SimpleNamespace(**json.loads(os.environ["TARGET"]), connection=None, payload="")
        self.target.host, self.target.timeout = host or self.target.host, timeout or self.target.timeout
        self.target.is_service, self.has_schema = not host, current_order().get("has_schema", False)
        self.reconnect()
        self._good_password, self.target.own_user = self.target.password, self.target.user

    def reconnect(self) -> None:
        with contextlib.suppress(Exception, Overdue), deadline(1):
            self.target.connection.close()
        self.target.connection, self.member, self.connected_at = None, "", time.monotonic()
        for name in ("user", "password"):  # the kubelet keeps such a file in step with its Secret
            file = os.environ.get(f"DB_{name.upper()}_FILE")
            setattr(self.target, name, Path(file).read_text() if file else os.environ.get(f"DB_{name.upper()}", ""))
        self.target.tls = None
        if authority := os.environ.get("DB_AUTHORITY_FILE"):
            self.target.tls = Verifying(ssl.PROTOCOL_TLS_CLIENT)
            self.target.tls.check_hostname = self.target.is_service  # no certificate names a pod's address
            self.target.tls.load_verify_locations(authority)

    def identify(self) -> tuple[str, bool | None]:
        if not hasattr(self.client, "identify"):
            return "", None
        with deadline(min(self.target.timeout, _BEFORE_LOGIN * self.target.scale)):
            name, is_primary = self.client.identify(self.target)
        return str(name), bool(is_primary)

    def write(self, number: int, stage: int = 0) -> tuple[str, str, str]:
        """The outcome's letter, the member that answered, and the error. With a stage, it is an edit."""
        sent, target = False, self.target
        try:
            before = self.member = self.member or self.identify()[0]
            sent = True
            with deadline(target.timeout):
                if stage:
                    target.payload = edited_payload(target.table, number, stage)
                    self.client.write_edit(target, number, EDITS[stage - 1])
                else:
                    target.payload = payload_of(target.table, number)
                    self.client.write(target, number)
        except (Exception, Overdue) as error:
            member, name, refused = self.member, type(error).__name__, target.password
            self.reconnect()
            if target.password == refused:  # a Secret can change long before the database does
                target.password = self._good_password
            rejected = not sent or isinstance(error, ConnectionRefusedError) or name == "Rejected"
            return "R" if rejected else {"Warned": "W", "KeyReused": "K"}.get(name, "U"), member, describe(error)
        self._good_password = target.password
        try:
            self.member = self.identify()[0]
        except (Exception, Overdue):
            self.reconnect()
        # A proxy can move a connection, so the member is known only if it is the same on both sides of the write.
        return "A", before if before == self.member else "", ""

    def read(self, *, whole: bool = False) -> list[Any]:
        """The fields of a read in the ledger, from its start on. Unless it is `whole`, only the ids are read."""
        start = now()
        try:
            before = self.identify()
            start = now()
            with deadline(self.target.timeout):
                numbers = list(map(int, self.client.read_all(self.target)))
                altered, *rest = self._contents(numbers) if whole else [None]
            end = now()
            if self.identify() != before:
                raise OSError("the member, or its role, changed during the read")
        except (Exception, Overdue) as error:
            return [start, now(), "", None, [], None, describe(error)]
        finally:
            self.reconnect()  # an idle connection would hold up a member's shutdown
        return [start, end, *before, as_ranges(numbers), altered, "", *rest]

    def _contents(self, numbers: list[int]) -> list[Any]:
        """The ids with a wrong payload, those that are there twice, each edited row's stage, and the schema."""
        client, target = self.client, self.target
        altered = stages = schema = None
        if hasattr(client, "read_payloads"):
            rows = client.read_payloads(target).items()
            altered = as_ranges(int(key) for key, text in rows if text != payload_of(target.table, int(key)))
        if self.has_schema:
            stages = [[int(row), _stage_of(target.table, int(row), text)] for row, text in client.read_edits(target)]
            schema = sorted(map(str, client.read_schema(target)))
        repeated = as_ranges(number for number, count in collections.Counter(numbers).items() if count > 1)
        return [altered, repeated, stages, schema]


def _stage_of(table: str, row: int, payload: str) -> int:
    """-1 for a payload that was never written."""
    return next((stage for stage in (1, 2) if payload == edited_payload(table, row, stage)), -1)
