"""The flake history: one SQLite file, to which reading a run again adds nothing."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seatrial.flakes.attempts import Attempt, RunResults
from seatrial.flakes.junit import tests_of_shard
from seatrial.host.stored import refuse_newer
from seatrial.model.errors import UsageError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"seat")
_SCHEMA = f"""
create table runs (id integer primary key, key text unique, label text, build integer, commit_id text, start real);
create table tests (id integer primary key, identity text unique, name text);
create table attempts (
    uuid text, start real, test integer, run integer, status text, signature text, primary key (uuid, start, test, run)
) without rowid;
create table waits (
    run integer, test integer, title text, seconds real, timeout real, primary key (run, test, title)
) without rowid;
pragma application_id = {_APPLICATION_ID};
pragma user_version = {FORMAT_VERSION};
"""
_ORPHANS = """
select 1 from attempts where test not in (select id from tests) or run not in (select id from runs) or status
    not in ('passed', 'failed', 'flaky', 'infrastructure', 'skipped')
union all select 1 from waits where test not in (select id from tests) or run not in (select id from runs)
"""


class Run(NamedTuple):
    id: int
    label: str
    commit: str


@contextlib.contextmanager
def open_history(path: Path | None) -> "Iterator[FlakeHistory]":
    """Without a path, nothing is kept."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path or ":memory:", timeout=60)) as database:
            if not database.execute("pragma user_version").fetchone()[0]:
                _create_if_empty(database)
            version, owner = (
                database.execute(f"pragma {name}").fetchone()[0] for name in ("user_version", "application_id")
            )
            if owner != _APPLICATION_ID:
                raise UsageError(f"{path} is a database, but not a flake history. Name another file.")
            refuse_newer(path, version, FORMAT_VERSION)
            _refuse_damaged(path, database)
            yield FlakeHistory(database)
    except (sqlite3.Error, OSError) as error:
        raise UsageError(f"Cannot use {path} as a flake history: {error}.") from None


def _refuse_damaged(path: Path | None, database: sqlite3.Connection) -> None:
    """SQLite reads zeroed rows without an error, and a write would bury them."""
    try:
        is_whole = database.execute("pragma integrity_check(1)").fetchone() == ("ok",)
        if is_whole and not database.execute(_ORPHANS).fetchone():
            return
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_CORRUPT:
            raise
    raise UsageError(
        f"The flake history {path} is damaged, and was left as it is. "
        "Restore an earlier copy, or move it away and add the runs again."
    )


def _create_if_empty(database: sqlite3.Connection) -> None:
    with database:
        database.execute("begin immediate")  # shards of a build may all find the file new
        if not database.execute("select 1 from sqlite_master").fetchone():
            for statement in _SCHEMA.split(";"):
                database.execute(statement)


class FlakeHistory:
    """Several processes may use one file at once."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._tests: dict[str, int] = {}

    @contextlib.contextmanager
    def unchanging(self) -> Iterator[None]:
        """Every read in the block sees the same runs."""
        with self._database:
            self._database.execute("begin")
            yield

    def add(self, results: RunResults) -> None:
        """An attempt stays in the run that brought it first, however long its file lies in the folder."""
        with self._database as database:
            database.execute("begin immediate")
            self._tests |= database.execute("select identity, id from tests where id > ?", (len(self._tests),))
            homes = [self._run_of(attempt) for attempt in results.attempts]
            fresh = [attempt for attempt, home in zip(results.attempts, homes, strict=True) if home is None]
            if not fresh:
                return
            run = self._run_for(results, fresh, next(filter(None, homes), None))
            for attempt in fresh:
                if attempt.test not in self._tests:
                    added = database.execute("insert into tests values (null, ?, ?)", (attempt.test, attempt.name))
                    self._tests[attempt.test] = added.lastrowid or 0
            rows = [(a.uuid, a.start, self._tests[a.test], run, a.status, a.signature) for a in fresh]
            database.executemany("insert or ignore into attempts values (?, ?, ?, ?, ?, ?)", rows)
            waits = [(run, self._tests[a.test], title, *times) for a in fresh for title, times in a.waits.items()]
            database.executemany("insert or ignore into waits values (?, ?, ?, ?, ?)", waits)

    def runs(self) -> list[Run]:
        """Oldest first: by build number where one counter numbers them all, otherwise by time."""
        rows = self._database.execute("select id, label, commit_id, build, start from runs").fetchall()
        numbered = all(row[3] is not None for row in rows) and len({row[3] for row in rows}) == len(rows)
        return [Run(*row[:3]) for row in sorted(rows, key=lambda row: (row[3] if numbered else row[4], row[0]))]

    def names(self) -> dict[int, str]:
        """Where two tests would look alike, their parameters tell them apart."""
        query = "select id, iif(count(*) over (partition by name) > 1, identity, name) from tests"
        return dict(self._database.execute(query))

    def attempts(self) -> Iterator[tuple[int, int, float, str, str]]:
        """Test, run, start, status and signature. One that is stored under several runs counts in the first."""
        return self._database.execute(
            "select test, min(run), start, status, signature from attempts where status != 'skipped' "
            "group by uuid, start, test"
        )

    def waits_in(self, run: Run) -> Iterator[tuple[int, str, float, float]]:
        return self._database.execute("select test, title, seconds, timeout from waits where run = ?", (run.id,))

    def _run_of(self, attempt: Attempt) -> int | None:
        query = "select run from attempts where uuid = ? and start = ? and test = ?"
        row = self._database.execute(query, (attempt.uuid, attempt.start, self._tests.get(attempt.test))).fetchone()
        return int(row[0]) if row else None

    def _run_for(self, results: RunResults, fresh: list[Attempt], home: int | None) -> int:
        """A nameless run is known by its results: `home` is the run of those that are stored already."""
        database, start = self._database, min((a.start for a in fresh if a.is_dated), default=None)
        if results.key:
            [home] = database.execute("select id from runs where key = ?", (results.key,)).fetchone() or [None]
        elif home:
            query = "select test from attempts where run = ? and status != 'skipped'"
            stored = {test for (test,) in database.execute(query, (home,))}
            if any(self._tests.get(test) in stored for test in tests_of_shard(fresh)):
                home = None  # no late shard of that run, but a new run beside its leftovers
        if home:
            database.execute("update runs set start = ? where id = ? and start > ?", (start, home, start))
            return home
        if start is None:  # it follows all that came before it
            [start] = database.execute("select coalesce(max(start), 0) from runs").fetchone()
        row = results.key or None, results.label, results.order, results.commit, start
        return database.execute("insert into runs values (null, ?, ?, ?, ?, ?)", row).lastrowid or 0
