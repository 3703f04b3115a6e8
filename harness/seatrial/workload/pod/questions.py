"""Takes the harness's orders, and answers its questions about the database."""

import base64
import collections
import contextlib
import json
import os
import select
import sys
import time
import zlib
from collections.abc import Callable

from seatrial.workload.pod.ledger import LEDGERS, describe, note, now
from seatrial.workload.pod.session import Overdue, Session, client_file, deadline
from seatrial.workload.pod.writer import EXAMINER, IDS_PER_STREAM, SERVICE, forked, new_stream

CHUNK = 8 << 20
_QUERY_SECONDS = 60
_IDLE_SECONDS = 300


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
        time.sleep(0.002)  # the ledger counts milliseconds, and only a later read covers the write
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


def query(statement: str, address: str = "", login: str = "{}") -> object:
    session = Session(address)
    vars(session.target).update(json.loads(login))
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


def logins(given: str, address: str = "", write: str = "") -> object:
    """For each set of fields of the target, why it cannot log in, or if asked, write. Empty if it can."""
    errors = []
    for login in json.loads(given):
        session = Session(address)
        vars(session.target).update(login)
        try:
            with deadline(session.target.timeout):
                getattr(session.client, "identify", session.client.read_all)(session.target)
            errors.append(session.write(1)[2] if write else "")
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
