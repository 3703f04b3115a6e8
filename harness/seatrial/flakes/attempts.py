"""What a reader of results gives the history."""

from dataclasses import dataclass, field
from typing import NamedTuple

_EARLIEST_DATE = 365 * 86400
"""An attempt without a time starts just after 0, which keeps its place in its file."""


class Attempt(NamedTuple):
    """One execution of a test. A rerun is another."""

    uuid: str
    start: float
    test: str
    name: str
    status: str
    """passed, failed, infrastructure, skipped, or flaky for a pass that its own result marks so."""
    signature: str
    waits: dict[str, tuple[float, float]]
    """By title: the seconds that it took, and its timeout."""

    @property
    def is_dated(self) -> bool:
        return self.start >= _EARLIEST_DATE


@dataclass
class RunResults:
    key: str
    """The same for shards of one build; empty if the folder does not say which build it is of."""
    label: str
    order: int | None
    commit: str
    attempts: list[Attempt] = field(default_factory=list)
