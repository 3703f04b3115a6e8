"""The client for PostgreSQL's protocol."""

import contextlib
import json
import ssl
from collections.abc import Iterator
from typing import Any

import pg8000.native

_READ_ONLY, _NO_SUCH_TABLE = "25006", "42P01"
_CREATED_MEANWHILE = ("23505", "42P07", "42710")  # "if not exists" does not cover a creation that is under way


class Rejected(Exception):
    """The write certainly did not happen."""


class Warned(Exception):
    """The write was committed, with a warning."""


class DatabaseError(Exception):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(" ".join(message.split()))
        self.code = code


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (pg8000.native.Error, OSError) as error:
        if error.args and isinstance(fields := error.args[0], dict):
            raise DatabaseError(fields["M"], fields["C"]) from None
        raise DatabaseError(str(error.__cause__ or error)) from None


def _connect(target: Any) -> Any:
    # The driver's own context checks no certificate either, but reads every authority's for each connection.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    options = {"host": target.host, "port": target.port, "user": target.user, "password": target.password}
    options |= {"database": target.database or None, "timeout": target.timeout * 0.8}
    if verifying := getattr(target, "tls", None):
        return pg8000.native.Connection(ssl_context=verifying, **options)
    try:
        return pg8000.native.Connection(ssl_context=tls, **options)
    except pg8000.native.InterfaceError as error:
        if str(error) != "Server refuses SSL":
            raise
        return pg8000.native.Connection(ssl_context=False, **options)


def _run(target: Any, statement: str) -> Any:
    with _plain_errors():
        if target.connection is None:
            target.connection = _connect(target)
        target.connection.notices.clear()
        return target.connection.run(statement)


def _ensure_table(target: Any) -> None:
    if getattr(target.connection, "known_table", None) == target.table:
        return
    if _run(target, f"select to_regclass('{target.table}') is null")[0][0]:
        try:
            _run(target, f"create table if not exists {target.table} (id bigint primary key, payload text)")
        except DatabaseError as error:
            if error.code not in _CREATED_MEANWHILE:
                raise
    target.connection.known_table = target.table


def write(target: Any, number: int) -> None:
    try:
        _ensure_table(target)
    except Exception as error:
        raise Rejected(str(error)) from None
    # A literal takes one round trip, where a parameter takes three.
    payload = target.payload.replace("\\", "\\\\").replace("'", "''")
    try:
        _run(target, f"insert into {target.table} values ({number:d}, E'{payload}')")
    except DatabaseError as error:
        # Any other error may have come after the commit, such as a shutdown while it waited for a standby.
        if error.code in (_READ_ONLY, _NO_SUCH_TABLE):
            raise Rejected(str(error)) from None
        raise
    # A commit whose wait for the standby is cancelled returns success, with a warning that it is not replicated.
    for notice in target.connection.notices:
        if notice.get(b"V") == b"WARNING":
            raise Warned(" ".join(notice[b"M"].decode(errors="replace").split()))


def identify(target: Any) -> tuple[str, bool]:
    # There is no address behind a pooler that uses the Unix socket.
    address = "host(inet_server_addr()) || ':' || inet_server_port()"
    name = f"coalesce({address}, extract(epoch from pg_postmaster_start_time())::text)"
    [[member, in_recovery]] = _run(target, f"select {name}, pg_is_in_recovery()")
    return member, not in_recovery


def _aggregate(target: Any, expression: str) -> Any:
    try:
        return _run(target, f"select {expression} from {target.table}")[0][0]
    except DatabaseError as error:
        if error.code == _NO_SUCH_TABLE:
            return None
        raise


def read_all(target: Any) -> list[int]:
    numbers = _aggregate(target, "string_agg(id::text, ',')")
    return list(json.loads(f"[{numbers or ''}]"))


def read_payloads(target: Any) -> dict[int, str]:
    payloads = _aggregate(target, "json_object_agg(id, payload)") or {}
    return {int(number): payload for number, payload in payloads.items()}


def version(target: Any) -> str:
    return str(_run(target, "show server_version")[0][0])


def query(target: Any, statement: str) -> Any:
    return _run(target, statement) or []
