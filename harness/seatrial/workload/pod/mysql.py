"""The client for MySQL's protocol, which TiDB speaks too."""

import contextlib
import json
import ssl
from collections.abc import Iterator
from typing import Any

import pymysql

_READ_ONLY = (1290, 1792, 1836)
_NO_SUCH_TABLE = (1049, 1146)
_DEADLOCK, _SERVER_HAS_NO_TLS = 1213, 2026


class Rejected(Exception):
    """The write certainly did not happen."""


class Warned(Exception):
    """The write was committed, with a warning."""


class DatabaseError(Exception):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(" ".join(message.split()))
        self.code = code


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (pymysql.MySQLError, OSError) as error:
        if len(error.args) == 2 and isinstance(error, pymysql.MySQLError):
            raise DatabaseError(error.args[1] or "the connection is closed", error.args[0]) from None
        raise DatabaseError(str(error)) from None


def _connect(target: Any) -> Any:
    # MySQL 8's default login needs TLS or an RSA library, and its default certificate is self-signed.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    timeout = target.timeout * 0.8
    options = {"host": target.host, "port": target.port, "user": target.user, "password": target.password}
    options |= {"connect_timeout": timeout, "read_timeout": timeout, "write_timeout": timeout, "autocommit": True}
    if verifying := getattr(target, "tls", None):
        return pymysql.connect(ssl=verifying, **options)
    try:
        return pymysql.connect(ssl=tls, **options)
    except pymysql.OperationalError as error:
        if error.args[0] != _SERVER_HAS_NO_TLS:
            raise
        return pymysql.connect(ssl_disabled=True, **options)


def _run(target: Any, statement: str) -> Any:
    """The cursor, which holds the whole answer."""
    with _plain_errors():
        if target.connection is None:
            target.connection = _connect(target)
        cursor = target.connection.cursor()
        cursor.execute(statement)
        return cursor


def _schema(target: Any) -> str:
    return "`" + (target.database or "seatrial").replace("`", "``") + "`"


def _table(target: Any) -> str:
    return f"{_schema(target)}.{target.table}"


def _select(target: Any, columns: str, clause: str = "") -> Any:
    """None if there is no table."""
    try:
        return _run(target, f"select {columns} from {_table(target)} {clause}").fetchall()
    except DatabaseError as error:
        if error.code in _NO_SUCH_TABLE:
            return None
        raise


def _ensure_table(target: Any) -> None:
    if getattr(target.connection, "known_table", None) == target.table:
        return
    while True:
        try:
            # Even a creation that changes nothing goes to the binary log, and on Galera holds up every member.
            if _select(target, "1", "limit 0") is None:
                if not target.database:
                    _run(target, f"create database if not exists {_schema(target)}")
                columns = "id bigint primary key, payload varchar(200)"
                _run(target, f"create table if not exists {_table(target)} ({columns})")
            target.connection.known_table = target.table
            return
        except DatabaseError as error:
            if error.code != _DEADLOCK:  # any of these can lose to another writer, which goes on to create it
                raise


def write(target: Any, number: int) -> None:
    try:
        _ensure_table(target)
    except Exception as error:
        raise Rejected(str(error)) from None
    payload = target.connection.escape(target.payload)
    try:
        cursor = _run(target, f"insert into {_table(target)} values ({number:d}, {payload})")
    except DatabaseError as error:
        if error.code in _READ_ONLY + _NO_SUCH_TABLE:
            raise Rejected(str(error)) from None
        raise
    if cursor.warning_count:
        for level, _, message in _run(target, "show warnings"):
            if level != "Note":
                raise Warned(" ".join(message.split()))


def identify(target: Any) -> tuple[str, bool]:
    [(member, read_only)] = _run(target, "select @@hostname, @@read_only")
    return member, str(read_only) in ("0", "OFF")


def read_all(target: Any) -> list[int]:
    _run(target, f"set session group_concat_max_len = {1 << 30}")
    [(count, joined)] = _select(target, "count(*), cast(group_concat(id) as char)") or [(0, None)]
    numbers: list[int] = json.loads(f"[{(joined or '').rstrip(',')}]")
    if len(numbers) != count:  # the server cuts a long value short without an error
        raise DatabaseError(f"the server sent {len(numbers)} of {count} ids: raise its max_allowed_packet")
    return numbers


def read_payloads(target: Any) -> dict[int, str]:
    return dict(_select(target, "id, payload") or ())


def version(target: Any) -> str:
    return str(_run(target, "select version()").fetchone()[0])


def query(target: Any, statement: str) -> Any:
    if target.database:
        _run(target, f"use {_schema(target)}")
    return _run(target, statement).fetchall()
