"""A set of ids as ranges. A table of a million rows is a few of them."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

_SHOWN = 8


class Ids:
    __slots__ = ("ranges",)

    def __init__(self, ranges: Iterable[Sequence[int]] = ()) -> None:
        merged: list[tuple[int, int]] = []
        for first, last in sorted(ranges, key=itemgetter(0)):
            if not merged or first > merged[-1][1] + 1:
                merged.append((first, last))
            elif last > merged[-1][1]:
                merged[-1] = merged[-1][0], last
        self.ranges = merged
        """Inclusive, sorted, and apart."""

    @classmethod
    def of(cls, numbers: Iterable[int]) -> "Ids":
        return cls((number, number) for number in numbers)

    @classmethod
    def in_order(cls, ranges: Iterable[Sequence[int]]) -> "Ids":
        """From ranges that are sorted and apart already, as a ledger's are."""
        ids = cls()
        ids.ranges = list(map(tuple, ranges))  # type: ignore[arg-type]
        return ids

    def __or__(self, other: "Ids") -> "Ids":
        return Ids([*self.ranges, *other.ranges])

    def __sub__(self, other: "Ids") -> "Ids":
        left = []
        for first, last in self.ranges:
            start, place = first, bisect.bisect_left(other.ranges, first, key=itemgetter(1))
            while place < len(other.ranges) and other.ranges[place][0] <= last:
                left.append((start, other.ranges[place][0] - 1))
                start, place = other.ranges[place][1] + 1, place + 1
            left.append((start, last))
        return Ids.in_order(span for span in left if span[0] <= span[1])

    def __and__(self, other: "Ids") -> "Ids":
        return self - (self - other)

    def __len__(self) -> int:
        return sum(last - first + 1 for first, last in self.ranges)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __iter__(self) -> Iterator[int]:
        return (number for first, last in self.ranges for number in range(first, last + 1))

    def __str__(self) -> str:
        shown = [f"{first}" if first == last else f"{first}-{last}" for first, last in self.ranges[:_SHOWN]]
        return ", ".join(shown + ["..."] * (len(self.ranges) > _SHOWN))
