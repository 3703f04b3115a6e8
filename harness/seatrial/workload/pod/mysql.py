"""The client for MySQL's protocol, which TiDB speaks too."""

import ssl
from typing import Any

import pymysql

_READ_ONLY = (1290, 1792, 1836)
_NO_SUCH_TABLE = (1049, 1146)
_SERVER_HAS_NO_TLS = 2026


class Rejected(Exception):
    """The write certainly did not happen."""


def _connect(target: Any) -> Any:
    # MySQL 8's default login needs TLS or an RSA library, and its default certificate is self-signed.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    timeout = target.timeout * 0.8
    options = {"host": target.host, "port": target.port, "user": target.user, "password": target.password}
    options |= {"connect_timeout": timeout, "read_timeout": timeout, "write_timeout": timeout, "autocommit": True}
    try:
        return pymysql.connect(ssl=tls, **options)
    except pymysql.OperationalError as error:
        if error.args[0] != _SERVER_HAS_NO_TLS:
            raise
        return pymysql.connect(ssl_disabled=True, **options)


def _run(connection: Any, statement: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall())


def _schema(target: Any) -> str:
    return "`" + (target.database or "seatrial").replace("`", "``") + "`"


def write(target: Any, number: int) -> None:
    table = f"{_schema(target)}.{target.table}"
    if not target.connection:
        try:
            target.connection = _connect(target)
            if not target.database:
                _run(target.connection, f"create database if not exists {_schema(target)}")
            _run(target.connection, f"create table if not exists {table} (id bigint primary key)")
        except Exception as error:
            raise Rejected(str(error)) from None
    try:
        _run(target.connection, f"insert into {table} values ({number:d})")
    except pymysql.MySQLError as error:
        if error.args and error.args[0] in _READ_ONLY + _NO_SUCH_TABLE:
            raise Rejected(str(error)) from None
        raise


def read_all(target: Any) -> list[int]:
    connection = _connect(target)
    if str(_run(connection, "select @@read_only")[0][0]) in ("1", "ON"):
        raise OSError("the Service leads to a read-only member, not to the primary")
    try:
        return [row[0] for row in _run(connection, f"select id from {_schema(target)}.{target.table}")]
    except pymysql.MySQLError as error:
        if error.args and error.args[0] in _NO_SUCH_TABLE:
            return []
        raise


def version(target: Any) -> str:
    return str(_run(_connect(target), "select version()")[0][0])
