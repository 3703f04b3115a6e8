"""The client for Redis 6.2 or later and for Valkey. The table is one hash, from number to payload."""

import itertools
import shlex
import socket
from typing import Any

# A proxy's own errors may come after it has passed the write on, so only the server's refusals count.
_REFUSALS = ("READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS", "MISCONF", "OOM", "NOAUTH", "NOPERM", "MOVED")


class Rejected(Exception):
    """The write certainly did not happen."""


class DatabaseError(Exception):
    pass


class _Connection:
    def __init__(self, target: Any) -> None:
        self._socket = socket.create_connection((target.host, target.port), target.timeout * 0.8)
        self._replies = self._socket.makefile("rb")

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def send(self, *commands: tuple[object, ...]) -> None:
        lines = []
        for command in commands:
            lines.append(b"*%d\r\n" % len(command))
            lines += [b"$%d\r\n%s\r\n" % (len(word), word) for word in (str(part).encode() for part in command)]
        self._socket.sendall(b"".join(lines))

    def _header(self) -> tuple[bytes, str]:
        line = self._replies.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the server closed the connection")
        kind, text = line[:1], line[1:-2].decode(errors="replace")
        if kind not in b"+:$*":
            raise DatabaseError(text)
        return kind, text

    def reply(self) -> Any:
        kind, text = self._header()
        if kind == b"*":
            return [self.reply() for _ in range(int(text))]
        if kind == b"$":
            if text == "-1":
                return None
            data = self._replies.read(int(text) + 2)
            if len(data) != int(text) + 2:
                raise ConnectionError("the server closed the connection")
            return data[:-2].decode(errors="replace")
        return text

    def length(self) -> int:
        """Begin an array, whose items are then read one by one."""
        return int(self._header()[1])

    def numbers(self) -> list[int]:
        """An array of numbers, several times faster than `reply`: every second line is one."""
        count = self.length()
        lines = list(itertools.islice(self._replies, 1, 2 * count, 2)) if count else []
        if len(lines) != count or (lines and not lines[-1].endswith(b"\r\n")):
            raise ConnectionError("the server closed the connection")
        return list(map(int, lines))


def _ask(target: Any, *commands: tuple[object, ...]) -> list[Any]:
    if target.connection is None:
        target.connection = _Connection(target)
        if target.password:
            _ask(target, ("AUTH", target.user or "default", target.password))
        if target.database:
            _ask(target, ("SELECT", target.database))
    target.connection.send(*commands)
    return [target.connection.reply() for _ in commands]


def write(target: Any, number: int) -> None:
    try:
        if target.connection is None:
            _ask(target, ("PING",))  # a proxy with no server behind it accepts the connection
    except Exception as error:
        raise Rejected(str(error)) from None
    try:
        _ask(target, ("HSET", target.table, number, target.payload))
    except DatabaseError as error:
        if str(error).startswith(_REFUSALS):
            raise Rejected(str(error)) from None
        raise


def identify(target: Any) -> tuple[str, bool]:
    # HLEN fails while the server loads its data, when ROLE already says master.
    client, role, _ = _ask(target, ("CLIENT", "INFO"), ("ROLE",), ("HLEN", target.table))
    return client.partition(" laddr=")[2].split()[0], role[0] == "master"


def _begin_read(target: Any, command: str) -> Any:
    """The connection, with the command's reply still to be read."""
    # Until its first sync a replica answers from an empty database. One transaction leaves no moment between the two.
    _ask(target, ("MULTI",), ("ROLE",), (command, target.table))
    target.connection.send(("EXEC",))
    target.connection.length()
    role = target.connection.reply()
    if role[0] != "master" and role[3] != "connected":
        raise DatabaseError(f"the replica is not in sync with its primary (link state: {role[3]})")
    return target.connection


def read_all(target: Any) -> list[int]:
    numbers: list[int] = _begin_read(target, "HKEYS").numbers()
    return numbers


def read_payloads(target: Any) -> dict[int, str]:
    fields = _begin_read(target, "HGETALL").reply()
    return dict(zip(map(int, fields[::2]), fields[1::2], strict=True))


def version(target: Any) -> str:
    [text] = _ask(target, ("INFO", "server"))
    fields = dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
    return str(fields.get("valkey_version") or fields["redis_version"])  # Valkey's redis_version never changes


def query(target: Any, statement: str) -> Any:
    """One row for a plain reply, and one for each item of an array."""
    [reply] = _ask(target, tuple(shlex.split(statement)))
    items = reply if isinstance(reply, list) else [reply]
    return [item if isinstance(item, list) else [item] for item in items]
