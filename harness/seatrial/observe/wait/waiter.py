"""The loop behind every wait."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from seatrial.diagnose.findings import Rule
from seatrial.model.errors import ApiError, BrokenPromise, InfrastructureError, SeatrialError, UsageError, WaitTimeout
from seatrial.model.objects import Ref
from seatrial.model.steps import Steps
from seatrial.observe.mirror import Mirror
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.early_stop import EarlyStop
from seatrial.observe.wait.evidence import EvidenceCollector
from seatrial.observe.wait.view import Read, View

DEFAULT_TIMEOUT = 300.0
_PULSE = 25.0
"""How often a quiet wait asks the server, which is how it notices a watch that died in silence."""
_DIAGNOSE_EVERY = 2.0
_REPORT_EVERY = 60.0

Result = TypeVar("Result")


class Cancelled(Exception):
    """The test ended while this wait ran in the background."""


@dataclass(frozen=True, kw_only=True)
class Wait:
    what: str
    """Completes "waiting for ...". It names the step, so it holds nothing that changes between runs."""
    check: Callable[[View], Verdict]
    subject: Ref | None = None
    timeout: float = DEFAULT_TIMEOUT
    stable_for: float = 0
    early_stop: bool = True
    every: float | None = None
    """For a check that asks something other than the API server: how often to repeat it."""
    rules: Sequence[Rule] = ()
    """Diagnosis rules for this wait alone. They may read more than the snapshot."""
    failure: type[SeatrialError] = WaitTimeout
    cancelled: threading.Event = field(default_factory=threading.Event)
    on_current: Callable[[], None] = lambda: None
    """Called after each check whose view the API server has confirmed."""

    def __post_init__(self) -> None:
        for name, seconds in (("timeout", self.timeout), ("stable_for", self.stable_for)):
            if isinstance(seconds, bool) or not isinstance(seconds, int | float) or math.isnan(seconds):
                raise UsageError(f"A wait's {name} is a number of seconds, not {seconds!r}.")


class Waiter:
    def __init__(
        self, mirror: Mirror, collector: EvidenceCollector, steps: Steps, *, scale: float = 1, early_stop: bool = True
    ) -> None:
        self.mirror, self.collector, self.steps = mirror, collector, steps
        self.scale, self.early_stop = scale, early_stop

    def until(self, wait: Wait) -> None:
        if wait.stable_for > max(wait.timeout * self.scale, 0):
            raise UsageError(
                f"A wait cannot see {wait.stable_for:g} s of stability within {wait.timeout * self.scale:g} s. "
                "Give it a longer timeout."
            )
        with self.steps.step(f"Wait for {wait.what}", "wait", timeout=wait.timeout * self.scale):
            _Attempt(self, wait).run()

    def happens(self, wait: Wait) -> Verdict:
        """A wait after which the caller goes on either way. Returns the last verdict."""
        with self.steps.step(f"Wait for {wait.what}", "wait", timeout=wait.timeout * self.scale):
            return _Attempt(self, replace(wait, early_stop=False), may_give_up=True).run()

    def expect(self, what: str, check: Callable[[View], Verdict], timeout: float, every: float | None = None) -> None:
        """A wait for the harness's own machinery, whose failure is not the operator's."""
        self.until(
            Wait(what=what, check=check, timeout=timeout, every=every, early_stop=False, failure=InfrastructureError)
        )

    def throughout(self, wait: Wait) -> None:
        """Fail as soon as the check stops holding; return once it has held for `stable_for`."""
        with self.steps.step(f"Check that {wait.what} for {wait.stable_for:.0f} s"):
            _Attempt(self, wait, must_hold=True).run()

    def look(self, what: str, read: Callable[[View], Result]) -> Result:
        """Read from a view that is known to be current."""
        results: list[Result] = []

        def check(view: View) -> Verdict:
            results.append(read(view))
            return Verdict(True)

        _Attempt(self, Wait(what=what, check=check, timeout=120, early_stop=False), quiet=True).run()
        return results[-1]


class _Attempt:
    def __init__(
        self, waiter: Waiter, wait: Wait, *, must_hold: bool = False, quiet: bool = False, may_give_up: bool = False
    ) -> None:
        self._may_give_up = may_give_up
        self._waiter, self._wait, self._must_hold, self._quiet = waiter, wait, must_hold, quiet
        self._mirror, self._collector = waiter.mirror, waiter.collector.including(wait.rules)
        self._began = self._pulsed = self._reported = time.monotonic()
        self._timeout = wait.timeout * waiter.scale
        self._confirmed: dict[Read, int] = {}
        self._seen: str | None = None
        self._denied: ApiError | None = None
        self._early = EarlyStop(waiter.scale) if wait.early_stop and waiter.early_stop else None
        self._diagnose_at = self._began + _DIAGNOSE_EVERY

    def run(self) -> Verdict:
        met_since: float | None = None
        last_look = hopeless = False
        while True:
            if self._mirror.closed or self._wait.cancelled.is_set():
                raise Cancelled
            view, verdict, current = self._evaluate()
            now = time.monotonic()
            if self._must_hold and current and not verdict:
                raise self._fail(BrokenPromise, f"Expected that {self._wait.what}, but {verdict.seen}")
            met_since = (met_since or now) if verdict and current else None
            stable_at = met_since + self._wait.stable_for if met_since else float("inf")
            hopeless = (hopeless and not verdict) or self._is_hopeless(verdict)
            due = hopeless or now >= min(stable_at, self._began + self._timeout)
            if now >= stable_at and (last_look or not self._wait.stable_for):
                return verdict
            if due and last_look:
                break
            # Before either ending, ask once more: a watch that died in silence looks just like stability.
            last_look = due and (now >= stable_at or not self._wait.every)
            if last_look:
                self._confirmed.clear()
            elif due:
                break
            else:
                self._report_progress(verdict)
                self._pause(view, min(stable_at, self._began + self._timeout))
        if self._may_give_up:
            return Verdict(False, verdict.seen)
        raise self._give_up(view, verdict, met_since)

    def _evaluate(self) -> tuple[View, Verdict, bool]:
        """The verdict, and whether all that it rests on is at least as new as the start of the wait."""
        while True:
            view = View(self._mirror, self._collector.recorder.namespace)
            try:
                verdict, self._denied = self._wait.check(view), None
            except ApiError as error:
                self._denied = error if error.status == 401 else None
                verdict = Verdict(False, str(error))
            doubted = [
                read for read in view.reads if self._confirmed.get(read) != read[0].connection or not read[0].live
            ]
            if not all(map(self._confirm, doubted)):
                return view, verdict, False
            if all(feed.revision == revision for (feed, _), revision in view.reads.items()) or not doubted:
                if verdict.seen and verdict.seen != self._seen and not self._quiet:
                    self._waiter.steps.note(verdict.seen)
                self._seen = verdict.seen
                self._wait.on_current()
                return view, verdict, True

    def _confirm(self, read: Read) -> bool:
        feed, name = read
        connection = feed.connection
        if not feed.live or not feed.confirm(name):
            return False
        self._confirmed[read] = connection
        return True

    def _pause(self, view: View, until: float) -> None:
        """Sleep until something that the check read has changed, or it is time to look again."""
        unsure = any(feed.live and self._confirmed.get((feed, name)) != feed.connection for feed, name in view.reads)
        interval = self._wait.every or (1 if unsure or not view.reads else _PULSE)
        until = min(until, time.monotonic() + interval, self._pulsed + _PULSE if view.reads else until)
        if self._early:
            until = min(until, self._diagnose_at)

        def moved() -> bool:
            changed = not self._wait.every and any(feed.revision != seen for (feed, _), seen in view.reads.items())
            return changed or self._mirror.closed or self._wait.cancelled.is_set()

        with self._mirror.changed:
            self._mirror.changed.wait_for(moved, max(until - time.monotonic(), 0))
        if view.reads and time.monotonic() >= self._pulsed + _PULSE:
            self._pulsed = time.monotonic()
            self._confirmed.pop(next(iter(view.reads)), None)

    def _report_progress(self, verdict: Verdict) -> None:
        if verdict or self._quiet or time.monotonic() < self._reported + _REPORT_EVERY:
            return
        self._reported = time.monotonic()
        reason = self._collector.suspect(self._wait.subject) or verdict.seen or "nothing is known"
        self._waiter.steps.note(f"Still waiting after {self._reported - self._began:.0f} s: {reason}", progress=True)

    def _is_hopeless(self, verdict: Verdict) -> bool:
        began = time.monotonic()
        if not self._early or began < self._diagnose_at:
            return False
        collector = self._collector
        try:
            snapshot = collector.recorder.snapshot()
            findings = (
                [] if verdict or collector.recorder.is_healing() else collector.findings(snapshot, self._wait.subject)
            )
            return self._early.hopeless(snapshot, findings, collector.recorder.last_healed) is not None
        except Exception as error:  # a bug in a rule must not end a wait that would have succeeded
            self._waiter.steps.note(f"Early stop is off for this wait: {type(error).__name__}: {error}")
            self._early = None
            return False
        finally:
            self._diagnose_at = time.monotonic() + max(_DIAGNOSE_EVERY, 10 * (time.monotonic() - began))

    def _give_up(self, view: View, verdict: Verdict, met_since: float | None) -> SeatrialError:
        now = time.monotonic()
        seen = verdict.seen or "nothing is known"
        if met_since:
            seen += f"; that has held for {now - met_since:.0f} s of {self._wait.stable_for:.0f} s"
        early = ", as waiting longer would not help," if now < self._began + self._timeout else ""
        headline = (
            f"Gave up after {now - self._began:.0f} s of {self._timeout:.0f} s{early} waiting for {self._wait.what}"
        )
        if denied := self._denied or next((feed.denied for feed, _ in view.reads if feed.denied), None):
            return InfrastructureError(f"{denied}\n{headline}, which could not be checked")
        return self._fail(self._wait.failure, f"{headline}\nLast seen{_age_of(view)}: {seen}")

    def _fail(self, kind: type[SeatrialError], headline: str) -> SeatrialError:
        return self._collector.explained(kind, headline, self._wait.subject)


def _age_of(view: View) -> str:
    feeds = [feed for feed, _ in view.reads]
    if not feeds:
        return " just now"
    if broken := next((feed for feed in feeds if not feed.listed), None):
        return f" (but {broken.kind.name} could never be listed. {broken.error or 'No answer.'})"
    if lost := [feed for feed in feeds if not feed.live]:
        age = time.time() - min(feed.silent_since for feed in lost)
        return f" {age:.0f} s ago, before contact with the API server was lost"
    return f" {time.time() - max(feed.heard_at for feed in feeds):.0f} s ago"
