"""Long-lived connections to the API server: watches, logs and exec."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import urllib3
from kubernetes import client, stream

from seatrial.kube.client import Kube, api_error, unreachable
from seatrial.kube.credentials import authorization
from seatrial.model.errors import ApiError

_CONNECT_TIMEOUT = 5
_LONGEST_LINE = 8 << 20
_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_CLOSE = 8
"""A websocket's opcode."""

Result = TypeVar("Result")


class Silence(ApiError):
    """Nothing arrived for too long: the connection may be dead without either end knowing."""


class Stream:
    """Reads lines from one request at a time. Another thread can interrupt the request, or close the stream."""

    def __init__(self, kube: Kube) -> None:
        self._configuration = kube.configuration
        self._response: Any = None
        self._closed = False

    @contextlib.contextmanager
    def open(self, path: str, params: Mapping[str, str], silence: float) -> Iterator[Iterator[list[bytes]]]:
        """Yields the lines in batches, as they arrive."""
        pool = client.rest.RESTClientObject(self._configuration).pool_manager
        response = None
        try:
            response = self._response = pool.request(
                "GET",
                f"{self._configuration.host.rstrip('/')}{path}?{urlencode(params)}",
                headers=authorization(self._configuration),
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=silence),
                preload_content=False,
            )
            if response.status != 200:
                raise api_error(response.status, response.read(), response.headers)
            if self._closed:
                self.cut()
            yield _batches(response)
        except urllib3.exceptions.ReadTimeoutError as error:
            raise (Silence(f"Nothing arrived for {silence:.0f} s") if response else unreachable(error)) from None
        except (urllib3.exceptions.HTTPError, ConnectionError) as error:
            raise unreachable(error) from None
        finally:
            self._response = None
            if response:
                response.close()
            pool.clear()

    def cut(self) -> None:
        with contextlib.suppress(OSError, ValueError, RuntimeError, AttributeError):  # it ended by itself just now
            self._response.shutdown()

    def close(self) -> None:
        self._closed = True
        self.cut()


def _batches(response: Any) -> Iterator[list[bytes]]:
    rest = b""
    for chunk in response.stream(1 << 18):
        *lines, rest = (rest + chunk).split(b"\n")
        if len(rest) > _LONGEST_LINE:
            lines, rest = [*lines, rest], b""
        if lines:
            yield lines
    if rest:
        yield [rest]


class ExecResult(NamedTuple):
    """What `cluster.exec` returns: the exit code, and the texts of standard output and standard error."""

    code: int
    output: str
    errors: str


def execute(
    kube: Kube, namespace: str, pod: str, command: Sequence[str], *, container: str = "", timeout: float = 30
) -> ExecResult:
    """Run a command in a pod. Raises ApiError if it could not be run to its end."""
    end = time.monotonic() + timeout
    return _in_time(pod, timeout, lambda: _to_its_end(_start(kube, namespace, pod, command, container=container), end))


class Dialogue:
    """A command that stays in a pod, and answers each line with a line. That saves the start of a process each time."""

    def __init__(self, kube: Kube, namespace: str, pod: str, command: Sequence[str], timeout: float) -> None:
        self._pod = pod
        self._socket = _in_time(pod, timeout, lambda: _start(kube, namespace, pod, command, stdin=True)).sock

    def say(self, line: str, timeout: float) -> str:
        """Raises ApiError if no answer comes, and is then closed."""
        try:
            return _in_time(self._pod, timeout, lambda: self._exchange(line, timeout))
        except ApiError:
            self.close()
            raise

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.abort()
        self._socket.shutdown()

    def _exchange(self, line: str, timeout: float) -> str:
        self._socket.settimeout(timeout)
        self._socket.send_binary(_STDIN + line.encode() + b"\n")
        answer, errors = bytearray(), b""
        while not answer.endswith(b"\n"):
            opcode, data = self._socket.recv_data()
            channel, content = data[:1], data[1:]
            if opcode == _CLOSE or (channel == _STATUS and content):
                raise ConnectionError((errors.strip().splitlines() or [content])[-1].decode(errors="replace"))
            answer += content if channel == _STDOUT else b""
            errors = (errors + content)[-2000:] if channel == _STDERR else errors
        return answer.decode()


def _in_time(pod: str, timeout: float, work: Callable[[], Result]) -> Result:
    result: Future[Result] = Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as error:  # the client raises whatever its websocket did
            reason = str(getattr(error, "reason", None) or error).split(" -+-+- ")
            result.set_exception(ApiError(f"Cannot run a command in Pod/{pod}: {reason[-1][:300]}"))

    # The client has no timeout for its handshake, which a frozen node never answers.
    threading.Thread(target=attempt, name=f"seatrial exec {pod}", daemon=True).start()
    try:
        return result.result(timeout + 1)
    except TimeoutError:
        raise ApiError(f"Cannot run a command in Pod/{pod}: no answer in {timeout:.0f} s") from None


def _start(kube: Kube, namespace: str, pod: str, command: Sequence[str], **options: object) -> Any:
    # stream() swaps a method of the client that it is given, so no two calls can share one.
    with client.ApiClient(kube.configuration) as api:
        session = stream.stream(
            client.CoreV1Api(api).connect_get_namespaced_pod_exec,
            pod,
            namespace,
            command=list(command),
            stdout=True,
            stderr=True,
            _preload_content=False,
            **{name: value for name, value in options.items() if value},
        )
    session.sock.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return session


def _to_its_end(session: Any, end: float) -> ExecResult:
    try:
        session.sock.settimeout(max(end - time.monotonic(), 0.1))
        while session.is_open():
            if time.monotonic() > end:
                raise TimeoutError("it did not finish in time")
            session.update(timeout=1)
        output, errors, status = (session.read_channel(channel) for channel in (1, 2, 3))
    finally:
        session.close()
        session.sock.shutdown()
    return ExecResult(_exit_code(status), output, errors)


def _exit_code(status: str) -> int:
    if not status:
        raise ConnectionError("the connection ended before the command did")
    content = json.loads(status)
    if content.get("status") == "Success":
        return 0
    for cause in content.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise ConnectionError(content.get("message", status))
