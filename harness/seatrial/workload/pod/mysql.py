"""The client for MySQL's protocol, which TiDB speaks too."""

import contextlib
import json
import re
import secrets
import ssl
from collections.abc import Iterator
from typing import Any

import pymysql

_READ_ONLY = (1290, 1792, 1836)
_NO_SUCH_TABLE = (1049, 1146)
_NOT_UNIQUE, _DEADLOCK, _SERVER_HAS_NO_TLS = 1062, 1213, 2026
_IGNORES_READ_ONLY = re.compile(r"GRANT .*\b(ALL PRIVILEGES|SUPER|READ_ONLY ADMIN|CONNECTION_ADMIN)\b.* ON \*\.\*")
_DESCRIPTIONS = {
    "columns": "'column ', table_name, '.', column_name, ' ', data_type, if(is_nullable = 'NO', ' not null', ''), "
    "if(extra like '%auto_increment%', ' generated', '')",
    "statistics": "if(non_unique, '', 'unique '), 'index on ', table_name, '.', column_name",
    "table_constraints": "lower(constraint_type), ' constraint on ', table_name",
}


class Rejected(Exception):
    """The write certainly did not happen."""


class Warned(Exception):
    """The write was committed, with a warning."""


class KeyReused(Exception):
    """The database generated a key that one of its rows has already."""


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


def _table(target: Any, prefix: str = "") -> str:
    return f"{_schema(target)}.{prefix}{target.table}"


def _select(target: Any, columns: str, clause: str = "", prefix: str = "") -> Any:
    """None if there is no table."""
    try:
        return _run(target, f"select {columns} from {_table(target, prefix)} {clause}").fetchall()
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
    _commit(target, f"insert into {_table(target)} values ({number:d}, {target.connection.escape(target.payload)})")


def write_edit(target: Any, row: int, edit: str) -> None:
    table, payload = _table(target, "edits_"), f"x'{target.payload.encode().hex()}'"
    statements = {
        "insert": f"insert into {table} (id, payload) values ({row:d}, {payload})",
        "update": f"update {table} set payload = {payload} where id = {row:d}",
        "delete": f"delete from {table} where id = {row:d}",
    }
    try:
        _commit(target, statements[edit])
    except DatabaseError as error:
        if error.code == _NOT_UNIQUE and "PRIMARY" in str(error):
            raise KeyReused(str(error)) from None
        raise


def _commit(target: Any, statement: str) -> None:
    try:
        cursor = _run(target, statement)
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


def read_edits(target: Any) -> Any:
    return _select(target, "id, payload", prefix="edits_") or []


def create_schema(target: Any) -> list[str]:
    table, caveats = target.table, []
    _ensure_table(target)
    columns = "serial bigint auto_increment primary key, id bigint not null unique, payload varchar(200) not null"
    _run(target, f"create table if not exists {_table(target, 'edits_')} ({columns}, index (payload), check (id > 0))")
    try:
        _run(target, "select 1 from mysql.user limit 0")  # a role that cannot be read back would prove nothing
        _run(target, f"create role if not exists role_{table}")
    except DatabaseError as error:
        caveats.append(f"a second role: {error}")
    try:
        _run(target, f"create database if not exists database_{table}")
        _run(target, f"create table if not exists database_{table}.{table} (id bigint primary key)")
        _run(target, f"replace into database_{table}.{table} values (1)")
    except DatabaseError as error:
        caveats.append(f"a second database: {error}")
    if any(_IGNORES_READ_ONLY.match(grant) for (grant,) in _run(target, "show grants")):
        caveats.append(
            f"a fence by read_only: the account {target.user} may write in spite of it, so it can reach a deposed "
            "primary that an application could not. Give the profile's connection() an application's account"
        )
    return caveats


def read_schema(target: Any) -> list[str]:
    table, lines = target.table, []
    own = f"table_schema = x'{(target.database or 'seatrial').encode().hex()}'"
    for view, words in _DESCRIPTIONS.items():
        where = f"{own} and table_name in ('{table}', 'edits_{table}')"
        lines += _run(target, f"select cast(concat({words}) as char) from information_schema.{view} where {where}")
    lines += _select(target, f"concat('table ballast_{table} with ', count(*), ' rows')", prefix="ballast_") or ()
    for statement in (
        f"select 'role role_{table}' from mysql.user where user = 'role_{table}'",
        f"select 'database database_{table}: its row' from database_{table}.{table}",
    ):
        with contextlib.suppress(DatabaseError):  # they are gone, or the login could not make them
            lines += _run(target, statement)
    return [line for (line,) in lines]


def write_ballast(target: Any, megabyte: int) -> None:
    _ensure_table(target)
    table, first = _table(target, "ballast_"), megabyte * 1024
    if not megabyte:
        _run(target, f"create table if not exists {table} (id bigint primary key, filler text)")
    rows = ", ".join(f"({number}, '{secrets.token_hex(512)}')" for number in range(first, first + 1024))
    _run(target, f"replace into {table} values {rows}")


def version(target: Any) -> str:
    return str(_run(target, "select version()").fetchone()[0])


def query(target: Any, statement: str) -> Any:
    if target.database:
        _run(target, f"use {_schema(target)}")
    return _run(target, statement).fetchall()
