"""Words the diagnosis under a failed check, which has shown whose fault it is whatever the rules find."""

import re

from seatrial.model.errors import BrokenPromise
from seatrial.model.outcome import Outcome, Rank

_NO_FINDING = re.compile(r"^Cause unknown:.*\n?", re.M)
_SYMPTOM = re.compile(r"^Cause unknown, but", re.M)
_CAUSE = re.compile(r"^Likely cause:", re.M)
_AT_THE_END = "At the end of the test:"
_DEEDS = {Rank.LOST: "acknowledged writes were not kept", Rank.DAMAGED: "the data is not what was written"}


def with_blame(error: BaseException, diagnosis: str) -> str:
    outcome = Outcome.of(error)
    if not outcome.is_damage and not isinstance(error, BrokenPromise):
        return diagnosis
    if outcome.is_damage:  # the diagnosis is of the test's end, which may be long after the damage
        diagnosis = _CAUSE.sub(_AT_THE_END, diagnosis)
    blame = f"The operator or its database is to blame: {_DEEDS.get(outcome.rank, 'a promise was not kept')}."
    return f"{blame}\n{_SYMPTOM.sub(_AT_THE_END, _NO_FINDING.sub('', diagnosis))}".strip()
