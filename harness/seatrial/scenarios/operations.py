"""The operations at whose writes the operator is disturbed."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import ClassVar, NamedTuple, cast

import pytest

from seatrial import Cluster, Condition, Database, Kind, RelatedObjects, Settings, State, Switchover, Unsupported, ready

from .backup_source import Source
from .base import Scenarios
from .disks import doubled_claims, grow_claims
from .operator_upgrades import SETTLE_SECONDS, upgraded_from
from .planned import demoted
from .replacement import replace_pods
from .schedules import due_soon
from .settings import await_setting
from .sizes import other_size

Operation = Callable[[Database], object]

_SECONDS_TO_BEGIN = 3
"""Until the operator's first write. The search then waits for its last."""


class Shipped(NamedTuple):
    run: Operation | None
    needs: tuple[str, ...] = ()
    prelude: Callable[[Cluster], AbstractContextManager[None]] | None = None
    """It changes the operator itself, so the test has the cluster alone."""

    def marks(self) -> list[pytest.MarkDecorator]:
        return [pytest.mark.seatrial_needs(*self.needs), *[pytest.mark.disruptive] * bool(self.prelude)]


def _switch_over(db: Database) -> None:
    old = db.primary().name
    cast(Switchover, db.profile).request_switchover(db, db.replica())
    db.wait(Condition[State]("hand over", lambda state: db.profile.primary(state) not in (None, "", old)))


def _demote_and_promote(db: Database) -> None:
    with demoted(db):
        pass


def _change_a_setting(db: Database) -> None:
    profile = cast(Settings, db.profile)
    if not (setting := profile.setting_to_restart or profile.setting_to_reload):
        raise Unsupported(f"the profile {type(profile).__name__} has no setting_to_restart or setting_to_reload")
    profile.apply_setting(db, *setting)
    await_setting(db, *setting)


def _back_up(db: Database) -> Iterator[None]:
    source = Source.made_of(db)
    yield
    backup = source.completed_or_removed(source.begin("backup")) or source.completed(source.begin("backup"))
    yield
    source.restore_and_check(backup, "restored")


def _restore(db: Database) -> Iterator[None]:
    source = Source.made_of(db)
    with db.writing():
        backup = source.completed(source.begin("backup"))
    yield
    restored = source.restored(backup, "restored")
    yield
    source.check_restored(restored, backup)


def _create_related(db: Database) -> Iterator[None]:
    objects = cast(RelatedObjects, db.profile).related_objects(db)
    yield
    objects, due = due_soon(objects, time.time())
    db.cluster.apply([obj for obj in objects if Kind.of(obj) != db.profile.kind])
    time.sleep(max(due - time.time(), 0) + _SECONDS_TO_BEGIN)


BASIC = {
    "create": Shipped(None),
    "scale": Shipped(lambda db: db.scale(other_size(db)), ("scaling",)),
    "upgrade": Shipped(Database.upgrade, ("upgrade",)),
    "delete": Shipped(Database.delete),
}
EVERY = BASIC | {
    "failover": Shipped(lambda db: replace_pods(db, [db.primary().name], "replace its primary's pod"), ("replica",)),
    "switchover": Shipped(_switch_over, ("switchover", "replica")),
    "demotion": Shipped(_demote_and_promote, ("demotion",)),
    "setting": Shipped(_change_a_setting, ("settings",)),
    "resize": Shipped(lambda db: grow_claims(db, *doubled_claims(db)), ("resizing",)),
    "backup": Shipped(_back_up, ("backups",)),
    "restore": Shipped(_restore, ("backups",)),
    "related": Shipped(_create_related, ("related_objects",)),
    "operator_upgrade": Shipped(
        lambda db: db.wait(ready, timeout=600, stable_for=SETTLE_SECONDS), ("operator_upgrade",), upgraded_from
    ),
}


class WithOperations(Scenarios):
    operations: ClassVar[Mapping[str, Operation]] = {}
    """Your own, by name. Each gets a ready database and changes it, such as `lambda db: db.patch(...)`."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if shipped := {"test_crash_points": BASIC, "test_disturbed_writes": EVERY}.get(metafunc.function.__name__):
            cases = [pytest.param(name, marks=each.marks()) for name, each in self._with_own(shipped).items()]
            metafunc.parametrize("operation", cases)

    def _with_own(self, shipped: Mapping[str, Shipped]) -> dict[str, Shipped]:
        own = self.operations if isinstance(self.operations, Mapping) else {}  # collection names that mistake
        return {**shipped, **{name: Shipped(run) for name, run in own.items()}}


def runs_of(operations: Mapping[str, Shipped]) -> dict[str, Operation | None]:
    return {name: each.run for name, each in operations.items()}
