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

from seatrial.explain.text.long_logs import Digest
from seatrial.host.documents import decode, decode_pieces, parse_documents
from seatrial.host.kubernetes_yaml import DUMP, MAX_NESTING
from seatrial.model.errors import UsageError
from seatrial.observe.record.playback import is_part_of_recording

MAX_BYTES = 512 << 20
MAX_FILES = 100_000

_CHUNK = 1 << 20
_HEAD = 4096
_DEEPEST_ARCHIVE = 3
_CHUNKS_AROUND = 4
"""Kept before and after anything that may be kubectl's output, and at the end. They hold a log's last lines."""
_OBJECT = re.compile(r'metadata(?::\n|: \{|\x1b|": \{\n)')
_OUTPUT = ("Name:  ", "NAME  ", "LAST SEEN  ", "==== START logs", "$ kubectl", '\n{"apiVersion"')
_NO_TEXT = re.compile("[\x01-\x06\x0e-\x19\x1c-\x1f\ufffd]")
_COMPRESSED = re.compile(r"\.(?:gz|bz2|xz|zstd?|lz4)$", re.I)


class File(NamedTuple):
    name: str
    modified: float
    text: str | None
    """None if it is not text. Of the middle of a long log it holds a digest, and the rest is never in memory."""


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
            files = list(itertools.islice(_visible_files(path), MAX_FILES + 1))
            self._refuse_over(0, len(files))
            for file in sorted(files):
                with file.open("rb") as stream:
                    inner = _joined(name, file.relative_to(path).as_posix())
                    yield from self._unpacked(inner, stream, file.stat().st_mtime, inner, 0)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from None

    def of_stream(self, stream: IO[bytes]) -> Iterator[File]:
        return self._unpacked(self._source, stream, time.time(), "", 0)

    def _unpacked(self, name: str, stream: Any, modified: float, folder: str, depth: int) -> Iterator[File]:
        self._files += 1
        self._refuse_over(0, 0)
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
            limits = archivey.ListingLimits(max_members=MAX_FILES)
            with archivey.open_archive(stream, config=archivey.ArchiveyConfig(listing_limits=limits)) as archive:
                is_single = archive.format.container == archivey.ContainerFormat.RAW_STREAM
                for member, content in archive.stream_members():
                    if is_single:
                        yield from self._unpacked(_COMPRESSED.sub("", name), content, modified, folder, depth + 1)
                    elif member.is_file and not _is_hidden(member.name):
                        inner, when = _joined(folder, member.name), member.modified
                        self._refuse_over(member.size or 0, 0)
                        yield from self._unpacked(inner, content, when.timestamp() if when else 0, inner, depth + 1)
        except archivey.FormatDetectionError:
            stream.seek(0)
            yield self._file(name, stream, modified)
        except archivey.ArchiveyError as error:
            if isinstance(error, archivey.ResourceLimitError) and "max_members" in str(error):
                raise self._too_large() from None
            self._on_damage(f"{name} is a damaged archive, or one that cannot be opened: {error}.")

    def _file(self, name: str, stream: IO[bytes], modified: float) -> File:
        chunks = self._chunks(stream)
        # A crash or a log's rotation leaves NULs in text, and any number of them before it.
        first = next((chunk for chunk in chunks if chunk.strip(b"\0")), b"")
        if _is_binary(decode(first.lstrip(b"\0")[:_HEAD]), has_nul=b"\0" in first[:_HEAD]):
            return File(name, modified, None)
        chunks = itertools.chain([first], chunks)
        if is_part_of_recording(name):  # a line's carriage return is part of it
            return File(name, modified, b"".join(chunks).decode("utf-8-sig", errors="replace"))
        pieces = (piece.replace("\0", "") for piece in decode_pieces(chunks))
        return File(name, modified, "".join(_without_the_middle_of_logs(_in_whole_lines(pieces))))

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while chunk := stream.read(_CHUNK):
            self._refuse_over(len(chunk), 0)
            self._bytes += len(chunk)
            yield chunk

    def _refuse_over(self, more_bytes: int, more_files: int) -> None:
        if self._bytes + more_bytes > MAX_BYTES or self._files + more_files > MAX_FILES:
            raise self._too_large()

    def _too_large(self) -> UsageError:
        return UsageError(
            f"{self._source} is over the limit of {MAX_BYTES >> 20} MiB unpacked, "
            f"or {MAX_FILES:,} files. Dump one namespace."
        )


def _is_binary(start: str, *, has_nul: bool) -> bool:
    odd = len(_NO_TEXT.findall(start))
    return odd > 200 or (has_nul and odd * 20 > len(start) - start.count("\0"))


def _visible_files(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        yield from filter(Path.is_file, (Path(place, name) for name in names if not _is_hidden(name)))


def _joined(folder: str, name: str) -> str:
    return str(PurePosixPath(folder, name.lstrip("/")))


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) and part not in (".", "..") for part in name.split("/"))


def _in_whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    begun: list[str] = []
    for piece in pieces:
        lines, end, rest = piece.rpartition("\n")
        if end:
            yield "".join([*begun, lines, end])
            begun.clear()
        begun.append(rest)
    yield "".join(begun)


def _without_the_middle_of_logs(chunks: Iterator[str]) -> Iterator[str]:
    held: deque[str] = deque()
    digest, quiet = Digest(), 0
    for chunk in chunks:
        if len(chunk) > 2 * _CHUNK or any(sign in chunk for sign in _OUTPUT) or _OBJECT.search(chunk):
            yield from (f"{line}\n" for line in digest.lines())
            yield from held
            held.clear()
            digest, quiet = Digest(), 0
        if (quiet := quiet + 1) <= _CHUNKS_AROUND:
            yield chunk
        elif chunk:
            held.append(chunk)
            if len(held) > _CHUNKS_AROUND:
                digest.add(held.popleft().removesuffix("\n"))
    yield from (f"{line}\n" for line in digest.lines())
    yield from held
