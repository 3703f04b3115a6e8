"""The search by generated changes: each value of a field is a step."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.checks import Check
from seatrial.model.errors import OperatorFailure, UsageError
from seatrial.model.outcome import Outcome, wrongs_in
from seatrial.search.changes import coverage
from seatrial.search.changes.batches import Batch, halves, in_order, next_batch
from seatrial.search.changes.catalogue import Catalogue, as_text, from_text
from seatrial.search.changes.dry_run import installed_spec
from seatrial.search.changes.examples import Examples
from seatrial.search.changes.specimen import specimen_in
from seatrial.search.changes.trials import Trials
from seatrial.search.changes.values import Change
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.options import option_to_replay, replay_for, seed_of
from seatrial.search.kernel.search import Result, Search
from seatrial.search.remembered import run_remembered


def check_generated_changes(cluster: Cluster) -> None:
    """Change fields that are chosen from the CRD, compare the database with one created so, and take the change back.

    It goes on where the last run on this machine stopped, for as long as `--seatrial-search-budget` says.

    Example::

        check_generated_changes(cluster)

    Raises:
        OperatorFailure: the operator does not handle some change. The message has the option that replays it.
        LostWrites: writes were lost in one.
        Inconclusive: no change could be tried.
    """
    run_remembered(cluster, "changes", functools.partial(GeneratedChanges, cluster))


class GeneratedChanges(Search[Change]):
    nothing_checked = "No generated change could be tried. Offer values in the profile's `field_values`."
    always_shrinks = True

    def __init__(self, cluster: Cluster, memory: Memory) -> None:
        self._scope, self._memory = scope_of(cluster), memory
        self._examples = Examples.of(self._scope.operator.profile)
        new = functools.partial(specimen_in, cluster, self._examples.named)
        self._trials = Trials(new, self._scope.access.steps, self._put_off)
        self._replay = from_text(text) if (text := replay_for("changes", self._scope.settings)) else {}
        self._began = time.monotonic()

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Batch]:
        scope, trials = self._scope, self._trials
        with trials:
            spec = installed_spec(scope.access.kube, trials.resource())
            self._catalogue = Catalogue.of(spec, scope.operator.profile, self._examples.parts)
            if not self._replay:
                with scope.access.steps.step("Sort out what a dry run refuses"):
                    self._catalogue = self._catalogue.without_the_refused(trials.refusal)
            yield in_order(self._catalogue.changes, self._memory.times_tried, seed_of(scope.settings))

    def replayed(self) -> list[Batch]:
        if (batch := self._catalogue.replayed(self._replay)) and (refusal := self._trials.refusal(batch)):
            raise UsageError(f"--seatrial-replay: this change is refused. {refusal}")
        return [batch] if batch else []

    def draw(self, waiting: Batch) -> Batch:
        return next_batch(waiting, lambda batch: not self._trials.refusal(batch))

    def play(self, trial: Batch) -> Result[Change]:
        return self._trials.attempt(trial)

    def suspects(self, trial: Batch, failure: Failure) -> Sequence[Batch]:
        return halves(trial, failure) if len(trial) > 1 else ()

    def checks(self, results: Sequence[Result[Change]], *, was_stopped: bool) -> Iterator[Check]:
        if logins := self._trials.logins:
            yield Check("passed", f"these could still log in: {', '.join(sorted(map(str, logins)))}")
        elif any(result.status == "passed" for result in results):
            yield Check("not checked", "other logins than the workload's: no Secret holds one that works")
        yield from coverage.checks_of_results(results, self._trials.inert, time.monotonic() - self._began)
        if not self._replay:
            states = coverage.state_of_each_field(self._catalogue, self._memory)
            self._scope.access.steps.attach(
                "fields.txt", "".join(f"{name}: {state}\n" for name, state in states.items())
            )
            yield from coverage.checks_of_coverage(states)
            yield from self._examples.checks()

    def headline(self, findings: Sequence[Result[Change]]) -> tuple[str, str]:
        names = [" with ".join(change.field.name for change in result.trial) for result in findings]
        return f"The operator does not handle a change of {'; '.join(names)}", names[0]

    def describe(self, trial: Batch) -> list[str]:
        return [*map(str, trial), *(f"with {other}" for change in trial for other in change.companions())]

    def replay_option(self, trial: Batch) -> str:
        return option_to_replay("changes", as_text(trial))

    def _put_off(self, error: OperatorFailure, recording: str) -> bool:
        doing = "in the calibration of the search, which restarts members and changes nothing"
        error.wrongs = tuple(wrong.during(doing) for wrong in wrongs_in(error))
        if is_known := self._scope.known_bugs.accept(error.wrongs):
            self._scope.checks.put_off(Outcome.of(error).adding(doing, f"recording: {recording}"))
        return is_known
