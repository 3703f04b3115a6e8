"""The search of awkward texts: each text in each field is a step."""

import contextlib
import json
from collections.abc import Iterator, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.objects import name_of
from seatrial.search.awkward import TEXTS
from seatrial.search.changes.catalogue import mined_changes
from seatrial.search.changes.dry_run import installed_spec
from seatrial.search.changes.examples import Examples, offer
from seatrial.search.changes.schema import Path
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import option_to_replay, replay_for
from seatrial.search.kernel.search import Result, Search
from seatrial.search.reactions import check_for_panics
from seatrial.search.remembered import run_remembered
from seatrial.search.subject import Subject
from seatrial.search.texts.places import places_in
from seatrial.search.texts.trial import Text, Trial

Batch = Sequence[Text]
MOST_TOGETHER = 8


def check_awkward_texts(cluster: Cluster) -> None:
    """Put quotes, newlines, `..` and other awkward texts into the resource's fields, and take them back.

    Each must be refused, or do no lasting harm: no crash of the operator, no lost write, no file outside its folder.

    Example::

        check_awkward_texts(cluster)

    Raises:
        OperatorFailure: the operator does not handle some text. The message has the option that replays it.
        Unsupported: the resource has no field for free text, which skips the test.
    """
    run_remembered(cluster, "texts", lambda _: TextSearch(cluster))


class TextSearch(Search[Text]):
    nothing_checked = "No awkward text could be tried."

    def __init__(self, cluster: Cluster) -> None:
        self._scope, self._examples = scope_of(cluster), Examples.of(scope_of(cluster).operator.profile)
        self._subject = Subject(cluster, "texts", lambda own: offer(own, self._examples.named))
        self._replay = texts_from(text) if (text := replay_for("texts", self._scope.settings)) else []
        self._refused: set[Text] = set()
        self._upsetting: dict[Text, str] = {}
        self._touchy: set[Path] = set()
        """A text has failed or upset the database there. Their others would spoil every batch, so they come last."""
        self._could_not_look = False

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Batch]:
        with self._subject.namespace:
            trial = Trial(db := self._subject.database())
            spec = installed_spec(self._scope.access.kube, trial.before)
            mined = [
                each for each in mined_changes(spec, db.profile, self._examples.parts) if not trial.refusal([each])
            ]
            existing = {name_of(obj) for kind in (kinds.SECRET, kinds.CONFIG_MAP) for obj in db.cluster.list(kind)}
            self._every = [
                Text(place, name) for place in places_in(spec, db.profile, mined, existing) for name in TEXTS
            ]
            if not self._every:
                raise Unsupported(f"a {db.profile.kind.name} has no field for free text")
            yield self._every

    def replayed(self) -> list[Batch]:
        known = {str(text): text for text in self._every}
        if unknown := [name for name in self._replay if name not in known]:
            field = unknown[0].rpartition("=")[0]
            raise UsageError(f"--seatrial-replay: {field} takes no free text. Name the same `examples` as the search.")
        return [[known[name] for name in self._replay]] if self._replay else []

    def draw(self, waiting: Batch) -> Batch:
        """One for each part of the spec. But first those that are refused on the way, which cost nothing."""
        trial, accepted, refused = Trial(self._subject.database()), dict[str | int, Text](), []
        for text in [text for text in waiting if text.place.family not in self._touchy] or waiting[:1]:
            if len(accepted) == MOST_TOGETHER:
                break
            if text.place.path[1] not in accepted:
                if trial.refusal([text.change]):
                    refused.append(text)
                elif not accepted or not trial.refusal([each.change for each in (*accepted.values(), text)]):
                    accepted[text.place.path[1]] = text
        return refused or list(accepted.values())

    def play(self, trial: Batch) -> Result[Text]:
        upset: list[str] = []

        def play(db: Database) -> None:
            session = Trial(db)
            self._refused |= {text for text in trial if session.refusal([text.change])}
            check_for_panics(db.cluster, session.began)  # of its webhook
            if accepted := [text for text in trial if text not in self._refused]:
                was_ready = session.play(accepted)
                self._could_not_look |= session.could_not_look
                upset.extend([] if was_ready else [was_ready.seen])

        result = self._subject.play(trial, play)
        if len(trial) == 1 and (upset or result.failure):
            self._touchy.add(trial[0].place.family)
        if upset and result.status == "passed":
            if len(trial) > 1:  # an operator that is stuck on one text may never have looked at the others
                return Result(trial, "unusable", Failure((f"it was not ready with them: {upset[0]}",)))
            self._upsetting[trial[0]] = upset[0]
        return result

    def suspects(self, trial: Batch, failure: Failure) -> Sequence[Batch]:
        half = len(trial) // 2
        return (trial[:half], trial[half:]) if half else ()

    def checks(self, results: Sequence[Result[Text]], *, was_stopped: bool) -> Iterator[Check]:
        passed = {text for result in results if result.status == "passed" for text in result.trial}
        if passed:
            counts = len(passed & self._refused), len(passed - self._refused)
            yield Check("passed", "awkward texts: {} refused, and {} without lasting harm".format(*counts))
        if details := tuple(f"{text}: {why}" for text, why in self._upsetting.items()):
            yield Check("allowed", f"with {len(details)} of them, the database was not ready for the time", details)
        for result in results:
            if result.failure:
                why = f": {' '.join(result.failure.lines[:3])}" * (result.status == "unusable")
                yield Check("not checked" if why else "failed", _as_text(result.trial) + why)
        if self._could_not_look:
            yield Check("not checked", "where some texts with `..` led: `find` could not run in a member")
        if not self._replay:
            if untried := {*self._every} - {text for result in results for text in result.trial}:
                yield Check("not checked", f"{len(untried)} of {len(self._every)} texts, left for another run")
            yield from self._examples.checks()

    def headline(self, findings: Sequence[Result[Text]]) -> tuple[str, str]:
        names = [" with ".join(text.place.name for text in result.trial) for result in findings]
        return f"The operator does not handle an awkward text in {'; '.join(dict.fromkeys(names))}", names[0]

    def describe(self, trial: Batch) -> list[str]:
        return [f"{text.place.name} = {json.dumps(TEXTS[text.name][:40], ensure_ascii=False)}" for text in trial]

    def replay_option(self, trial: Batch) -> str:
        return option_to_replay("texts", _as_text(trial))


def _as_text(trial: Batch) -> str:
    return ",".join(map(str, trial))


def texts_from(text: str) -> list[str]:
    if any(name.rpartition("=")[2] not in TEXTS for name in text.split(",")):
        form = f"write texts:FIELD=TEXT,FIELD=TEXT, not texts:{text}"
        raise UsageError(f"--seatrial-replay: {form}. The texts are {', '.join(TEXTS)}.")
    return text.split(",")
