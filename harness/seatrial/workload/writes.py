"""The writes of one `with db.writing()` block."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from seatrial.model.checks import Check, Window
from seatrial.model.errors import ApiError, BrokenPromise, Inconclusive, UsageError
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.workload.checks.case import Case, Waiver, between
from seatrial.workload.checks.edits import undone
from seatrial.workload.checks.rows import losses
from seatrial.workload.clients import Clients
from seatrial.workload.ids import Ids
from seatrial.workload.pauses import longest_gap, longest_silence, seconds_of

_ENOUGH = 10
_FOR_EVER = float("inf")


@dataclass
class Block:
    """What the closing exam must know of one block."""

    began: float = field(default_factory=time.time)
    ended: float = _FOR_EVER
    """When the database was read back."""
    waivers: list[Waiver] = field(default_factory=list)
    judged: list[Window] = field(default_factory=list)
    """The times for which the test has set its own limit on pauses."""


class Writes:
    """What `Database.writing()` yields. The checks run at the end of the test, whether or not it asks here."""

    def __init__(self, clients: Clients, case: Callable[[], Case], block: Block) -> None:
        self._clients, self._history, self._case, self._block = clients, clients.history, case, block

    @property
    def acknowledged(self) -> int:
        """How many writes of this block are known to be acknowledged."""
        self._catch_up()
        return self._history.count((self._block.began, self._block.ended))

    @property
    def lost(self) -> list[int]:
        """The ids that were acknowledged and are gone. Reading them excuses none."""
        return list(self._lost())

    def failed(self, since: float = 0) -> int:
        """How many writes of this block were rejected or got no answer, optionally since a `time.time()`."""
        self._catch_up()
        return len(self._history.failures((max(since, self._block.began), self._block.ended)))

    def allow_loss(self, reason: str) -> None:
        """Report what this block is known to have lost as allowed. Any later loss still fails the test.

        Example::

            with db.writing() as writes:
                restore_yesterdays_backup_in_place(db)
            writes.allow_loss("the test goes back to an older backup")

        Raises:
            UsageError: the block is still open, or there is no reason.
        """
        if not isinstance(reason, str) or not reason.strip():
            raise UsageError(f"allow_loss takes the reason as text, for the report, not {reason!r}.")
        lost, read, block = self._lost(), self._history.read_back, self._block
        edits = undone(self._history, read, block.ended) if read and read.stages is not None else []
        block.waivers.append(Waiver(reason, lost, Ids.of(edit.row for edit in edits if edit.end >= block.began)))

    def longest_gap(self, since: float = 0, until: float = _FOR_EVER) -> float:
        """The most seconds in which no new connection could write, optionally between two readings of `time.time()`.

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
        """Fail now on a loss that would fail the test at its end. To catch this error excuses nothing.

        Raises:
            LostWrites: with the ids, and when and by which member they were acknowledged.
        """
        if not self.acknowledged:
            raise Inconclusive("No write was acknowledged, so nothing shows that none was lost.")
        for check in losses(self._case(), self._lost(), self.acknowledged):
            if check.status == "failed":
                raise check.as_error()

    def assert_paused_at_most(self, seconds: float, during: str, since: float = 0, until: float = _FOR_EVER) -> None:
        """For this time, the limit takes the place of the profile's. `seconds` is multiplied by the timeout scale.

        Raises:
            BrokenPromise: writes paused for longer.
            Inconclusive: the writers themselves were down for long enough to hide such a pause, or did not run then.
        """
        clients, within = self._clients, self._within(since, until)
        if within[0] >= within[1]:
            raise Inconclusive(f"Nothing is known of this block's writes during {during}, so the pause is unknown.")
        self._block.judged.append(within)
        allowed, gap = seconds * clients.access.waiter.scale, self._longest_gap(within)
        text = f"paused for {seconds_of(gap):.1f} s during {during}; the profile promises at most {allowed:g} s"
        if gap and seconds_of(gap) > allowed:
            details = between(gap), f"the last error was {self._history.error_in(gap) or 'none'}"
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
            if self._block.ended == _FOR_EVER and self._clients.blocks:
                self._clients.fetch(timeout=5)
                return True
        return False

    def _lost(self) -> Ids:
        if self._block.ended == _FOR_EVER:
            raise UsageError("Lost writes are known only after the `with db.writing()` block has ended.")
        return self._history.lost() & self._history.spans((self._block.began, self._block.ended))

    def _within(self, since: float, until: float) -> Window:
        """From the block's first acknowledgement to the last that is known of its writers."""
        history, now = self._history, time.time()
        first = next((moment for moment in history.acknowledged_at if moment >= self._block.began), self._block.began)
        last = max(
            (min(end, self._block.ended) for start, end in history.awake if start < self._block.ended), default=first
        )
        last = now if self._catch_up() else last
        return max(since, first), min(until, last)

    def _longest_gap(self, within: Window) -> Window | None:
        gap = longest_gap(self._history, within, self._clients.own_faults())
        if not gap and within[0] < within[1]:
            raise Inconclusive(f"seatrial's writers were down {between(within)}, so the longest gap is unknown.")
        return gap
