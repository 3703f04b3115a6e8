"""How a test, a check or a search's trial ended. Everything that chooses between two endings asks here."""

import enum
from dataclasses import dataclass, field, replace

from seatrial.model.errors import DamagedData, LostWrites, OperatorFailure, SeatrialError, Unsupported, Wrong


class Rank(enum.IntEnum):
    """The order of precedence. A higher one is reported in place of a lower one."""

    PASSED = 0
    SKIPPED = 1
    BROKEN = 2
    """Nothing is known of the operator: the infrastructure failed, a fault had no effect, or the test has a bug."""
    FAILED = 3
    DAMAGED = 4
    """A check of the data failed. From here on, no rerun, xfail or quarantine applies: only a `KnownBug`."""
    LOST = 5


_RANKS = (
    (LostWrites, Rank.LOST),
    (DamagedData, Rank.DAMAGED),
    (AssertionError, Rank.FAILED),
    (Unsupported, Rank.SKIPPED),
)
_RANKS_IN_PYTEST = {"Skipped": Rank.SKIPPED, "XFailed": Rank.SKIPPED, "Failed": Rank.FAILED}
"""By name, since the model imports no pytest."""


@dataclass(frozen=True)
class Outcome:
    rank: Rank = Rank.PASSED
    lines: tuple[str, ...] = ()
    """What went wrong and its likely cause, without the dump that may follow them on the screen."""
    error: BaseException | None = field(default=None, compare=False)

    @classmethod
    def of(cls, error: BaseException | None) -> "Outcome":
        """An error in a clean-up takes the place of the one that was on its way out, but cannot hide damage.

        Nor does a call that turns out to be unsupported make a skip of a failure. `raise ... from` does, on purpose.
        """
        if error is None:
            return cls()
        lines = error.gist if isinstance(error, SeatrialError) else (f"{type(error).__name__}: {error}",)
        own = cls(_rank_of(error), lines, error)
        earlier = gravest(*map(cls.of, (*_members_of(error), error.__context__)))
        skips_by_chance = isinstance(error, Unsupported) and not error.__suppress_context__
        stands = earlier.is_damage or (skips_by_chance and earlier.rank is Rank.FAILED)
        return gravest(own, earlier) if stands else own

    @property
    def is_damage(self) -> bool:
        return self.rank >= Rank.DAMAGED

    @property
    def is_the_operators(self) -> bool:
        """Whether the operator or its database is to blame."""
        return self.is_damage or (self.rank is Rank.FAILED and isinstance(self.error, SeatrialError))

    @property
    def headline(self) -> str:
        return "".join(self.lines[:1]).partition("\n")[0]

    def adding(self, *remarks: str) -> "Outcome":
        """The same ending with more lines under it. Only for one of seatrial's own errors."""
        if not remarks or not isinstance(self.error, SeatrialError):
            return self
        lines = (*self.lines, *(f"  {remark}" for remark in remarks))
        error = type(self.error)("\n".join(lines))
        error.cause, error.role, error.recordings = self.error.cause, self.error.role, self.error.recordings
        error.wrongs = wrongs_in(self.error)
        return replace(self, lines=lines, error=error.with_traceback(self.error.__traceback__))


def gravest(*outcomes: Outcome) -> Outcome:
    """Among equals, the first."""
    return max(outcomes, key=lambda outcome: outcome.rank, default=Outcome())


def wrongs_in(error: BaseException | None) -> tuple[Wrong, ...]:
    """Also those that it has outranked, and those whose place it took on its way out."""
    if error is None:
        return ()
    rank, earlier = _rank_of(error), error.__context__
    if members := _members_of(error):
        own = tuple(wrong for member in members for wrong in wrongs_in(member))
    elif not isinstance(error, SeatrialError):
        own = (Wrong("", f"{type(error).__name__}: {error}"),)
    else:
        cause = error.cause if rank >= Rank.FAILED else ""
        own = error.wrongs or (Wrong(cause, "\n".join(error.gist), rank >= Rank.DAMAGED),)
    if earlier and error.__suppress_context__ and not isinstance(earlier, OperatorFailure):  # it was only reworded
        while (earlier := earlier.__context__) and not isinstance(earlier, AssertionError):
            pass
    own, behind = own if rank > Rank.SKIPPED else (), wrongs_in(earlier)
    return (*own, *(old for old in behind if not any(wrong.repeats(old) for wrong in own)))


def _members_of(error: BaseException) -> tuple[BaseException, ...]:
    """pytest groups the errors of several fixtures' teardowns."""
    return error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _rank_of(error: BaseException) -> Rank:
    if not isinstance(error, Exception):
        return _RANKS_IN_PYTEST.get(type(error).__name__, Rank.BROKEN)
    return next((rank for kind, rank in _RANKS if isinstance(error, kind)), Rank.BROKEN)
