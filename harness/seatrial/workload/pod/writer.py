"""Writes and reads as the latest order says, and notes each operation in a ledger. It never talks to the API server.

Run without arguments it does that. With `serve` it answers the harness's questions, and with others one question.
Each client is a process, so that a timer can end any call, and a user's client file need not be safe for threads.
"""

import base64
import collections
import contextlib
import functools
import hashlib
import importlib
import itertools
import json
import multiprocessing
import os
import select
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
RECONNECTING, KEEPING, EXAMINER = "nwx"
"""The first letter of a writer's name: it connects anew every second, keeps its connection, or writes at the end."""
EDITS = ("insert", "update", "delete")
"""The stages of an edited row, from 1. A third of the rows stop after each."""
_RECONNECT_EVERY = 1.0
_EDIT_EVERY = 0.2
_BEFORE_LOGIN = 5.0
_QUERY_SECONDS = 60
_IDLE_SECONDS = 300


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


def edited_payload(table: str, row: int, stage: int) -> str:
    return payload_of(f"{table} {stage}", row)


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
        self._is_service, self.has_schema = not host, current_order().get("has_schema", False)
        self.reconnect()
        self._good_password = self.target.password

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


def keep_writing(name: str, stream: int) -> None:
    session, first = Session(), stream * IDS_PER_STREAM + 1
    for number in range(first, first + IDS_PER_STREAM - 1):
        if not (order := current_order())["writers"]:
            break
        if name[0] == RECONNECTING and time.monotonic() > session.connected_at + _RECONNECT_EVERY:
            session.reconnect()
        start = now()
        outcome, member, error = session.write(number)
        end = now()
        note(outcome, name, start, end, member, number, error)
        pace = 0.2 if error else 0 if number < first + order["burst"] else order["interval"]
        time.sleep(max(start + pace - end, 0))
    session.reconnect()


def keep_editing(stream: int) -> None:
    """A row is left alone after an edit that failed, so that at most one of its edits is in doubt."""
    session, row = Session(), stream * IDS_PER_STREAM
    while current_order()["writers"]:
        row += 1
        for stage in range(1, row % len(EDITS) + 2):
            start = now()
            outcome, member, error = session.write(row, stage)
            note("M", outcome, start, now(), member, row, stage, error)
            if error:
                break
        time.sleep(_EDIT_EVERY)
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


def forked(work: Callable[..., None], *arguments: object) -> Any:
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def run_clients() -> None:
    """Until the order says to stop. A client that dies is started again."""
    client_file()
    writers: dict[str, Any] = {}
    readers: dict[tuple[str, str], Any] = {}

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
            readers |= {key: forked(keep_reading, *key) for key in wanted - readers.keys()}
            work: dict[str, Callable[..., None]] = {"edits": keep_editing} if order.get("has_schema") else {}
            for index in range(order["writers"]):
                name = f"{KEEPING if index % 2 else RECONNECTING}{index + 1}"
                work[name] = functools.partial(keep_writing, name)
            for name, task in work.items():
                if name not in writers or not writers[name].is_alive():
                    writers[name] = forked(task, new_stream())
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


def survey(members: str, write: str = "") -> object:
    """Read everything, through the Service and on each member. If asked to write first, returns that write's error."""
    error = ""
    if write:
        session, number, start = Session(), new_stream() * IDS_PER_STREAM + 1, now()
        outcome, member, error = session.write(number)
        session.reconnect()
        note("S", end := now())
        note(outcome, EXAMINER, start, end, member, number, error)
        note("E", end)
    for name, address in ((SERVICE, ""), *json.loads(members).items()):
        note("V", name, *Session(address, timeout=100).read(whole=True))
    return error


def probe(members: str) -> object:
    """As `primaries`, once the Service has been seen to lead to one."""
    _, _, _, is_primary, _, _, error = Session(timeout=10).read()
    if error or is_primary is False:
        return {"error": error or "the Service leads to a replica, not to the primary"}
    return primaries(members)


def primaries(members: str) -> object:
    """For each server that calls itself the primary, the members that lead to it. A proxy answers as its server."""
    found = collections.defaultdict(list)
    for name, address in json.loads(members).items():
        with contextlib.suppress(Exception, Overdue):
            session = Session(address)
            identity, is_primary = session.identify()
            session.reconnect()
            if is_primary:
                found[identity].append(name)
    return sorted(found.values())


def furnish() -> object:
    """Make the schema, and note what it then is. Returns what the client says that it cannot check."""
    session = Session(timeout=_QUERY_SECONDS)
    with deadline(session.target.timeout):
        caveats = list(session.client.create_schema(session.target) or ())
        note("D", now(), sorted(map(str, session.client.read_schema(session.target))))
    return caveats


def ballast(first: str, count: str) -> object:
    session = Session(timeout=_QUERY_SECONDS)
    for megabyte in range(int(first), int(first) + int(count)):
        with deadline(session.target.timeout):
            session.client.write_ballast(session.target, megabyte)
    return None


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
    session.has_schema = given.pop("has_schema", False)
    vars(session.target).update(given)
    tls = session.target.tls
    read = session.read(whole="table" in given)
    return {"error": read[6]} if read[6] else {"read": read, "certificate": tls.shown if tls else ""}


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
    known = survey, probe, primaries, furnish, ballast, version, query, visit, logins
    questions: dict[str, Callable[..., object]] = {each.__name__: each for each in known}
    try:
        return questions[question](*arguments)
    except (Exception, Overdue) as error:
        return {"error": describe(error)}


def serve() -> None:
    """A line for each line. The driver is loaded once, and each question that uses it has a process of its own."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # a client file may print

    def reply(question: list[str]) -> None:
        print(json.dumps(answer(*question), default=str), file=answers)

    while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0] and (line := sys.stdin.readline()):
        if (question := json.loads(line))[0] in ("order", "clock"):
            reply(question)
            continue
        with contextlib.suppress(Exception):  # `answer` tells of it
            client_file()
        (process := forked(reply, question)).join()
        if process.exitcode:
            print(json.dumps({"died": process.exitcode}), file=answers)


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    elif sys.argv[1:]:
        print("\n" + json.dumps(answer(*sys.argv[1:]), default=str))
    else:
        follow_orders()
