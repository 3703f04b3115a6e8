"""The result of a check. Every one is shown, so that silence never means passed."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from seatrial.model.errors import BrokenPromise, OperatorFailure
from seatrial.model.steps import Steps

Window = tuple[float, float]
Status = Literal["passed", "failed", "allowed", "not checked"]


@dataclass(frozen=True)
class Check:
    """`allowed` is a finding that the profile's promises do not forbid."""

    status: Status
    text: str
    details: tuple[str, ...] = ()
    when: Window | None = None
    """Of a finding, for the timeline."""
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
        """To the terminal's summary, JUnit, Allure and the timeline."""
        text = "; ".join([self.text, *self.details])
        steps.note(f"{self.status}: {text}", summary=summary, check=self.status, when=self.when)


def split_status(line: str) -> tuple[str, str]:
    """Undoes `announce`. A line that is no check has an empty status."""
    status, _, text = line.partition(": ")
    return (status, text) if status in get_args(Status) else ("", line)
