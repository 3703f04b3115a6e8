"""What the harness has asked the relay to do to one namespace's operator, and what came of it."""

import asyncio
import fnmatch
import time
from dataclasses import dataclass, field
from typing import Literal

Action = Literal["note", "crash", "refuse", "lose", "pause", "lag", "miss", "slow"]
"""What a rule does:

- `note`: nothing but list the writes.
- `crash`: holds a write back, and all else from the same pod. So the pod is as good as dead before it is killed.
- `refuse`, `lose`: a write fails; or it lands, and its answer never comes.
- `pause`: holds a write back until the rule is released.
- `lag`: holds back the watches of a resource. With a `write`, those of its resource, for `seconds` from then on.
- `miss`: as `lag`, but what was held back is dropped, and the watch ends as expired.
- `slow`: every request waits for `seconds`.
"""


@dataclass
class Rule:
    action: Action
    copy: str
    namespace: str
    write: str = ""
    """A pattern for the name of the write to act on."""
    times: int = 1
    resource: str = ""
    seconds: float = 0
    writes: list[str] = field(default_factory=list)
    """Those so far, each by the first of its names that was new."""
    hits: list[str] = field(default_factory=list)
    """What it has done. Empty if it has had no effect."""
    victim: str = ""
    """The UID of the pod whose write it has met."""

    def __post_init__(self) -> None:
        self.released = asyncio.Event()
        self.changed_at = time.monotonic()
        self._names: set[str] = set()

    @property
    def follows_writes(self) -> bool:
        return bool(self.write) or self.action == "note"

    def note(self, names: list[str]) -> None:
        if new := [name for name in names if name not in self._names]:
            self._names.update(new)
            self.writes.append(new[0])
            self.changed_at = time.monotonic()

    def meets(self, names: list[str], pod: str) -> bool:
        """Whether to act on this write."""
        if self.times < 1 or self.released.is_set() or not any(fnmatch.fnmatchcase(n, self.write) for n in names):
            return False
        self.times, self.victim, self.changed_at = self.times - 1, pod, time.monotonic()
        return True

    def hit(self, what: str) -> None:
        if what not in self.hits:
            self.hits.append(what)

    def holds(self, resource: str, namespace: str) -> bool:
        is_on = self.action in ("lag", "miss") and not self.released.is_set()
        return is_on and resource == self.resource and namespace in (self.namespace, "")

    def effect(self) -> dict[str, object]:
        is_holding = bool(self.hits) and self.holds(self.resource, "")
        quiet_for = 0 if is_holding else time.monotonic() - self.changed_at
        return {"writes": self.writes, "hits": self.hits, "victim": self.victim, "quiet_for": quiet_for}
