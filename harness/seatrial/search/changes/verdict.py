"""Says what a search by generated changes found, and what it did not check."""

from collections import Counter
from collections.abc import Iterator, Sequence

from seatrial.model.checks import Check
from seatrial.model.errors import OperatorFailure
from seatrial.search.changes.batches import Batch, Result
from seatrial.search.changes.catalogue import Catalogue, as_text
from seatrial.search.changes.coverage import Coverage
from seatrial.search.failures import search_failure
from seatrial.search.terms import Terms
from seatrial.workload.checks.case import counted

_COVERED, _UNUSABLE, _WAITING = "covered", "with values that proved unusable", "left for a later run"
_AGAIN = {
    True: "it failed again on a new database",
    False: "it did not fail again on a new database, so it may need luck or timing",
    None: "it was not tried again",
}


def state_of_each_field(catalogue: Catalogue, coverage: Coverage) -> dict[str, str]:
    """A field is covered once some value of it has passed or failed, in this run or an earlier one."""
    ended: dict[str, set[str]] = {}
    for change in catalogue.changes:
        ended.setdefault(change.field.name, set()).add(coverage.status_of(change))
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


def checks_of_results(results: Sequence[Result], seconds: float) -> Iterator[Check]:
    passed = [result for result in results if result.status == "passed"]
    if count := sum(len(result.batch) for result in passed):
        each = seconds / len({change for result in results for change in result.batch})
        text = "gave what creation gives, and could be taken back"
        yield Check("passed", f"{counted(count, 'generated change')} {text} ({each:.0f} s for each one tried)")
    if inert := [change for result in passed for change in result.inert]:
        yield Check("allowed", f"accepted, but no object or login shows it: {_listed(inert)}")
    mixed = [result for result in passed if 1 < len(result.batch) > len(result.inert)]
    if untold := [change.field.name for result in mixed for change in result.batch if not change.word]:
        yield Check("not checked", f"whether each of these alters anything by itself: {', '.join(untold)}")
    for result in results:
        if result.status == "failed":
            yield Check("failed", _listed(result.batch))
        if result.status == "unusable" and result.failure:
            yield Check("not checked", f"{_listed(result.batch)}: {' '.join(result.failure.lines[:3])}")


def failure_of(results: Sequence[Result], terms: Terms, stopped_by: str = "") -> OperatorFailure | None:
    found = [(result, result.failure) for result in results if result.failure and result.status == "failed"]
    if not found:
        return None
    found.sort(key=lambda each: (-each[1].rank, _listed(each[0].batch)))  # a screen shows only so many
    names = [" with ".join(change.field.name for change in result.batch) for result, _ in found]
    lines = [f"The operator does not handle a change of {'; '.join(names)}"]
    lines += [f"The search was stopped by: {stopped_by}"] if stopped_by else []
    for result, failure in found:
        companions = [f"with {other}" for change in result.batch for other in change.companions()]
        lines += ["", *map(str, result.batch), *companions, *failure.described()]
        lines += [] if terms.replay else [f"  {_AGAIN[result.came_again]}"]
        lines.append(f"  replay: {terms.command_to_replay(as_text(result.batch))}")
    return search_failure(lines, [failure for _, failure in found], role=names[0])


def _listed(batch: Batch) -> str:
    return ", ".join(map(str, batch))
