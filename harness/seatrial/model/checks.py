"""The result of a check. Every result is shown, even that a check did not apply."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from seatrial.model.errors import BrokenPromise, OperatorFailure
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

    def as_error(self) -> OperatorFailure:
        return self.error("\n  ".join([self.text, *self.details]))

    def announce(self, steps: Steps, *, summary: bool = True) -> None:
        """Report the result to the terminal's summary, JUnit, Allure and the timeline."""
        text = "; ".join([self.text, *self.details])
        steps.note(f"{self.status}: {text}", summary=summary, check=self.status, when=self.when)


def split_status(line: str) -> tuple[str, str]:
    """Split a line from `announce` into its status and its text. Any other line gets an empty status."""
    status, _, text = line.partition(": ")
    return (status, text) if status in get_args(Status) else ("", line)
