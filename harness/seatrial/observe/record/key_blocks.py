"""Finds the lines of a private key, in text that may come one line at a time."""

import re
import string
from collections.abc import Iterator

from seatrial.observe.record.known_secrets import Span

_MARKER = re.compile(r"-----(BEGIN|END) ([A-Z0-9 ]+)-----")
_RUN = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]++={0,2}(?![\w.:=-])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_WIDTHS = (64, 70, 76)
"""Of a full line, from OpenSSL, OpenSSH and base64."""
_PATIENCE = 20
"""How many other lines may come between two of a key, whose end may never be logged."""
_AS_ZEROS = bytes.maketrans(f"{string.ascii_letters}{string.digits}+/".encode(), b"0" * 64)


class KeyBlocks:
    """One for each stream, since it remembers whether the last text ended inside a key."""

    def __init__(self) -> None:
        self._lines_left = 0
        self._is_public = False

    def spans(self, text: str) -> Iterator[Span]:
        if not (self._lines_left or "-----BEGIN" in text or _has_long_run(text)):
            return
        offset = 0
        for line in text.split("\n"):
            if self._lines_left or "-----BEGIN" in line or _has_long_run(line):
                yield from ((offset + start, offset + end) for start, end in self._in_line(line))
            offset += len(line) + 1

    def _in_line(self, line: str) -> Iterator[Span]:
        position = 0
        for marker in _MARKER.finditer(line):
            if self._lines_left and not self._is_public:
                yield from [(position, marker.start())] if position else self._material(line, 0, marker.start())
            self._lines_left = _PATIENCE if marker[1] == "BEGIN" else 0
            self._is_public, position = marker[1] == "BEGIN" and "PRIVATE" not in marker[2], marker.end()
        material = self._material(line, position, len(line))
        if not self._is_public:
            yield from material
        if any(end - start >= 40 for start, end in material):
            self._lines_left = _PATIENCE if self._lines_left > 1 else 1
        elif self._lines_left:
            self._lines_left -= 1
            self._is_public &= self._lines_left > 0

    def _material(self, line: str, start: int, end: int) -> list[Span]:
        return [run.span() for run in _RUN.finditer(line, start, end) if self._is_material(run[0], line)]

    def _is_material(self, run: str, line: str) -> bool:
        if not self._lines_left:  # the log may have been cut after the key's first line
            return len(run) in _WIDTHS and min(sum(map(str.isupper, run)), sum(map(str.islower, run))) >= 12
        is_last = (len(run) % 4 == 0 or line.endswith(run)) and len(run) >= 4 and not _WORD.fullmatch(run)
        return len(run) >= 40 or (is_last and not run.islower()) or run.endswith("==")


def _has_long_run(text: str) -> bool:
    """Many times quicker than a pattern."""
    return len(text) >= _WIDTHS[0] and b"0" * _WIDTHS[0] in text.encode(errors="replace").translate(_AS_ZEROS)
