"""Tries generated changes until the time is up or none is left, and gives the verdict."""

import time
from collections.abc import Sequence

import pytest

from seatrial.handles.cluster import Cluster
from seatrial.model.errors import Inconclusive, UsageError
from seatrial.model.outcome import Outcome
from seatrial.search.changes import verdict
from seatrial.search.changes.batches import Result, Splitter, in_order, next_batch
from seatrial.search.changes.catalogue import Catalogue, from_text
from seatrial.search.changes.coverage import Coverage
from seatrial.search.changes.dry_run import installed_spec
from seatrial.search.changes.trials import Trials
from seatrial.search.terms import Terms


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
    search = _Search(cluster)
    try:
        with search.trials:
            search.run()
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        search.conclude(stopped_by=Outcome.of(error).headline)  # what was found outranks it
        raise
    search.conclude()
    if all(result.status == "unusable" for result in search.results):
        raise Inconclusive("No generated change could be tried. Offer values in the profile's `field_values`.")


class _Search:
    def __init__(self, cluster: Cluster) -> None:
        scope = cluster._scope
        self._cluster, self._terms, self._profile = (
            cluster,
            Terms(scope.settings, "changes", scope.command),
            scope.operator.profile,
        )
        self._replay = from_text(self._terms.replay) if self._terms.replay else {}
        self._coverage = Coverage.of(scope.test, scope.operator.name, *self._profile.kind)
        self._catalogue: Catalogue | None = None
        self._began = time.monotonic()
        self.trials = Trials(cluster)
        self._splitter = Splitter(self.trials.attempt, self._terms.may_narrow_down)
        self.results = self._splitter.results

    def run(self) -> None:
        trials = self.trials
        catalogue = Catalogue.of(installed_spec(self._cluster._access.kube, trials.resource()), self._profile)
        if self._replay:
            if refusal := trials.refusal(batch := catalogue.replayed(self._replay)):
                raise UsageError(f"--seatrial-replay: this change is refused. {refusal}")
            self.results.append(trials.attempt(batch))
            return
        with self._cluster.step("Sort out what a dry run refuses"):
            self._catalogue = catalogue.without_the_refused(trials.refusal)
        every = in_order(self._catalogue.changes, self._coverage.times_tried, self._terms.seed)
        # What failed last time is tried whatever the budget: a red test must not turn green by trying something else.
        failed = [change for change in every if self._coverage.status_of(change) == "failed"]
        for waiting in (failed, [change for change in every if change not in failed]):
            while waiting and (waiting is failed or not self.results or self._terms.may_go_on()):
                batch, before = next_batch(waiting, lambda batch: not trials.refusal(batch)), len(self.results)
                try:
                    self._splitter.sort_out(batch)
                finally:
                    self._coverage.add(self.results[before:])
                waiting[:] = [change for change in waiting if change not in batch]

    def conclude(self, stopped_by: str = "") -> None:
        steps = self._cluster._access.steps
        results: Sequence[Result] = self.results
        checks = list(verdict.checks_of_results(results, time.monotonic() - self._began))
        if self._catalogue:
            states = verdict.state_of_each_field(self._catalogue, self._coverage)
            checks += verdict.checks_of_coverage(states)
            steps.attach("fields.txt", "".join(f"{name}: {state}\n" for name, state in states.items()))
        if self.trials.logins:
            self._cluster.report(
                "passed", f"these could still log in: {', '.join(sorted(map(str, self.trials.logins)))}"
            )
        elif any(result.status == "passed" for result in results):
            self._cluster.report("not checked", "other logins than the workload's: no Secret holds one that works")
        for check in checks:
            check.announce(steps)
        if failure := verdict.failure_of(results, self._terms, stopped_by):
            raise failure
