"""A line file of bounded size that keeps its start and its end."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

SEGMENT_BYTES = 16 << 20
CARRIED = "="
"""Begins the lines that restate earlier ones at the top of a segment."""


class SegmentWriter:
    """Keeps segment 0 and the latest two. Each later one restates what a reader needs if those before it are gone."""

    def __init__(self, path: Path, restate: Callable[[], Iterable[str]] = tuple, limit: int = SEGMENT_BYTES) -> None:
        self._path, self._restate, self._limit = path, restate, limit
        self._number = self._size = 0
        self._file = self._segment(0).open("wb")

    def write(self, lines: str) -> None:
        if self._size >= self._limit:
            self._rotate()
        self._size += self._file.write(lines.encode(errors="replace") + b"\n")

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def reopen(self) -> None:
        """Go on in a segment that has been replaced."""
        self._file.close()
        self._file = self._segment(self._number).open("ab")

    def _rotate(self) -> None:
        self._file.close()
        self._number, self._size = self._number + 1, 0
        self._file = self._segment(self._number).open("wb")
        self._file.writelines(f"{CARRIED}{line}\n".encode(errors="replace") for line in self._restate())
        self._file.flush()
        if self._number > 2:
            self._segment(self._number - 2).unlink()

    def _segment(self, number: int) -> Path:
        return self._path.with_suffix(f".{number:04}{self._path.suffix}")


def segments_of(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}.[0-9][0-9][0-9][0-9]{path.suffix}"))


def read_segments(path: Path) -> Iterator[str | None]:
    """Whole lines in order, with None where segments were dropped. A line torn by SIGKILL is skipped."""
    segments = segments_of(path)
    numbers = [int(segment.suffixes[-2][1:]) for segment in segments]
    for segment, (before, number) in zip(segments, itertools.pairwise([-1, *numbers]), strict=True):
        after_hole = number > before + 1
        if after_hole:
            yield None
        with segment.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            for line in file:
                if line.endswith("\n") and (after_hole or not line.startswith(CARRIED)):
                    yield line.removeprefix(CARRIED).rstrip("\r\n")
