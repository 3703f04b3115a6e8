"""The checks that a profile adds to the closing exam."""

from collections.abc import Callable, Iterator, Sequence

from seatrial.model.checks import Check
from seatrial.model.errors import Unsupported
from seatrial.model.objects import Ref
from seatrial.observe.wait.conditions import UNMET, Condition, Verdict

OwnCheck = Callable[[], Verdict | bool | None]
OwnChecks = Sequence[tuple[str, OwnCheck]]


def check_own(checks: OwnChecks, subject: Ref, *, is_whole: bool) -> Iterator[Check]:
    for name, check in checks:
        if not is_whole:
            yield Check("not checked", f"{name}: {subject} is not whole at the end")
            continue
        try:
            met, seen = Condition(f"pass {name}", _answer_of)(check)
        except Unsupported as reason:
            yield Check("not checked", f"{name}: {reason}")
            continue
        except AssertionError as error:  # also a query that the database refuses
            met, seen = False, str(error)
        details = tuple(seen.splitlines()) if seen != UNMET else ()
        yield Check("passed", name, details) if met else Check("failed", f"{subject} fails the check {name}", details)


def _answer_of(check: OwnCheck) -> Verdict | bool:
    """One that only asserts returns nothing."""
    return True if (answer := check()) is None else answer
