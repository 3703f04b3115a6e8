"""Turns what users attach to bug reports into a snapshot: cluster-info dumps, `kubectl get` output and logs."""

import contextlib
import gzip
import io
import os
import re
import tarfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from seatrial.host.documents import MAX_NESTING, decode, parse_documents
from seatrial.model.errors import UsageError
from seatrial.model.events import Event
from seatrial.model.objects import Obj, Ref, dig, namespace_of, parse_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot

MAX_BYTES = 512 << 20
MAX_FILES = 100_000
_LOG_TAIL = 2000
_STRUCTURED = (".json", ".yaml", ".yml")
_LOG_BLOCK = re.compile(
    r"^==== START logs for container (\S+) of pod (\S+)/(\S+) ====\n(.*?)(?:==== END logs for container \1 [^\n]*\n?|"
    r"\Z)",
    re.M | re.S,
)
_LOOKS_STRUCTURED = re.compile(
    r"""^\W{0,12}(apiVersion|kind)["']?\s*:|^\s*[{\[].{0,200}?"(apiVersion|kind|items)"\s*:""", re.M
)
_KUBELET_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[-+]\d\d:\d\d)) (.*)")
_MTIME_TRUSTED_FOR = 15 * 60
# An everyday dump lists these in full. Of other kinds it may hold only a few that somebody picked.
_LISTED_BY_CLUSTER_INFO = ("Pod", "Service", "Deployment", "ReplicaSet", "DaemonSet")


class File(NamedTuple):
    name: str
    content: bytes
    modified: float


def files_of(path: Path) -> Iterator[File]:
    """A folder's files, an archive's members (never unpacked to disk), or the one file."""
    budget = _Budget(path)
    try:
        if not path.is_dir():
            with path.open("rb") as stream:
                yield from _unpacked(path.name, stream, os.fstat(stream.fileno()).st_mtime, budget)
            return
        for file in sorted(path.rglob("*")):
            if file.is_file():
                with file.open("rb") as stream:
                    yield File(str(file.relative_to(path)), budget.read(stream), file.stat().st_mtime)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from None


def files_of_stream(stream: IO[bytes]) -> Iterator[File]:
    budget = _Budget("standard input")
    return _unpacked("-", io.BytesIO(budget.read(stream)), time.time(), _Budget("standard input"))


class _Budget:
    def __init__(self, source: object) -> None:
        self._source, self._bytes, self._files = source, 0, 0

    def read(self, stream: IO[bytes] | io.BufferedIOBase, expected: int = 0) -> bytes:
        content = bytearray()
        self._files += 1
        while self._bytes + max(len(content), expected) <= MAX_BYTES and (chunk := stream.read(1 << 22)):
            content += chunk
        self._bytes += max(len(content), expected)
        if self._bytes > MAX_BYTES or self._files > MAX_FILES:
            raise UsageError(
                f"{self._source} is over the limit of {MAX_BYTES >> 20} MiB unpacked, "
                f"or {MAX_FILES:,} files. Dump one namespace."
            )
        return bytes(content)


def _unpacked(name: str, stream: IO[bytes], modified: float, budget: _Budget) -> Iterator[File]:
    if not stream.seekable():
        stream = io.BytesIO(_Budget(name).read(stream))
    is_gzip = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    source = gzip.GzipFile(fileobj=stream) if is_gzip else stream
    try:
        is_tar = source.read(262)[257:] == b"ustar"
        source.seek(0)
        if not is_tar:
            yield File(name.removesuffix(".gz"), budget.read(source), modified)
            return
        with tarfile.open(fileobj=source, mode="r|") as archive:
            for member in archive:
                content = budget.read((member.isfile() and archive.extractfile(member)) or io.BytesIO(), member.size)
                if member.isfile():
                    yield File(member.name, content, member.mtime)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"{name} is a damaged archive: {error}.") from None


class Dump:
    """Feed it files, then ask for the snapshot."""

    def __init__(self) -> None:
        self.skipped: list[str] = []
        self._objects: dict[tuple[str, Ref], Obj] = {}
        self._events: dict[object, Event] = {}
        self._logs: dict[LogSource, list[LogLine]] = {}
        self._complete: set[tuple[str, str]] = set()
        self._latest = self._modified = 0.0
        self._recognised = False

    def add(self, file: File, *, alone: bool) -> None:
        """Among many files, one that cannot be read is named and skipped. Alone, it is an error."""
        path = PurePosixPath(file.name)
        if not alone and (path.name.startswith(".") or path.suffix not in (*_STRUCTURED, ".txt", ".log")):
            return
        try:
            self._add(path, decode(file.content))
            self._modified = max(self._modified, file.modified)
        except UsageError as error:
            if alone:
                raise
            self.skipped.append(str(error))

    def snapshot(self, source: object, latest_log_time: float = 0) -> Snapshot:
        if not self._recognised:
            raise UsageError(
                self.skipped[0] if self.skipped else f"{source} holds no Kubernetes object and no log line."
            )
        latest = max(self._latest, latest_log_time)
        # Copying a file changes its time, so that counts only if it is close to the times inside.
        is_exact = 0 <= self._modified - latest + 1 <= _MTIME_TRUSTED_FOR and bool(self._objects)
        return Snapshot(
            now=max(self._modified, latest) if is_exact else latest or self._modified,
            now_is_exact=is_exact,
            objects=list(self._objects.values()),
            events=list(self._events.values()),
            logs=self._logs,
            complete=frozenset(self._complete),
        )

    def _add(self, path: PurePosixPath, text: str) -> None:
        if "\0" in text[:4096] or text[:4096].count("\ufffd") > 200:
            raise UsageError(f"{path} is not text, a .tar.gz or a folder.")
        if "==== START logs for container " in text:  # without --output-directory, logs lie between the lists
            for container, namespace, pod, lines in _LOG_BLOCK.findall(text):
                self._add_log(LogSource(namespace, pod, container), lines)
            text = _LOG_BLOCK.sub("", text)
        if not text.strip():
            return
        is_log = path.suffix in (".log", ".txt") and not re.match(r"\W*(apiVersion|kind)\b", text)
        if is_log or not (path.suffix in _STRUCTURED or _LOOKS_STRUCTURED.search(text[:2000])) or _is_json_log(text):
            self._add_log(LogSource("", path.name, ""), text)
            return
        documents = parse_documents(text, path)
        if not any([self._add_document(document, path, 0) for document in documents]) and documents:  # noqa: C419
            raise UsageError(f"{path} holds no Kubernetes object: each needs a kind and a metadata.name.")

    def _add_log(self, source: LogSource, text: str) -> None:
        lines = text.rsplit("\n", _LOG_TAIL + 1)[-_LOG_TAIL - 1 :]
        stamped = ((_KUBELET_TIME.match(line), line) for line in lines if line.strip())
        self._logs[source] = [LogLine(parse_time(m[1]), m[2]) if m else LogLine(None, line) for m, line in stamped]
        self._recognised = True

    def _add_document(self, document: Any, path: PurePosixPath, depth: int) -> bool:
        if depth > 5:
            return False
        if isinstance(document, list):
            return any([self._add_document(item, path, depth + 1) for item in document])  # noqa: C419
        if not isinstance(document, dict):
            return False
        kind = str(document.get("kind", ""))
        if "items" not in document or not (kind.endswith("List") or not kind):
            return self._add_object(document, path)
        self._recognised = True
        items = (
            [item for item in document["items"] if isinstance(item, dict)]
            if isinstance(document["items"], list)
            else []
        )
        item_kind = kind.removesuffix("List")
        for item in items:
            if item_kind:
                item.setdefault("kind", item_kind)
                item.setdefault("apiVersion", document.get("apiVersion", ""))
            if self._add_document(item, path, depth + 1) and "items" not in item:
                self._complete.add((item["kind"], namespace_of(item)))
        if item_kind in _LISTED_BY_CLUSTER_INFO and path.parent.name:
            self._complete.add((item_kind, path.parent.name))
        return True

    def _add_object(self, obj: Obj, path: PurePosixPath) -> bool:
        if not isinstance(obj.get("kind"), str) or not isinstance(dig(obj, "metadata.name"), str):
            return False
        obj["apiVersion"] = str(obj.get("apiVersion", ""))
        self._recognised = True
        if obj["kind"] == "Event":
            with contextlib.suppress(ValueError, TypeError, AttributeError, OverflowError):
                event = self._events[Ref.of(obj)] = Event.of(obj)
                self._latest = max(self._latest, event.last)
        else:
            obj["metadata"].pop("managedFields", None)
            _check_nesting(obj, path)
            self._objects[obj["apiVersion"].rpartition("/")[0], Ref.of(obj)] = obj
            self._latest = max([self._latest, *_past_times(obj)])
        return True


def _is_json_log(text: str) -> bool:
    first = text.lstrip().partition("\n")[0].strip()
    return (
        first.startswith("{")
        and first.endswith("}")
        and '"apiVersion"' not in first
        and bool(re.search(r'"(msg|message|level)"', first))
    )


def _check_nesting(obj: Obj, path: PurePosixPath) -> None:
    level: list[Any] = [obj]
    for _ in range(MAX_NESTING):
        values = (value for node in level for value in (node.values() if isinstance(node, dict) else node))
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return
    raise UsageError(f"{path}: nested deeper than the limit of {MAX_NESTING} levels.")


def _past_times(obj: Obj) -> Iterator[float]:
    """Only from fields that are known to lie in the past."""
    found = [dig(obj, "metadata.creationTimestamp")]
    for part in ("conditions", "containerStatuses", "initContainerStatuses"):
        listed = dig(obj, f"status.{part}")
        for entry in listed if isinstance(listed, list) else ():
            paths = (
                "lastTransitionTime",
                "lastHeartbeatTime",
                "state.running.startedAt",
                "state.terminated.finishedAt",
                "lastState.terminated.finishedAt",
            )
            found += [dig(entry, path) for path in paths]
    return (moment for value in found if value and (moment := parse_time(value)))
