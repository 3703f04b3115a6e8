"""What a search has tried on this machine, so that its next run goes on where this one stopped."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import pydantic

from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint, restore, store
from seatrial.model.errors import UsageError
from seatrial.search.kernel.search import Result, Status, Step

FORMAT_VERSION = 2


class _Tried(pydantic.BaseModel):
    times: pydantic.StrictInt
    status: Status
    failed_in: list[str] = []
    """The whole trial, if it failed only together with other steps."""


_ENTRIES = pydantic.TypeAdapter(dict[str, _Tried])


class Memory:
    """One file for each test, so that no two workers write the same. A step is known by its text."""

    def __init__(self, search: str, *test: str) -> None:
        self.file = cache_folder() / search / f"{fingerprint(*test)}.json"
        try:
            self._tried = _ENTRIES.validate_python(_entries_of(self.file)) if self.file.exists() else {}
        except pydantic.ValidationError:
            raise UsageError(f"{self.file} is damaged, or was not written by seatrial. Move it away.") from None

    def times_tried(self, step: object) -> int:
        return entry.times if (entry := self._tried.get(str(step))) else 0

    def status_of(self, step: object) -> str:
        """How it last ended. Empty if it is new."""
        return entry.status if (entry := self._tried.get(str(step))) else ""

    def least_tried_first(self, steps: Sequence[Step]) -> list[Step]:
        overdue = {text: place for place, (text, entry) in enumerate(self._tried.items()) if not entry.times}
        return sorted(steps, key=lambda step: (self.times_tried(step), overdue.get(str(step), math.inf)))

    def failed_together(self, steps: Sequence[Step]) -> list[Step]:
        """Those of them that were in one failed trial, if any were."""
        trials = (entry.failed_in for step in steps if (entry := self._tried.get(str(step))))
        trial = next(filter(None, trials), ())
        return [step for step in steps if str(step) in trial]

    def add(self, results: Iterable[Result[Step]]) -> None:
        """A step that failed beside others has failed, though it passed by itself. A miss clears no failure."""
        ranked = sorted(results, key=lambda result: result.status == "failed")
        for text, result in {str(step): each for each in ranked for step in each.trial}.items():
            times, is_group = self.times_tried(text) + 1, result.status == "failed" and len(result.trial) > 1
            if result.status == "missed" and self.status_of(text) == "failed":
                self._tried[text].times = times
            else:
                group = [str(step) for step in result.trial if is_group]
                self._tried[text] = _Tried(times=times, status=result.status, failed_in=group)
        store(self.file, FORMAT_VERSION, {"tried": _ENTRIES.dump_python(self._tried, exclude_defaults=True)})


def _entries_of(file: Path) -> object:
    match content := restore(file, FORMAT_VERSION):
        case {"left_out": list(left_out), "failed": list(failed)}:  # the crash points' version 1
            waiting = {str(point): {"times": 0, "status": "missed"} for point in left_out}
            return waiting | {str(point): {"times": 1, "status": "failed"} for point in failed}
    return content.get("tried")
