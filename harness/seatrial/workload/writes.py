"""A stream of writes under way, and the verdict on it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from seatrial.model.errors import ApiError, BrokenPromise, Inconclusive, LostWrites, UsageError
from seatrial.model.objects import Ref, clock_time
from seatrial.site import Site
from seatrial.wait.conditions import Verdict
from seatrial.wait.view import View
from seatrial.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.workload.client_pod import ClientPod, NoAnswer
from seatrial.workload.ledger import HEADER, Ledger, Window
from seatrial.workload.pod.writer import as_ranges

_ENOUGH = 10


class Writes:
    """What `Database.writing()` yields."""

    def __init__(
        self, site: Site, pod: ClientPod, subject: Ref, faults_on: Callable[[str], Sequence[Window]], *, durable: bool
    ) -> None:
        self._site, self._pod, self._subject, self._faults_on, self._durable = site, pod, subject, faults_on, durable
        self._ledger = Ledger(stall=pod.timeout + 3)
        self._text: list[str] = []
        self._offset = 0
        self._writer_now = self._clock_offset = 0.0
        self._lost: list[int] | None = None

    @property
    def acknowledged(self) -> int:
        return len(self._ledger.acknowledged)

    @property
    def lost(self) -> list[int]:
        """The ids that were acknowledged and are gone."""
        if self._lost is None:
            raise UsageError("Lost writes are known only after the `with db.writing()` block has ended.")
        return self._lost

    def longest_gap(self, since: float = 0, until: float = float("inf")) -> float:
        """The most seconds without an acknowledged write, optionally between two readings of `time.time()`."""
        shift = self._clock_offset
        own_faults = [(start + shift, end + shift) for start, end in self._faults_on(self._pod.node)]
        return self._ledger.longest_gap((since + shift, until + shift), own_faults).seconds

    def wait_flowing(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait until writes that began after this call are acknowledged."""
        began: list[float] = []

        def flowing(_: View) -> Verdict:
            self._fetch()
            began.append(self._writer_now)
            # More than one, so at most the first was already on its way.
            if self._ledger.acknowledged_since(began[0]) >= _ENOUGH:
                return Verdict(True)
            error = self._ledger.last_error
            return Verdict(False, f"the last error was {error}" if error and len(began) > 1 else "")

        what = f"{self._subject} to acknowledge writes"
        self._site.waiter.until(Wait(what=what, check=flowing, subject=self._subject, timeout=timeout, every=0.7))

    def assert_none_lost(self) -> None:
        """Where the profile promises no durability, a loss is reported and does not fail."""
        if not self.acknowledged:
            raise Inconclusive("No write was acknowledged, so nothing proves that none was lost.")
        if self.lost and self._durable:
            ranges = [f"{a}" if a == b else f"{a}-{b}" for a, b in as_ranges(self.lost)]
            first, last = (clock_time(self._ledger.time_of(self.lost[end]) - self._clock_offset) for end in (0, -1))
            raise LostWrites(
                f"{self._subject} lost {len(self.lost)} of {self.acknowledged} acknowledged writes\n"
                f"  ids: {', '.join(ranges[:8])}{', ...' if len(ranges) > 8 else ''}\n"
                f"  acknowledged from {first} to {last} UTC"
            )

    def assert_paused_at_most(self, seconds: float, during: str, since: float = 0, until: float = float("inf")) -> None:
        allowed = seconds * self._site.waiter.scale
        if (gap := self.longest_gap(since, until)) > allowed:
            raise BrokenPromise(
                f"Writes to {self._subject} paused for {gap:.1f} s during {during}; "
                f"the profile promises at most {allowed:g} s\n  the last error was {self._ledger.last_error or 'none'}"
            )

    def __str__(self) -> str:
        lost = "not read back" if self._lost is None else f"{len(self._lost)} lost"
        tolerated = " (the profile allows that)" if self._lost and not self._durable else ""
        return (
            f"{self.acknowledged} writes acknowledged, {lost}{tolerated}, {self._ledger.rejected} rejected, "
            f"{self._ledger.unknown} unknown; longest gap {self.longest_gap():.1f} s"
        )

    def _conclude(self) -> None:
        """Stop the writer, and compare its ledger with what the database holds."""

        def stopped(_: View) -> Verdict:
            self._pod.ask("stop")
            self._fetch()
            return Verdict(self._ledger.stopped)

        def read_back(_: View) -> Verdict:
            try:
                self._lost = self._ledger.lost(self._pod.ask("ids", timeout=120))
            except NoAnswer as error:
                return Verdict(False, str(error))
            return Verdict(True)

        self._site.waiter.expect("the writer to stop", stopped, 120, every=0.2)
        what = f"{self._subject} to return what was written"
        self._site.waiter.until(Wait(what=what, check=read_back, subject=self._subject, every=1))

    def _report(self) -> None:
        if not self._ledger.stopped:
            with contextlib.suppress(ApiError, NoAnswer):
                self._fetch(timeout=5)
        rate = {second - round(self._clock_offset): count for second, count in self._ledger.per_second().items()}
        self._site.steps.note(str(self), summary=True, workload=self._subject.name, per_second=rate)
        self._site.steps.attach(f"ledgers/{self._pod.name}.txt", HEADER + "".join(self._text))

    def _fetch(self, timeout: float = 30) -> None:
        while True:
            part = self._pod.ask("ledger", str(self._offset), timeout=timeout)
            self._writer_now = part["now"]
            # The answer is always a little late, so the largest difference is the truest.
            difference = part["now"] - time.time()
            self._clock_offset = max(self._clock_offset, difference) if self._text else difference
            self._ledger.extend(part["text"])
            self._text.append(part["text"])
            self._offset += part["bytes"]
            if not part["more"]:
                return


@contextlib.contextmanager
def under_way(writes: Writes) -> Iterator[Writes]:
    """Writes flow before the block begins, and must flow again before it may end."""
    try:
        writes.wait_flowing()
        yield writes
        writes.wait_flowing()
        writes._conclude()
    finally:
        writes._report()
        with contextlib.suppress(ApiError):
            writes._pod.remove()
