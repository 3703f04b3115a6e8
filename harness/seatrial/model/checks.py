"""The result of a check. Every result is shown, even that a check did not apply."""

from dataclasses import dataclass, replace
from typing import Literal

from seatrial.model.errors import BrokenPromise, OperatorFailure
from seatrial.model.outcome import Outcome
from seatrial.model.steps import Steps

Window = tuple[float, float]
Status = Literal["passed", "failed", "allowed", "not checked"]


@dataclass(frozen=True)
class Check:
    """The status `allowed` means that the check found something, but the profile's promises do not forbid it."""

    status: Status
    text: str
    details: tuple[str, ...] = ()
    when: Window | None = None
    """When the finding happened. The timeline shows it."""
    error: type[OperatorFailure] = BrokenPromise

    def unless(self, promise: str, *, is_made: bool) -> "Check":
        """A failure counts only if the profile makes this promise."""
        if self.status != "failed":
            return self
        if is_made:
            return replace(self, details=(*self.details, f"the promise: {promise}"))
        return replace(self, status="allowed", text=f"{self.text} (the profile does not promise {promise})")

    def waived(self, reason: str) -> "Check":
        return replace(self, status="allowed", text=f"{self.text} (the test allows it: {reason})")

    def as_error(self) -> OperatorFailure:
        return self.error("\n  ".join([self.text, *self.details]))

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.as_error() if self.status == "failed" else None)

    def announce(self, steps: Steps, *, summary: bool = True) -> None:
        """Report the result to the terminal's summary, JUnit, Allure, the timeline and the recording."""
        lines = [self.text, *self.details]
        facts = {"summary": summary, "check": self.status, "lines": lines, "when": self.when}
        cause = {"cause": self.error.cause, "is_damage": self.outcome.is_damage} if self.status == "failed" else {}
        steps.note(f"{self.status}: {'; '.join(lines)}", **facts, **cause)
