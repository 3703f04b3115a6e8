"""What the searches on this machine have tried, so that each goes on where the last one stopped."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint, restore, store
from seatrial.model.errors import UsageError
from seatrial.search.changes.batches import Result, Status
from seatrial.search.changes.values import Change

FORMAT_VERSION = 1


@dataclass
class Coverage:
    """One file for each test, so that no two workers write the same."""

    file: Path
    tried: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each change, how often it was tried, and how it last ended."""

    @classmethod
    def of(cls, *test: str) -> "Coverage":
        coverage = cls(cache_folder() / "changes" / f"{fingerprint(*test)}.json")
        if not coverage.file.exists():
            return coverage
        tried = restore(coverage.file, FORMAT_VERSION).get("tried")
        for change, entry in tried.items() if isinstance(tried, dict) else [("", None)]:
            match entry:
                case {"times": int(times), "status": status} if status in get_args(Status):
                    coverage.tried[change] = times, status
                case _:
                    raise UsageError(f"{coverage.file} is damaged, or was not written by seatrial. Move it away.")
        return coverage

    def times_tried(self, change: Change) -> int:
        return self.tried.get(str(change), (0, ""))[0]

    def status_of(self, change: Change) -> str:
        return self.tried.get(str(change), (0, ""))[1]

    def add(self, results: Iterable[Result]) -> None:
        """A change that failed beside others has failed, though it passed by itself."""
        ranked = sorted(results, key=lambda result: result.status == "failed")
        for change, status in {change: result.status for result in ranked for change in result.batch}.items():
            self.tried[str(change)] = self.times_tried(change) + 1, status
        tried = {change: {"times": times, "status": status} for change, (times, status) in self.tried.items()}
        store(self.file, FORMAT_VERSION, {"tried": tried})
