"""The client for PostgreSQL's protocol."""

from typing import Any

import pg8000.native

_READ_ONLY, _NO_SUCH_TABLE = "25006", "42P01"


class Rejected(Exception):
    """The write certainly did not happen."""


def _connect(target: Any) -> Any:
    return pg8000.native.Connection(
        target.user,
        host=target.host,
        port=target.port,
        database=target.database or None,
        password=target.password,
        timeout=target.timeout * 0.8,
    )


def _code(error: Exception) -> str:
    return str(error.args[0].get("C", "")) if error.args and isinstance(error.args[0], dict) else ""


def _message(error: Exception) -> str:
    return str(error.args[0].get("M")) if _code(error) else str(error.__cause__ or error)


def write(target: Any, number: int) -> None:
    if not target.connection:
        try:
            target.connection = _connect(target)
            target.connection.run(f"create table if not exists {target.table} (id bigint primary key)")
        except Exception as error:
            raise Rejected(_message(error)) from None
    try:
        target.connection.run(f"insert into {target.table} values ({number:d})")
    except pg8000.native.DatabaseError as error:
        # Any other error may have come after the commit, such as a shutdown while it waited for a standby.
        raise (Rejected if _code(error) in (_READ_ONLY, _NO_SUCH_TABLE) else OSError)(_message(error)) from None
    # A commit whose wait for the standby is cancelled returns success, with a warning that it is not replicated.
    if any(notice.get(b"V") == b"WARNING" for notice in target.connection.notices):
        raise OSError("committed with a warning")


def read_all(target: Any) -> list[int]:
    connection = _connect(target)
    if connection.run("select pg_is_in_recovery()")[0][0]:
        raise OSError("the Service leads to a standby, not to the primary")
    try:
        return [row[0] for row in connection.run(f"select id from {target.table}")]
    except pg8000.native.DatabaseError as error:
        if _code(error) == _NO_SUCH_TABLE:
            return []
        raise


def version(target: Any) -> str:
    return str(_connect(target).run("show server_version")[0][0])
