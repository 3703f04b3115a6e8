"""The search of settings: each value of a setting is a step."""

import contextlib
import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.model.checks import Check
from seatrial.model.errors import UsageError
from seatrial.model.wording import counted
from seatrial.profile.profile import objects_of
from seatrial.profile.support import require
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import option_to_replay, replay_for, seed_of
from seatrial.search.kernel.search import Result, Search
from seatrial.search.remembered import run_remembered
from seatrial.search.settings.trial import Trials, answers_of
from seatrial.search.settings.values import Assignment, awkward, other_value, reason_to_leave
from seatrial.search.subject import Subject

Batch = Sequence[Assignment]
MOST_TOGETHER = 32


def check_settings(cluster: Cluster) -> None:
    """Set what the database lists as its settings, and awkward texts, through the profile's `Settings`.

    Each must be refused, or hold on every member, outlive a restart and go back when it is removed.

    Example::

        check_settings(cluster)

    Raises:
        OperatorFailure: the operator does not handle some setting. The message has the option that replays it.
        Unsupported: the database is not PostgreSQL or MariaDB, which skips the test.
    """
    require(scope_of(cluster).operator.profile, "settings")
    run_remembered(cluster, "settings", lambda _: SettingsSearch(cluster))


class SettingsSearch(Search[Assignment]):
    nothing_checked = "No setting could be tried."

    def __init__(self, cluster: Cluster) -> None:
        self._settings, self._subject = scope_of(cluster).settings, Subject(cluster, "settings")
        self._replay = assignments_from(text) if (text := replay_for("settings", self._settings)) else []

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Batch]:
        with self._subject.namespace:
            db = self._subject.database()
            first, *others = answers_of(db).values()
            before = {name: each for name, each in first.items() if all(o.get(name) == each for o in others)}
            self._trials, resource = Trials(before), json.dumps(objects_of(db.profile, db.spec))
            reasons = {name: reason_to_leave(each, resource) for name, each in before.items()}
            self._left_out = Counter(filter(None, reasons.values()))
            plain = [Assignment(name, other_value(before[name])) for name in sorted(before) if not reasons[name]]
            reloading = [each for each in plain if not before[each.name].needs_restart]
            texts = list(awkward(reloading)) if db.profile.connection(db.name).protocol == "postgres" else []
            self._every = [*texts, *random.Random(seed_of(self._settings)).sample(plain, len(plain))]
            yield self._every

    def replayed(self) -> list[Batch]:
        for each in self._replay:
            if (each.smuggled or not each.is_awkward) and (each.smuggled or each.name) not in self._trials.before:
                raise UsageError(f"--seatrial-replay: the database lists no setting {each.name!r}.")
        return [self._replay] if self._replay else []

    def draw(self, waiting: Batch) -> Batch:
        """A restart would hide a setting that fails to reload, and one bad text can spoil a whole file."""

        def sort(each: Assignment) -> tuple[bool, ...]:
            if each.is_awkward:
                return bool(each.smuggled), each.value.isprintable()
            return (self._trials.before[each.name].needs_restart,)

        return [each for each in waiting if sort(each) == sort(waiting[0])][:MOST_TOGETHER]

    def play(self, trial: Batch) -> Result[Assignment]:
        return self._subject.play(trial, partial(self._trials.play, trial))

    def suspects(self, trial: Batch, failure: Failure) -> Sequence[Batch]:
        named = [each for each in trial if any(f"{each}:" in line or each.name in line for line in failure.lines)]
        first = named if 0 < len(named) <= len(trial) // 2 else trial[: len(trial) // 2]
        return (first, [each for each in trial if each not in first]) if first else ()

    def checks(self, results: Sequence[Result[Assignment]], *, was_stopped: bool) -> Iterator[Check]:
        refused, adjusted = self._trials.refused, self._trials.adjusted
        if held := {each for result in results if result.status == "passed" for each in result.trial} - refused:
            yield Check("passed", f"{counted(len(held), 'setting')} held on every member, outlived a pod and went back")
        for text, these in ("refused", refused), ("made into another number by the database", adjusted):
            if these:
                yield Check("allowed", f"{counted(len(these), 'setting')} {text}", tuple(sorted(map(str, these))))
        for result in results:
            if result.failure:
                why = f": {' '.join(result.failure.lines[:3])}" * (result.status == "unusable")
                yield Check("not checked" if why else "failed", ", ".join(map(str, result.trial)) + why)
        if not self._replay:
            untried = {*self._every} - {each for result in results for each in result.trial}
            reasons = self._left_out + Counter({"left for another run": len(untried)})
            yield Check("not checked", f"settings {', '.join(f'{why} ({n})' for why, n in reasons.most_common())}")

    def headline(self, findings: Sequence[Result[Assignment]]) -> tuple[str, str]:
        batches = (result.trial for result in findings)
        names = [f"{first} with {len(others)} more" if others else str(first) for first, *others in batches]
        return f"The operator does not handle the setting {'; '.join(names)}", names[0]

    def describe(self, trial: Batch) -> list[str]:
        return list(map(str, trial))

    def replay_option(self, trial: Batch) -> str:
        return option_to_replay("settings", json.dumps(dict(trial), separators=(",", ":")))


def assignments_from(text: str) -> list[Assignment]:
    with contextlib.suppress(ValueError, RecursionError):
        values = json.loads(text)
        if values and isinstance(values, dict) and all(isinstance(value, str) for value in values.values()):
            return [Assignment(*pair) for pair in values.items()]
    example = """'settings:{"work_mem":"8192"}'"""
    raise UsageError(f"--seatrial-replay: {text} is not a JSON object of names and texts. Write {example}.")
