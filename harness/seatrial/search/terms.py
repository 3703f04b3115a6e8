"""What the options ask of a search: its seed, its time, and what to replay."""

import datetime
import shlex
import time
from typing import Literal, get_args

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.settings import Settings

SearchName = Literal["faults", "changes"]


def split_replay(option: str) -> tuple[str, str]:
    """The name of the search, and the text that only it can read."""
    search, _, text = option.strip().partition(":")
    if search not in get_args(SearchName) or not text:
        raise UsageError(f"--seatrial-replay={option}: it must begin with 'faults:' or 'changes:', as printed.")
    return search, text


class Terms:
    def __init__(self, settings: Settings, search: SearchName, command: str) -> None:
        self._command = command
        self.seed = settings.seed or datetime.datetime.now(datetime.UTC).date().isoformat()
        self.shrinks = settings.shrink
        self._search, self._budget, self._began = search, settings.search_budget, time.monotonic()
        named, self.replay = split_replay(settings.replay) if settings.replay else (search, "")
        if named != search:
            raise Unsupported("--seatrial-replay is for the other search")

    def may_go_on(self) -> bool:
        return time.monotonic() < self._began + self._budget

    def may_narrow_down(self) -> bool:
        """Narrowing a failure down may take the budget once more."""
        return time.monotonic() < self._began + 2 * self._budget

    def option_to_replay(self, text: str) -> str:
        return f"--seatrial-replay {shlex.quote(f'{self._search}:{text}')}"

    def command_to_replay(self, text: str) -> str:
        return f"{self._command} {self.option_to_replay(text)}"
