"""The search of related objects: each kind, in each order of moves, is a step."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model.checks import Check
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj
from seatrial.model.wording import counted
from seatrial.profile.capabilities import RelatedObjects
from seatrial.profile.support import require, supports
from seatrial.search.exam import under_the_workload
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import option_to_replay, replay_for
from seatrial.search.kernel.search import Result, Search
from seatrial.search.related.claims import Claims
from seatrial.search.related.moves import MOVES, Moves
from seatrial.search.related.objects import is_named_by_others
from seatrial.search.remembered import run_remembered
from seatrial.search.subject import Subject


class Course(NamedTuple):
    kind: str
    order: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind}:{','.join(self.order)}"

    @property
    def sort(self) -> tuple[str, frozenset[str]]:
        return self.kind, frozenset(self.order)


Batch = Sequence[Course]


def check_related_objects(cluster: Cluster) -> None:
    """Create, copy, change and delete the profile's `related_objects` in every order, also with their database gone.

    Nothing may hang in deletion, crash the operator, or take away a database, role or login that an original claims.

    Example::

        check_related_objects(cluster)

    Raises:
        OperatorFailure: the operator does not handle some order. The message has the option that replays it.
    """
    require(scope_of(cluster).operator.profile, "related_objects")
    run_remembered(cluster, "related", lambda _: RelatedSearch(cluster))


def orders(*, has_secrets: bool, can_demote: bool) -> list[tuple[str, ...]]:
    """One of each sort comes before any second permutation."""
    deletions = [*["delete-secrets"] * has_secrets, "delete-copies", "delete"]
    without_owner = (
        order for order in itertools.permutations(["delete-owner", *deletions]) if "owner" not in order[-1]
    )
    sorts = (
        [("create", "copy", *order) for order in itertools.permutations(deletions)],
        [("create", "change", "delete")],
        [("create", "rotate-secrets", "delete")] * has_secrets,
        [("create", "demote-owner", "delete")] * can_demote,
        [("create", "delete", "demote-owner", "create", "promote-owner", "demote-owner", "delete")] * can_demote,
        [("create", "delete-unseen")],
        [("create", "copy", *order) for order in without_owner],
        [("delete-owner", "create", "delete")],
    )
    return [order for each in itertools.zip_longest(*sorts) for order in each if order]


class RelatedSearch(Search[Course]):
    nothing_checked = "No related object could be tried. The profile's related_objects() must give some."

    def __init__(self, cluster: Cluster) -> None:
        self._subject = Subject(cluster, "related")
        self._replay = courses_from(text) if (text := replay_for("related", scope_of(cluster).settings)) else []
        self._claims: Claims | None = None
        self._claimed: set[str] = set()
        self._failed: set[tuple[str, frozenset[str]]] = set()

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Batch]:
        with self._subject.namespace:
            examples = self._prepare(db := self._subject.database())[1]
            self._kinds = [*dict.fromkeys(obj["kind"] for obj in examples if not is_named_by_others(obj))]
            can_demote = bool(supports(db.profile, "demotion"))
            self._every = [
                Course(kind, order)
                for order in orders(has_secrets=any(map(is_named_by_others, examples)), can_demote=can_demote)
                for kind in self._kinds
                # A demotion is a patch of the resource too, and one might undo the other.
                if kind != db.profile.kind.name or "demote-owner" not in order
            ]
            yield self._every

    def replayed(self) -> list[Batch]:
        if unknown := {course.kind for course in self._replay} - {*self._kinds}:
            raise UsageError(f"--seatrial-replay: there is no {min(unknown)}. The kinds are {', '.join(self._kinds)}.")
        if {"demote-owner", "promote-owner"} & {move for course in self._replay for move in course.order}:
            require(self._subject.database().profile, "demotion")
        return [self._replay] if self._replay else []

    def draw(self, waiting: Batch) -> Batch:
        """Moves that have failed come last in their other orders, which would mostly find the same again."""
        waiting = [course for course in waiting if course.sort not in self._failed] or waiting
        return [course for course in waiting if course.order == waiting[0].order]

    def play(self, trial: Batch) -> Result[Course]:
        def play(db: Database) -> None:
            claims, examples = self._prepare(db)
            kinds = {course.kind for course in trial}
            try:
                Moves(claims, [o for o in examples if o["kind"] in kinds or is_named_by_others(o)]).play(trial[0].order)
            finally:
                self._claimed |= claims.ever_held

        if (result := self._subject.play(trial, play)).failure and len(trial) == 1:
            self._failed.add(trial[0].sort)
        return result

    def suspects(self, trial: Batch, failure: Failure) -> Sequence[Batch]:
        named = [course for course in trial if any(f"{course.kind}/" in line for line in failure.lines)]
        others = [course for course in trial if course not in named]
        parts = [[course] for course in named] + [others] if named else [[course] for course in trial]
        return [part for part in parts if 0 < len(part) < len(trial)]

    def checks(self, results: Sequence[Result[Course]], *, was_stopped: bool) -> Iterator[Check]:
        if passed := [course for result in results if result.status == "passed" for course in result.trial]:
            kinds = ", ".join(dict.fromkeys(course.kind for course in passed))
            yield Check(
                "passed", f"{counted(len({course.order for course in passed}), 'order')} of {kinds} did no harm"
            )
        if self._claimed:
            yield Check("passed", f"these were watched inside the database: {', '.join(sorted(self._claimed))}")
        else:
            yield Check("not checked", "what the objects claim: they made no database, role or login that shows")
        yield from (Check("failed", _as_text(result.trial)) for result in results if result.status == "failed")
        untried = {*self._every} - {course for result in results for course in result.trial}
        if untried and not self._replay:
            yield Check(
                "not checked", f"{counted(len({course.order for course in untried}), 'order')} left for another run"
            )

    def headline(self, findings: Sequence[Result[Course]]) -> tuple[str, str]:
        kinds = dict.fromkeys(course.kind for result in findings for course in result.trial)
        return f"The operator does not handle its related objects: {', '.join(kinds)}", _as_text(findings[0].trial)

    def describe(self, trial: Batch) -> list[str]:
        return [f"{' with '.join(course.kind for course in trial)}: {', '.join(trial[0].order)}"]

    def replay_option(self, trial: Batch) -> str:
        return option_to_replay("related", _as_text(trial))

    def _prepare(self, db: Database) -> tuple[Claims, Sequence[Obj]]:
        if not self._claims or self._claims.db is not db:
            with under_the_workload(db):  # which makes roles and databases of its own
                pass
            self._examples = cast(RelatedObjects, db.profile).related_objects(db)
            self._claims = Claims(db)
        return self._claims, self._examples


def _as_text(trial: Batch) -> str:
    return f"{'+'.join(course.kind for course in trial)}:{','.join(trial[0].order)}"


def courses_from(text: str) -> list[Course]:
    kinds, _, order = text.partition(":")
    if {*order.split(",")} - {*MOVES}:
        form = f"write related:KIND+KIND:MOVE,MOVE, not related:{text}"
        raise UsageError(f"--seatrial-replay: {form}. The moves are {', '.join(MOVES)}.")
    return [Course(kind, tuple(order.split(","))) for kind in kinds.split("+")]
