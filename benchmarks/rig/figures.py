"""A measurement beside its target."""

from dataclasses import KW_ONLY, dataclass

_LINEAR = 12
"""Ten times the input may cost ten times as much, and a fifth more for noise."""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    """A bool is a claim, which has no other target than to be true."""
    unit: str = ""
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def holds(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return self.value is not False and not too_low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        if isinstance(self.value, bool):
            return f"{'holds' if self.holds else 'MISSED':8}{self.what}"
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        target = ", ".join(f"{words} {self._amount(bound)}" for words, bound in bounds if bound is not None)
        verdict = "" if not target else "holds" if self.holds else "MISSED"
        notes = "; ".join(filter(None, [target and f"target: {target}", self.detail]))
        return f"{verdict:8}{self.what}: {self._amount(self.value)}" + (f" ({notes})" if notes else "")

    def _amount(self, value: float) -> str:
        return f"{f'{value:,.0f}' if abs(value) >= 100 else f'{value:.3g}'} {self.unit}".strip()


def growth(what: str, by_size: list[float]) -> list[Figure]:
    """From the usual size to ten times it; nothing if only one was run."""
    if len(by_size) < 2:
        return []
    return [Figure(f"growth of {what} for ten times the input", by_size[1] / by_size[0], "times", at_most=_LINEAR)]
