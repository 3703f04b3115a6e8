"""What a crash search owes the next one on this machine: the points that it left out, and those that failed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint, restore, store
from seatrial.model.errors import UsageError
from seatrial.search.crash_points.search import Trial

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Backlog:
    """One file for each test, so that no two workers write the same."""

    file: Path
    left_out: Sequence[str] = ()
    failed: Sequence[str] = ()
    """Tried whatever the budget: a red test must not turn green because other points had their turn."""

    @classmethod
    def of(cls, *test: str) -> "Backlog":
        file = cache_folder() / "crash-points" / f"{fingerprint(*test)}.json"
        if not file.exists():
            return cls(file)
        match restore(file, FORMAT_VERSION):
            case {"left_out": list(left_out), "failed": list(failed)} if all(
                isinstance(w, str) for w in left_out + failed
            ):
                return cls(file, left_out, failed)
        raise UsageError(f"{file} is damaged, or was not written by seatrial. Move it away.")

    def in_order(self, writes: Sequence[str]) -> list[str]:
        """Those that have waited longest come first."""
        return [write for write in dict.fromkeys([*self.left_out, *writes]) if write in writes]

    def save(self, points: Sequence[str], outcomes: Mapping[str, Trial]) -> None:
        left_out = [write for write in points if write not in outcomes]
        failed = [write for write, outcome in outcomes.items() if outcome.failed]
        cleared = {write for write, outcome in outcomes.items() if outcome.reached}
        failed += [write for write in self.failed if write in points and write not in {*cleared, *failed}]
        if left_out or failed:
            store(self.file, FORMAT_VERSION, {"left_out": left_out, "failed": failed})
        else:
            self.file.unlink(missing_ok=True)
