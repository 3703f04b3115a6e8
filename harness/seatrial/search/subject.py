"""A database that one trial after another uses, for as long as they leave it whole."""

import contextlib
import itertools
from collections.abc import Callable, Sequence

from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.model.errors import Inconclusive
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.search import Result, Step

_TRIALS_FOR_ONE_DATABASE = 20
"""Its table grows, and is read whole after each."""


class Unusable(Inconclusive):
    """The trial is no fair test of the operator."""


class Subject:
    def __init__(self, cluster: Cluster, title: str, prepare: Callable[[Cluster], None] = lambda _: None) -> None:
        """`prepare` gets each new namespace."""
        self._prepare = prepare
        self.namespace = contextlib.ExitStack()
        """Leave it at the end of the search."""
        self._cluster, self._titles = cluster, (f"{title}-{number}" for number in itertools.count(1))
        self._db: Database | None = None
        self._trials = itertools.count(1)

    def database(self) -> Database:
        """One that cannot be created is an error, and not a finding."""
        if not self._db:
            self._prepare(own := self.namespace.enter_context(self._cluster.another_namespace(next(self._titles))))
            self._db = Database(own)
        return self._db

    def play(self, trial: Sequence[Step], action: Callable[[Database], object]) -> Result[Step]:
        db, self._db = self.database(), None
        recording = str(scope_of(db.cluster).access.recorder.folder)
        try:
            with self.namespace.pop_all() as namespace:  # which an error closes
                action(db)
                if next(self._trials) % _TRIALS_FOR_ONE_DATABASE and db.cluster.get(db.profile.kind, db.name):
                    self._db = db
                    self.namespace.push(namespace.pop_all())
        except Unusable as error:
            return Result(trial, "unusable", Failure(error.gist, recording=recording))
        except Exception as error:
            return Result(trial, "failed", Failure.of(error, recording, scope_of(self._cluster).access.steps))
        return Result(trial, "passed")
