"""The client for MongoDB. The table is a collection, and a row's number is its `_id`."""

import contextlib
import secrets
from collections.abc import Iterator
from typing import Any

from bson import json_util
from bson.errors import BSONError

from seatrial.workload.pod.mongodb_wire import UNAUTHORIZED, DatabaseError, Document, connect

_NOT_PRIMARY, _INVALID_DOCUMENT, _WRITES_BLOCKED = 10107, 121, 371
# Any other error may have come after the write, such as a step-down that interrupts it.
_REFUSALS = (_NOT_PRIMARY, _INVALID_DOCUMENT, _WRITES_BLOCKED, UNAUTHORIZED)
_COLLECTION_EXISTS, _ROLE_EXISTS = 48, 51002
_IDS_PER_DOCUMENT = 10_000
_BOOKKEEPING = ("ok", "$clusterTime", "operationTime", "opTime", "electionId")


class Rejected(Exception):
    """The write certainly did not happen."""


def _connection(target: Any) -> Any:
    if target.connection is None:
        target.connection = connect(target)
    return target.connection


def _run(target: Any, command: Document, database: str = "") -> Document:
    # Without it a secondary answers no read. With it a router could send a read to one.
    on_any_member = {} if target.is_service else {"$readPreference": {"mode": "primaryPreferred"}}
    reply: Document = _connection(target).run(database or target.database or "seatrial", command | on_any_member)
    return reply


def _commit(target: Any, command: Document, database: str = "") -> None:
    concern = {"w": "majority", "wtimeout": int(target.timeout * 700)}  # just before the socket gives up
    _run(target, command | {"writeConcern": concern}, database)


def _documents(target: Any, reply: Document) -> Iterator[Document]:
    cursor = reply["cursor"]
    yield from cursor["firstBatch"]
    database, _, collection = cursor["ns"].partition(".")
    while cursor["id"]:
        cursor = target.connection.run(database, {"getMore": cursor["id"], "collection": collection})["cursor"]
        yield from cursor["nextBatch"]


def _aggregate(target: Any, collection: str, *pipeline: Document, database: str = "") -> Iterator[Document]:
    if _connection(target).hello.get("arbiterOnly"):
        raise DatabaseError("an arbiter holds no data")
    # Just after an election, a majority read can miss writes that the former primary acknowledged.
    command = {"aggregate": collection, "pipeline": pipeline, "cursor": {}, "readConcern": {"level": "local"}}
    return _documents(target, _run(target, command, database))


def _count(target: Any, collection: str, database: str = "") -> int:
    """The command `count` gives an estimate, which a crash makes wrong."""
    return sum(found["rows"] for found in _aggregate(target, collection, {"$count": "rows"}, database=database))


def _put(collection: str, *documents: Document) -> Document:
    """A command that can be repeated."""
    return {"update": collection, "updates": [{"q": {"_id": d["_id"]}, "u": d, "upsert": True} for d in documents]}


@contextlib.contextmanager
def _ignoring(code: int) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if error.code != code:
            raise


def _write(target: Any, command: Document) -> None:
    try:
        _connection(target)
    except Exception as error:
        raise Rejected(str(error)) from None
    try:
        _commit(target, command)
    except DatabaseError as error:
        if error.code in _REFUSALS:
            raise Rejected(str(error)) from None
        raise


def write(target: Any, number: int) -> None:
    _write(target, {"insert": target.table, "documents": [{"_id": number, "payload": target.payload}]})


def write_edit(target: Any, row: int, edit: str) -> None:
    which, payload = {"id": row}, {"payload": target.payload}
    details = {
        "insert": {"documents": [which | payload]},
        "update": {"updates": [{"q": which, "u": {"$set": payload}}]},
        "delete": {"deletes": [{"q": which, "limit": 1}]},
    }
    _write(target, {edit: f"edits_{target.table}", **details[edit]})


def identify(target: Any) -> tuple[str, bool]:
    hello = _run(target, {"hello": 1})
    if hello.get("msg") == "isdbgrid":  # a router does not say which member is behind it
        return "", True
    return hello.get("me") or str(hello["topologyVersion"]["processId"]), hello["isWritablePrimary"]


def read_all(target: Any) -> list[int]:
    # A document for each id takes six times as long to decode.
    batches = {"$group": {"_id": {"$floor": {"$divide": ["$_id", _IDS_PER_DOCUMENT]}}, "ids": {"$push": "$_id"}}}
    return [number for batch in _aggregate(target, target.table, batches) for number in batch["ids"]]


def read_payloads(target: Any) -> dict[int, str]:
    return {row["_id"]: row.get("payload", "") for row in _aggregate(target, target.table)}


def read_edits(target: Any) -> list[list[Any]]:
    return [[row["id"], row.get("payload", "")] for row in _aggregate(target, f"edits_{target.table}")]


def create_schema(target: Any) -> list[str]:
    table, caveats = target.table, []
    with _ignoring(_COLLECTION_EXISTS):
        _commit(target, {"create": f"edits_{table}", "validator": {"id": {"$gt": 0}}})
    indexes = [{"name": "id", "key": {"id": 1}, "unique": True}, {"name": "payload", "key": {"payload": 1}}]
    _commit(target, {"createIndexes": f"edits_{table}", "indexes": indexes})
    for what, command, database in (
        ("a second role", {"createRole": f"role_{table}", "privileges": [], "roles": []}, ""),
        ("a second database", _put(table, {"_id": 1}), f"database_{table}"),
    ):
        try:
            with _ignoring(_ROLE_EXISTS):
                _commit(target, command, database)
        except DatabaseError as error:
            caveats.append(f"{what}: {str(error).partition(' { ')[0]}")  # without the command, which it quotes
    return caveats


def read_schema(target: Any) -> list[str]:
    table, lines = target.table, []
    own = {"name": {"$in": [f"edits_{table}", f"ballast_{table}"]}}
    for collection in list(_documents(target, _run(target, {"listCollections": 1, "filter": own}))):
        name = collection["name"]
        lines.append(f"collection {name}" + f" with {_count(target, name)} rows" * name.startswith("ballast_"))
        if collection["options"].get("validator"):
            lines.append(f"validator on {name}")
        for index in _documents(target, _run(target, {"listIndexes": name})):
            lines.append(f"{'unique ' * bool(index.get('unique'))}index on {name}.{'+'.join(index['key'])}")
    with _ignoring(UNAUTHORIZED):
        lines += [f"role {role['role']}" for role in _run(target, {"rolesInfo": f"role_{table}"})["roles"]]
    with _ignoring(UNAUTHORIZED):
        lines += [f"database database_{table}: its row"] * _count(target, table, f"database_{table}")
    return lines


def write_ballast(target: Any, megabyte: int) -> None:
    rows = ({"_id": megabyte * 1024 + row, "filler": secrets.token_bytes(1024)} for row in range(1024))
    _commit(target, _put(f"ballast_{target.table}", *rows))


def version(target: Any) -> str:
    return str(_run(target, {"buildInfo": 1})["version"])


def query(target: Any, statement: str) -> Any:
    """One row for each document of a cursor, or else one for the reply."""
    advice = 'A query for MongoDB is one command as JSON, such as {"find": "users"}'
    try:
        command = json_util.loads(statement)
    except (ValueError, TypeError, BSONError) as error:
        raise DatabaseError(f"{advice}. This cannot be read: {error}") from None
    if not isinstance(command, dict) or not command.keys() - {"$db"}:
        raise DatabaseError(advice)
    reply = _run(target, command, command.pop("$db", ""))
    if "cursor" in reply:
        return [[document] for document in _documents(target, reply)]
    return [[{key: value for key, value in reply.items() if key not in _BOOKKEEPING}]]
