"""Says what a search by generated changes has covered, and what it has not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from seatrial.model.checks import Check
from seatrial.model.wording import counted
from seatrial.search.changes.batches import Batch
from seatrial.search.changes.catalogue import Catalogue
from seatrial.search.changes.values import Change
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.search import Result

_COVERED, _UNUSABLE, _WAITING = "covered", "with values that proved unusable", "left for a later run"


def state_of_each_field(catalogue: Catalogue, memory: Memory) -> dict[str, str]:
    """A field is covered once some value of it has passed or failed, in this run or an earlier one."""
    ended: dict[str, set[str]] = {}
    for change in catalogue.changes:
        ended.setdefault(change.field.name, set()).add(memory.status_of(change))
    states = {
        name: _COVERED if statuses & {"passed", "failed"} else _WAITING if "" in statuses else _UNUSABLE
        for name, statuses in ended.items()
    }
    return dict(sorted({**catalogue.left_out, **states}.items()))


def checks_of_coverage(states: dict[str, str]) -> Iterator[Check]:
    counts = Counter(states.values())
    covered = counts.pop(_COVERED, 0)
    yield Check("passed" if covered else "not checked", f"{covered} of {len(states)} fields covered so far")
    if counts:
        reasons = ", ".join(f"{count} {reason}" for reason, count in counts.most_common())
        yield Check("not checked", f"the other fields: {reasons}")


def checks_of_results(results: Sequence[Result[Change]], inert: Batch, seconds: float) -> Iterator[Check]:
    passed = [result for result in results if result.status == "passed"]
    if count := sum(len(result.trial) for result in passed):
        each = seconds / len({change for result in results for change in result.trial})
        text = "gave what creation gives, and could be taken back"
        yield Check("passed", f"{counted(count, 'generated change')} {text} ({each:.0f} s for each one tried)")
    if inert:
        yield Check("allowed", f"accepted, but no object or login shows it: {_listed(inert)}")
    mixed = [result for result in passed if len(result.trial) > 1 and not set(result.trial) <= set(inert)]
    if untold := [change.field.name for result in mixed for change in result.trial if not change.word]:
        yield Check("not checked", f"whether each of these alters anything by itself: {', '.join(untold)}")
    for result in results:
        if result.status == "failed":
            yield Check("failed", _listed(result.trial))
        if result.status == "unusable" and result.failure:
            yield Check("not checked", f"{_listed(result.trial)}: {' '.join(result.failure.lines[:3])}")


def _listed(batch: Batch) -> str:
    return ", ".join(map(str, batch))
