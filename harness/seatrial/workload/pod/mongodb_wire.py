"""Connects to MongoDB 5.0 or later, and runs commands.

Of PyMongo only `bson` is used. The rest takes no SSLContext, and would all but fill the ConfigMap.
"""

import contextlib
import hashlib
import queue
import socket
import ssl
import struct
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import bson
from scramp import ScramClient, ScramException

Document = dict[str, Any]
UNAUTHORIZED, _AUTHENTICATION_FAILED = 13, 18
_OP_MSG, _LONGEST_MESSAGE = 2013, 48_000_000
_HEADER = struct.Struct("<iiiiIB")
"""Length, request, the request answered, operation, flags, and the kind of the only section."""


class DatabaseError(Exception):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(" ".join(message.split()))
        self.code = code


class Connection:
    """To one server. `hello` is what it said of itself at first."""

    def __init__(self, target: Any, address: tuple[str, int], tls: ssl.SSLContext | None) -> None:
        self._user = target.user
        self._socket = socket.create_connection(address, target.timeout * 0.8)
        try:
            if tls:
                self._socket = tls.wrap_socket(self._socket, server_hostname=target.host)
            self.hello = self.run("admin", {"hello": 1, "helloOk": True})  # or its errors say "master"
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def run(self, database: str, command: Document) -> Document:
        """Raises DatabaseError also for a write that failed, or that too few members have confirmed."""
        body = bson.encode(command | {"$db": database})
        self._socket.sendall(_HEADER.pack(_HEADER.size + len(body), 0, 0, _OP_MSG, 0, 0) + body)
        length, _, _, operation, _, _ = _HEADER.unpack(self._receive(_HEADER.size))
        if operation != _OP_MSG or not _HEADER.size < length <= _LONGEST_MESSAGE:
            raise DatabaseError("the answer is not MongoDB's. Check the Connection's port")
        reply: Document = bson.decode(self._receive(length - _HEADER.size))
        if doubt := reply.get("writeConcernError"):  # without its code, which would pass for a refusal of the write
            raise DatabaseError(f"too few members have confirmed the write: {doubt['errmsg']}")
        for error in reply.get("writeErrors", ()) if reply["ok"] else [reply]:
            is_anonymous = error.get("code") == UNAUTHORIZED and not self._user
            prefix = "authentication failed, as the Connection has no user: " * is_anonymous
            raise DatabaseError(prefix + error["errmsg"], error.get("code", 0))
        return reply

    def _receive(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (more := self._socket.recv(count - len(data))):
                raise ConnectionResetError("the server closed the connection")
            data += more
        return bytes(data)


def connect(target: Any) -> Connection:
    """Through the Service it is to the primary. Otherwise it is to that very member."""
    connection = _find_primary(target) if target.is_service else _open(target, (target.host, target.port))
    try:
        if target.user and not connection.hello.get("arbiterOnly"):  # an arbiter knows no users
            _log_in(connection, target)
    except BaseException:
        connection.close()
        raise
    return connection


def _open(target: Any, address: tuple[str, int]) -> Connection:
    """Unless it must verify, it tries plain text first: with TLS, a server by default wants a client certificate."""
    tls = target.tls
    if not tls:
        with contextlib.suppress(ConnectionResetError):  # as a server that insists on TLS answers
            return Connection(target, address, None)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    try:
        return Connection(target, address, tls)
    except ssl.SSLCertVerificationError:
        raise
    except (ConnectionResetError, ssl.SSLError):
        tried = "with TLS" if target.tls else "with TLS and without"
        raise DatabaseError(f"it hangs up {tried}. If it is up, does it want a client certificate?") from None


def _find_primary(target: Any) -> Connection:
    """Asks all of the Service's addresses, and any member that one calls the primary.

    They are asked at once, since a headless Service goes on naming a member that has fallen silent.
    """
    answers: queue.SimpleQueue[tuple[tuple[str, int], Connection | Document | Exception]] = queue.SimpleQueue()
    seen: dict[tuple[str, int], str] = {}
    first_place, until = threading.Lock(), time.monotonic() + target.timeout * 0.8

    def greet(address: tuple[str, int]) -> None:
        try:
            connection = _open(target, address)
        except Exception as error:
            answers.put((address, error))
            return
        if connection.hello["isWritablePrimary"] and first_place.acquire(blocking=False):
            answers.put((address, connection))
        else:
            connection.close()
            answers.put((address, connection.hello))

    def ask(host: Any, port: Any) -> None:
        if (host, port) not in seen:
            seen[host, port] = ""
            threading.Thread(target=greet, args=[(host, port)], daemon=True).start()

    for *_, (host, port, *_) in socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM):
        ask(host, port)
    with contextlib.suppress(queue.Empty):
        while not all(seen.values()):
            address, answer = answers.get(timeout=max(until - time.monotonic(), 0))
            if isinstance(answer, Connection):
                return answer
            seen[address] = str(answer) if isinstance(answer, Exception) else _role_of(answer)
            if isinstance(answer, dict) and "primary" in answer:
                named = urlsplit(f"//{answer['primary']}")
                ask(named.hostname, named.port)
    first_place.acquire(blocking=False)  # a late answer closes its connection
    # The members that were named come first, as the ledger cuts a long error short.
    said = "; ".join(f"{host}: {text or 'timed out'}" for (host, _), text in reversed(seen.items()))
    raise DatabaseError(f"the Service leads to no primary ({said})")


def _role_of(hello: Document) -> str:
    if "setName" not in hello:
        return "in no replica set"
    return "a secondary" if hello["secondary"] else "an arbiter" if hello.get("arbiterOnly") else "not ready"


def _log_in(connection: Connection, target: Any) -> None:
    """As the user of that name in the Connection's database, or else in `admin`."""
    user, password = target.user, target.password
    for source in filter(None, (target.database, "admin")):
        question = {"hello": 1, "saslSupportedMechs": f"{source}.{user}"}
        if mechanisms := connection.run("admin", question).get("saslSupportedMechs", ()):
            break
    mechanism = "SCRAM-SHA-256"
    if "SCRAM-SHA-1" in mechanisms and mechanism not in mechanisms:
        mechanism = "SCRAM-SHA-1"
        password = hashlib.md5(f"{user}:mongo:{password}".encode(), usedforsecurity=False).hexdigest()
    try:
        scram = ScramClient([mechanism], user, password)
        start = {"saslStart": 1, "mechanism": mechanism, "options": {"skipEmptyExchange": True}}
        reply = connection.run(source, start | {"payload": scram.get_client_first().encode()})
        scram.set_server_first(reply["payload"].decode())
        proof = {"saslContinue": 1, "conversationId": reply["conversationId"]}
        reply = connection.run(source, proof | {"payload": scram.get_client_final().encode()})
        scram.set_server_final(reply["payload"].decode())
    except (DatabaseError, ScramException) as error:
        if isinstance(error, DatabaseError) and error.code != _AUTHENTICATION_FAILED:
            raise
        raise DatabaseError(f"password authentication failed for user {user} of the database {source}") from None
