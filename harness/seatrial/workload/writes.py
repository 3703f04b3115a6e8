"""The writes of one `with db.writing()` block."""

import contextlib
import time
from collections.abc import Callable

from seatrial.model.checks import Check, Window
from seatrial.model.errors import ApiError, BrokenPromise, Inconclusive, UsageError
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.workload.checks.case import Case, between
from seatrial.workload.checks.rows import losses
from seatrial.workload.clients import Clients
from seatrial.workload.ids import Ids
from seatrial.workload.pauses import longest_gap, longest_silence, seconds_of

_ENOUGH = 10
_FOR_EVER = float("inf")


class Writes:
    """What `Database.writing()` yields. The checks run at the end of the test, whether or not it asks here."""

    def __init__(self, clients: Clients, case: Callable[[], Case]) -> None:
        self._clients, self._history, self._case = clients, clients.history, case
        self._began, self._ended = time.time(), _FOR_EVER
        self._handled = Ids()

    @property
    def acknowledged(self) -> int:
        """How many writes of this block are known to be acknowledged."""
        self._catch_up()
        return self._history.count((self._began, self._ended))

    @property
    def lost(self) -> list[int]:
        """The ids that were acknowledged and are gone. A test that reads them has dealt with them."""
        return list(self._take_lost())

    def longest_gap(self, since: float = 0, until: float = _FOR_EVER) -> float:
        """The most seconds without an acknowledged write, optionally between two readings of `time.time()`.

        Raises:
            Inconclusive: the writers did not run at any point of that time.
        """
        return seconds_of(self._longest_gap(self._within(since, until)))

    def wait_flowing(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait until writes that began after this call are acknowledged."""
        clients, began = self._clients, time.time()

        def flowing(_: View) -> Verdict:
            earlier_error = self._history.last_error if self._history.awake else ""
            clients.fetch()
            new = sum(start > began for s in self._history.streams.values() for start in s.starts[-_ENOUGH:])
            return Verdict(
                new >= _ENOUGH, f"the last error was {earlier_error}" if earlier_error and new < _ENOUGH else ""
            )

        what = f"{clients.subject} to acknowledge writes"
        clients.until(Wait(what=what, check=flowing, subject=clients.subject, timeout=timeout, every=0.7))

    def assert_none_lost(self) -> None:
        """Where the profile promises no durability, a loss near a fault is reported and does not fail.

        Raises:
            LostWrites: with the ids, and when and by which member they were acknowledged.
        """
        if not self.acknowledged:
            raise Inconclusive("No write was acknowledged, so nothing shows that none was lost.")
        for check in losses(self._case(), self._take_lost(), self.acknowledged):
            if check.status == "failed":
                raise check.as_error()

    def assert_paused_at_most(self, seconds: float, during: str, since: float = 0, until: float = _FOR_EVER) -> None:
        """`seconds` is multiplied by the timeout scale.

        Raises:
            BrokenPromise: writes paused for longer.
            Inconclusive: the writers themselves were down for long enough to hide such a pause.
        """
        clients, within = self._clients, self._within(since, until)
        allowed, gap = seconds * clients.access.waiter.scale, self._longest_gap(within)
        text = f"paused for {seconds_of(gap):.1f} s during {during}; the profile promises at most {allowed:g} s"
        if gap and seconds_of(gap) > allowed:
            details = between(gap), f"the last error was {self._history.last_error or 'none'}"
            check = Check("failed", f"Writes to {clients.subject} {text}", details, gap, BrokenPromise)
            check.announce(clients.access.steps)
            raise check.as_error()
        if (silence := longest_silence(self._history, within, clients.own_faults())) and seconds_of(silence) > allowed:
            raise Inconclusive(
                f"seatrial's writers were down {between(silence)}, so the pause during {during} is unknown."
            )
        Check("passed", f"writes {text}").announce(clients.access.steps)

    def _catch_up(self) -> bool:
        """Returns whether the block is still open, and its history up to date."""
        with contextlib.suppress(ApiError):  # in an outage, what is known must do
            if self._ended == _FOR_EVER and self._clients.blocks:
                self._clients.fetch(timeout=5)
                return True
        return False

    def _end(self) -> None:
        """The block is over, and the database has been read back."""
        self._ended = self._history.read_back.start if self._history.read_back else time.time()

    def _take_lost(self) -> Ids:
        if self._ended == _FOR_EVER:
            raise UsageError("Lost writes are known only after the `with db.writing()` block has ended.")
        self._handled = self._history.lost() & self._history.spans((self._began, self._ended))
        return self._handled

    def _within(self, since: float, until: float) -> Window:
        """From the block's first acknowledgement to the last that is known of its writers."""
        history, now = self._history, time.time()
        first = next((moment for moment in history.acknowledged_at if moment >= self._began), self._began)
        last = max((min(end, self._ended) for start, end in history.awake if start < self._ended), default=first)
        last = now if self._catch_up() else last
        return max(since, first), min(until, last)

    def _longest_gap(self, within: Window) -> Window | None:
        gap = longest_gap(self._history, within, self._clients.own_faults())
        if not gap and within[0] < within[1]:
            raise Inconclusive(f"seatrial's writers were down {between(within)}, so the longest gap is unknown.")
        return gap
