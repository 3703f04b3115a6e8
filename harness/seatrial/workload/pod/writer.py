"""Writes and reads as the latest order says, and notes each operation in a ledger. It never talks to the API server.

Run without arguments it does that; with arguments it answers one question of the harness. Each client is a process,
so that a timer can end any call, and a user's client file need not be safe for threads.
"""

import base64
import contextlib
import functools
import hashlib
import importlib
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import ssl
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

HERE = Path(__file__).parent
LEDGERS = Path(os.environ.get("LEDGERS", "/ledgers"))
IDS_PER_STREAM = 10_000_000
"""Each start of a writer begins a new range, so an id is never used twice even if the ledger lost its tail."""
CHUNK = 8 << 20
SERVICE = ""
"""In place of a member's name, for a read through the Service."""
_RECONNECT_EVERY = 1.0
_BEFORE_LOGIN = 5.0
_QUERY_SECONDS = 60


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
    packed, unpacked = HERE / "drivers.zip", LEDGERS / "drivers"
    if packed.exists() and not unpacked.exists():  # from a zip, Python would compile them anew for every question
        scratch = LEDGERS / f"drivers-{os.getpid()}"
        shutil.unpack_archive(packed, scratch)
        with contextlib.suppress(OSError):
            scratch.rename(unpacked)
    sys.path[:0] = [str(HERE), str(unpacked)]
    return importlib.import_module("client")


def current_order() -> dict[str, Any]:
    with contextlib.suppress(FileNotFoundError, ValueError):
        return dict(json.loads((LEDGERS / "order").read_text()))
    return {"writers": 0, "members": {}, "shift": 0}


def now() -> float:
    """On the harness's clock."""
    return float(round(time.time() + current_order()["shift"], 3))


def note(*entry: object) -> None:
    with (LEDGERS / "ledger").open("ab", buffering=0) as file:  # one write, so that lines never mix
        file.write(json.dumps(entry, separators=(",", ":")).encode() + b"\n")


def payload_of(table: str, number: int) -> str:
    return hashlib.sha512(f"{table} {number}".encode()).hexdigest()


def as_ranges(numbers: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] >= number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200].encode(errors="replace").decode()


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
        self._is_service = not host
        self.reconnect()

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
            self.target.tls.check_hostname = self._is_service  # no certificate names a pod's address
            self.target.tls.load_verify_locations(authority)

    def identify(self) -> tuple[str, bool | None]:
        if not hasattr(self.client, "identify"):
            return "", None
        with deadline(min(self.target.timeout, _BEFORE_LOGIN * self.target.scale)):
            name, is_primary = self.client.identify(self.target)
        return str(name), bool(is_primary)

    def write(self, number: int) -> tuple[str, str, str]:
        """The outcome's letter, the member that answered, and the error."""
        sent = False
        try:
            before = self.member = self.member or self.identify()[0]
            self.target.payload, sent = payload_of(self.target.table, number), True
            with deadline(self.target.timeout):
                self.client.write(self.target, number)
        except (Exception, Overdue) as error:
            member, name = self.member, type(error).__name__
            self.reconnect()
            rejected = not sent or isinstance(error, ConnectionRefusedError) or name == "Rejected"
            return "R" if rejected else "W" if name == "Warned" else "U", member, describe(error)
        try:
            self.member = self.identify()[0]
        except (Exception, Overdue):
            self.reconnect()
        # A proxy can move a connection, so the member is known only if it is the same on both sides of the write.
        return "A", before if before == self.member else "", ""

    def read(self, *, payloads: bool = False) -> list[Any]:
        """Start, end, member, whether it is the primary, the ids, those of them with a wrong payload, and the error."""
        start = now()
        try:
            before = self.identify()
            start, altered = now(), None
            with deadline(self.target.timeout):
                if payloads and hasattr(self.client, "read_payloads"):
                    rows = {int(key): text for key, text in self.client.read_payloads(self.target).items()}
                    altered = as_ranges(key for key in rows if rows[key] != payload_of(self.target.table, key))
                    ids = as_ranges(rows)
                else:
                    ids = as_ranges(map(int, self.client.read_all(self.target)))
            end = now()
            if self.identify() != before:
                raise OSError("the member, or its role, changed during the read")
        except (Exception, Overdue) as error:
            return [start, now(), "", None, [], None, describe(error)]
        finally:
            self.reconnect()  # an idle connection would hold up a member's shutdown
        return [start, end, *before, ids, altered, ""]


def keep_writing(name: str, stream: int, *, reconnects: bool) -> None:
    session, first = Session(), stream * IDS_PER_STREAM + 1
    for number in range(first, first + IDS_PER_STREAM - 1):
        if not (order := current_order())["writers"]:
            break
        if reconnects and time.monotonic() > session.connected_at + _RECONNECT_EVERY:
            session.reconnect()
        start = now()
        outcome, member, error = session.write(number)
        end = now()
        note(outcome, name, start, end, member, number, error)
        pace = 0.2 if error else 0 if number < first + order["burst"] else order["interval"]
        time.sleep(max(start + pace - end, 0))
    session.reconnect()


def keep_reading(member: str, address: str) -> None:
    session = Session(address)
    session.target.timeout *= 3
    while True:
        start, end, *result = session.read()
        note("G", member, start, end, *result)
        # A long table is read less often, so that the readers do not become the load.
        time.sleep(1 if result[-1] else min(max(1, 20 * (end - start)), 5))


def new_stream() -> int:
    first = int(os.environ.get("FIRST_STREAM", "0"))
    stream = first + len(list(LEDGERS.glob("stream-*")))
    (LEDGERS / f"stream-{stream}").touch()
    os.fsync(folder := os.open(LEDGERS, os.O_RDONLY))
    os.close(folder)
    return stream


def run_clients() -> None:
    """Until the order says to stop. A client that dies is started again."""
    client_file()
    writers: dict[int, Any] = {}
    readers: dict[tuple[str, str], Any] = {}

    def start(work: Callable[..., None], *arguments: object, **options: object) -> Any:
        process = multiprocessing.get_context("fork").Process(target=work, args=arguments, kwargs=options)
        process.start()
        return process

    with (LEDGERS / "ledger").open("ab", buffering=0) as ledger:
        ledger.write(b"\n")  # ends a line that a power cut tore
        note("S", now())
        for turn in itertools.count():
            order = current_order()
            wanted = {(SERVICE, ""), *order["members"].items()} if order["writers"] else set()
            for gone in [key for key, process in readers.items() if key not in wanted or not process.is_alive()]:
                readers[gone].kill()
                readers.pop(gone).join()
            if not order["writers"]:
                break
            readers |= {key: start(keep_reading, *key) for key in wanted - readers.keys()}
            for index in range(order["writers"]):
                if index not in writers or not writers[index].is_alive():
                    writers[index] = start(keep_writing, f"w{index + 1}", new_stream(), reconnects=index % 2 == 1)
            if turn % 10 == 0:
                os.fsync(ledger.fileno())
            time.sleep(0.1)
    for process in writers.values():
        process.join()
    note("E", now())


def follow_orders() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    while True:
        if current_order()["writers"]:
            (LEDGERS / "busy").touch()
            run_clients()
        (LEDGERS / "busy").unlink(missing_ok=True)
        time.sleep(0.1)


def take_order(order: str, offset: str) -> object:
    """Returns what the ledger has gained."""
    (LEDGERS / "next-order").write_text(order)
    (LEDGERS / "next-order").replace(LEDGERS / "order")
    busy, data = (LEDGERS / "busy").exists(), b""
    with contextlib.suppress(FileNotFoundError), (LEDGERS / "ledger").open("rb") as file:
        file.seek(int(offset))
        data = file.read(CHUNK)
    packed = base64.b64encode(zlib.compress(data[: data.rfind(b"\n") + 1], 1)).decode()
    return {"packed": packed, "more": len(data) == CHUNK, "busy": busy}


def survey(members: str) -> object:
    """Read every row, with its payload, through the Service and on each member."""
    for name, address in ((SERVICE, ""), *json.loads(members).items()):
        note("V", name, *Session(address, timeout=100).read(payloads=True))
    return None


def probe(members: str) -> object:
    """Returns the members that call themselves the primary."""
    _, _, _, is_primary, _, _, error = Session(timeout=10).read()
    if error or is_primary is False:
        return {"error": error or "the Service leads to a replica, not to the primary"}
    primaries: dict[str, str] = {}
    for name, address in json.loads(members).items():
        with contextlib.suppress(Exception, Overdue):
            session = Session(address)
            identity, is_primary = session.identify()
            session.reconnect()
            primaries |= {identity: name} if is_primary else {}
    return sorted(primaries.values())


def version(address: str = "") -> object:
    session = Session(address)
    with deadline(10):
        return str(session.client.version(session.target)) if hasattr(session.client, "version") else None


def query(statement: str, address: str = "") -> object:
    session = Session(address)
    session.target.timeout = _QUERY_SECONDS * session.target.scale
    with deadline(session.target.timeout):
        return [list(row) for row in session.client.query(session.target, statement)]


def visit(address: str, overrides: str) -> object:
    """One read on a new connection, perhaps with another password or of another table. The ledger does not get it."""
    session, given = Session(address), json.loads(overrides)
    session.target.timeout = 100 if "table" in given else 3 * session.target.timeout
    vars(session.target).update(given)
    tls = session.target.tls
    *read, error = session.read(payloads="table" in given)
    return {"error": error} if error else {"read": read, "certificate": tls.shown if tls else ""}


def logins(pairs: str) -> object:
    """For each user and password, why it cannot log in through the Service. Empty if it can."""
    errors = []
    for user, password in json.loads(pairs):
        session = Session()
        session.target.user, session.target.password = user, password
        try:
            with deadline(session.target.timeout):
                getattr(session.client, "identify", session.client.read_all)(session.target)
            errors.append("")
        except (Exception, Overdue) as error:
            errors.append(describe(error))
        session.reconnect()
    return errors


def answer(question: str, *arguments: str) -> object:
    if question == "order":
        return take_order(*arguments)
    if question == "clock":
        return time.time()
    try:
        client_file()
    except Exception as error:
        return {"mistake": describe(error)}
    known = survey, probe, version, query, visit, logins
    questions: dict[str, Callable[..., object]] = {each.__name__: each for each in known}
    try:
        return questions[question](*arguments)
    except (Exception, Overdue) as error:
        return {"error": describe(error)}


if __name__ == "__main__":
    if sys.argv[1:]:
        print("\n" + json.dumps(answer(*sys.argv[1:]), default=str))
    else:
        follow_orders()
