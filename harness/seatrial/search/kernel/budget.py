"""The time that a search may take."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Budget:
    seconds: float
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._began = self.clock()

    def may_go_on(self) -> bool:
        return self.clock() < self._began + self.seconds

    def may_narrow_down(self) -> bool:
        """Narrowing a failure down may take the budget once more."""
        return self.clock() < self._began + 2 * self.seconds
