"""How failures are grouped in Allure. Each message ends in a line that names its cause."""

import re
from typing import NamedTuple

_CAUSE_LINE = re.compile(r"^Cause: (\S+)(?: \((.*)\))?$", re.M)


class Category(NamedTuple):
    name: str
    statuses: tuple[str, ...]
    causes: str
    """A regular expression that Java, JavaScript and Python read alike."""

    @property
    def message_pattern(self) -> str:
        return rf"[\s\S]*\nCause: (?:{self.causes})(?: \(.*\))?"


def _disjoint(*listed: tuple[str, str, str]) -> list[Category]:
    """Allure 2 lists a test under every category that matches, so each excludes those before it."""
    categories: list[Category] = []
    taken: list[tuple[str, str]] = []
    for name, status, causes in listed:
        before = "|".join(earlier for other, earlier in taken if other == status)
        categories.append(Category(name, (status,), (f"(?!(?:{before})(?: |$))" if before else "") + f"(?:{causes})"))
        taken.append((status, causes))
    return categories


CATEGORIES = _disjoint(
    ("Operator: lost writes", "failed", "lost-writes"),
    ("Operator: broken promise", "failed", "broken-promise"),
    ("Operator: does not survive a crash", "failed", "crash-point"),
    ("Operator: found by a search", "failed", "search"),
    ("Operator: members do not start or stay up", "failed", r"(?:container|image|config|admission)\.\S+"),
    ("Operator: members are not placed", "failed", r"(?:scheduling|storage)\.\S+"),
    ("Operator: Service leads nowhere", "failed", r"service\.\S+"),
    ("Operator: timed out, cause unknown", "failed", "timeout"),
    ("Operator: stuck or failing", "failed", r"\S+"),
    ("Inconclusive: nothing was proved", "broken", "inconclusive"),
    ("Usage: an option or a profile is wrong", "broken", "usage"),
    ("Infrastructure", "broken", r"\S+"),
)


def cause_line(cause: str, role: str) -> str:
    return f"Cause: {cause}" + (f" ({role})" if role else "")


def read_cause_line(message: str) -> tuple[str, str] | None:
    found = _CAUSE_LINE.findall(message)
    return found[-1] if found else None


def for_allure_2() -> list[dict[str, object]]:
    return [{"name": c.name, "matchedStatuses": c.statuses, "messageRegex": c.message_pattern} for c in CATEGORIES]
