"""The files that users attach to bug reports: in folders, in archives, compressed, or on standard input."""

import io
import itertools
import logging
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from seatrial.host.documents import MAX_NESTING, decode, parse_documents
from seatrial.host.kubernetes_yaml import DUMP
from seatrial.model.errors import UsageError
from seatrial.observe.record.playback import is_part_of_recording

MAX_BYTES = 512 << 20
MAX_FILES = 100_000

_CHUNK = 1 << 20
_HEAD = 4096
_DEEPEST_ARCHIVE = 3
_CHUNKS_AROUND = 4
"""Kept before and after anything that may be kubectl's output, and at the end. They hold a log's last lines."""
_OBJECT = re.compile(rb'metadata(?::[\r\n]|: \{|\x1b|": \{[\r\n])')
_OUTPUT = (b"Name:  ", b"NAME  ", b"LAST SEEN  ", b"==== START logs", b"$ kubectl", b'\n{"apiVersion"', b"\0")
_COMPRESSED = re.compile(r"\.(?:gz|bz2|xz|zstd?|lz4)$", re.I)


class File(NamedTuple):
    name: str
    modified: float
    text: str | None
    """None if it is not text. The middle of a long log is left out, and is never in memory."""


def documents_of(text: str, source: str) -> list[Any]:
    level = documents = parse_documents(text, source, DUMP)
    for _ in range(MAX_NESTING):
        nodes = (node for node in level if isinstance(node, dict | list))
        if not (level := [value for node in nodes for value in (node.values() if isinstance(node, dict) else node)]):
            return documents
    raise UsageError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels.")


class Files:
    """Those of one path. Archives are never unpacked to disk. A damaged one is reported, and the rest is read."""

    def __init__(self, source: str, on_damage: Callable[[str], None]) -> None:
        self._source, self._on_damage = source, on_damage
        self._bytes = self._files = 0

    def of_path(self, path: Path, name: str) -> Iterator[File]:
        """`name` goes before the names of its files."""
        try:
            if not path.is_dir():
                with path.open("rb") as stream:
                    yield from self._unpacked(name or path.name, stream, os.fstat(stream.fileno()).st_mtime, name, 0)
                return
            for file in sorted(path.rglob("*")):
                if file.is_file() and not _is_hidden(relative := file.relative_to(path).as_posix()):
                    with file.open("rb") as stream:
                        inner = _joined(name, relative)
                        yield from self._unpacked(inner, stream, file.stat().st_mtime, inner, 0)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from None

    def of_stream(self, stream: IO[bytes]) -> Iterator[File]:
        return self._unpacked(self._source, stream, time.time(), "", 0)

    def _unpacked(self, name: str, stream: Any, modified: float, folder: str, depth: int) -> Iterator[File]:
        self._files += 1
        self._spend(0)
        stream = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)
        start = stream.peek(_HEAD)[:_HEAD]
        is_binary = b"\0" in start or "\ufffd" in start.decode(errors="replace")[:-1]
        if not is_binary or depth >= _DEEPEST_ARCHIVE:
            yield self._file(name, stream, modified)
            return
        import archivey  # slow to import, and text needs none of it

        logging.getLogger("archivey").setLevel(logging.ERROR)
        if not stream.seekable():  # a 7z or a zip has its index at the end
            stream = io.BytesIO(b"".join(self._chunks(stream)))
            self._bytes -= len(stream.getbuffer())
        try:
            with archivey.open_archive(stream) as archive:
                is_single = archive.format.container == archivey.ContainerFormat.RAW_STREAM
                for member, content in archive.stream_members():
                    if is_single:
                        yield from self._unpacked(_COMPRESSED.sub("", name), content, modified, folder, depth + 1)
                    elif member.is_file and not _is_hidden(member.name):
                        inner, when = _joined(folder, member.name), member.modified
                        self._spend(member.size or 0, in_advance=True)
                        yield from self._unpacked(inner, content, when.timestamp() if when else 0, inner, depth + 1)
        except archivey.FormatDetectionError:
            stream.seek(0)
            yield self._file(name, stream, modified)
        except archivey.ArchiveyError as error:
            self._on_damage(f"{name} is a damaged archive, or one that cannot be opened: {error}.")

    def _file(self, name: str, stream: IO[bytes], modified: float) -> File:
        chunks = self._chunks(stream)
        first = next(chunks, b"")
        start = decode(first[:_HEAD])
        if "\0" in start or start.count("\ufffd") > 200:
            return File(name, modified, None)
        chunks = itertools.chain([first], chunks)
        if is_part_of_recording(name):  # a line's carriage return is part of it
            return File(name, modified, b"".join(chunks).decode("utf-8-sig", errors="replace"))
        return File(name, modified, decode(b"".join(_without_the_middle_of_logs(chunks))))

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while chunk := stream.read(_CHUNK):
            self._spend(len(chunk))
            yield chunk

    def _spend(self, size: int, *, in_advance: bool = False) -> None:
        if self._bytes + size > MAX_BYTES or self._files > MAX_FILES:
            raise UsageError(
                f"{self._source} is over the limit of {MAX_BYTES >> 20} MiB unpacked, "
                f"or {MAX_FILES:,} files. Dump one namespace."
            )
        self._bytes += 0 if in_advance else size


def _joined(folder: str, name: str) -> str:
    return str(PurePosixPath(folder, name.lstrip("/")))


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in PurePosixPath(name).parts)


def _without_the_middle_of_logs(chunks: Iterator[bytes]) -> Iterator[bytes]:
    held: deque[bytes] = deque(maxlen=_CHUNKS_AROUND)
    quiet = 0
    for chunk in chunks:
        if b"\n" not in chunk or any(sign in chunk for sign in _OUTPUT) or _OBJECT.search(chunk):
            yield from held
            held.clear()
            quiet = 0
        if (quiet := quiet + 1) <= _CHUNKS_AROUND:
            yield chunk
        else:
            held.append(chunk)
    yield from held
