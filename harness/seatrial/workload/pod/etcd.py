"""The client for etcd 3.4 or later, through its JSON gateway. Each number is a key under /TABLE/."""

import base64
import http.client
import json
from collections.abc import Sequence
from typing import Any

# gRPC's invalid argument, permission denied and unauthenticated. A full database may store the write that it refuses.
_REFUSALS = (3, 7, 16)
_PAGE = 10_000  # the gateway of 3.4 passes no answer over 4 MiB


class Rejected(Exception):
    """The write certainly did not happen."""


class DatabaseError(Exception):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(" ".join(message.split()))
        self.code = code


class _Connection(http.client.HTTPConnection):
    auto_open = 0  # reopened in silence, it could lead to another member
    token = ""
    last_read: tuple[str, Sequence[int], int] = ("", (), 0)


def _open(target: Any) -> None:
    if target.connection is None:
        target.connection = _Connection(target.host, target.port, timeout=target.timeout * 0.8)
        target.connection.connect()
        if target.password:
            login = {"name": target.user, "password": target.password}
            target.connection.token = _call(target, "/v3/auth/authenticate", login)["token"]


def _call(target: Any, path: str, fields: dict[str, Any] | None = None) -> Any:
    _open(target)
    headers = {"Authorization": target.connection.token} if target.connection.token else {}
    if target.connection.sock is None:
        raise ConnectionError("the server closed the connection")
    target.connection.request("POST" if fields else "GET", path, fields and json.dumps(fields).encode(), headers)
    response = target.connection.getresponse()
    body = response.read()
    if response.status == 200:
        return json.loads(body)
    if response.getheader("Content-Type") != "application/json":
        raise DatabaseError(f"HTTP {response.status}: {body.decode(errors='replace')}")
    error = json.loads(body)
    raise DatabaseError(error["message"], error["code"])


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def write(target: Any, number: int) -> None:
    try:
        _open(target)
    except Exception as error:
        raise Rejected(str(error)) from None
    try:
        _call(target, "/v3/kv/put", {"key": _encoded(f"/{target.table}/{number}"), "value": _encoded(target.payload)})
    except DatabaseError as error:
        if error.code in _REFUSALS:
            raise Rejected(str(error)) from None
        raise


def identify(target: Any) -> tuple[str, bool]:
    """Every member takes writes and serves current reads, by way of the leader."""
    answer = _call(target, "/v3/kv/range", {"key": _encoded(f"/{target.table}/"), "serializable": True})
    return f"{int(answer['header']['member_id']):x}", True


def _range(target: Any, **options: object) -> tuple[dict[int, str], int, int]:
    """The entries that match, the count of all entries, and the one revision at which both were read."""
    keys = {"key": _encoded(f"/{target.table}/"), "range_end": _encoded(f"/{target.table}0")}  # "0" follows "/"
    request = keys | options | {"limit": _PAGE}
    page = _call(target, "/v3/kv/range", request)
    found, count, revision = page.get("kvs", []), int(page.get("count", 0)), int(page["header"]["revision"])
    while page.get("more"):
        following = base64.b64encode(base64.b64decode(found[-1]["key"]) + b"\0").decode()
        page = _call(target, "/v3/kv/range", request | {"key": following, "revision": revision})
        found += page["kvs"]
    entries = {int(base64.b64decode(entry["key"]).rpartition(b"/")[2]): entry.get("value", "") for entry in found}
    return entries, count, revision


def read_all(target: Any) -> list[int]:
    # The gateway takes seconds to print 200,000 keys. So ask for the new ones: the count shows if an old one is gone.
    _open(target)
    table, known, revision = target.connection.last_read
    if table == target.table:
        new, count, now = _range(target, keys_only=True, min_create_revision=revision + 1)
        if now >= revision and count == len(known) + len(new):
            target.connection.last_read = table, [*known, *new], now
            return [*known, *new]
    entries, _, now = _range(target, keys_only=True)
    target.connection.last_read = target.table, list(entries), now
    return list(entries)


def read_payloads(target: Any) -> dict[int, str]:
    entries, _, _ = _range(target)
    return {number: base64.b64decode(value).decode(errors="replace") for number, value in entries.items()}


def version(target: Any) -> str:
    return str(_call(target, "/version")["etcdserver"])
