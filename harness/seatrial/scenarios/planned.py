"""Interruptions that somebody asks for, and that may therefore lose nothing."""

import contextlib
import time
from collections.abc import Iterator
from typing import cast

import pytest

from seatrial import (
    Condition,
    Database,
    Demotion,
    LostWrites,
    Pausing,
    State,
    Switchover,
    Verdict,
    Writes,
    field_of,
    ready,
)

from .base import BRIEF_SECONDS, MakeDatabase, Scenarios, report_loss
from .volumes import CLAIM

SWITCHOVER_SECONDS = 180
_LEDGER_LAG_SECONDS = 2


class Planned(Scenarios):
    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("switchover", "replica")
    def test_switchover(self, database: MakeDatabase) -> None:
        """The chosen member becomes the primary within the promised pause. No write is lost, whatever is promised."""
        db, profile = database(), cast(Switchover, self.profile)
        with db.writing() as writes:
            old, chosen, began = db.primary().name, db.replica(), time.time()
            profile.request_switchover(db, chosen)
            named = old

            def has_switched(state: State) -> Verdict:
                nonlocal named
                named = db.profile.primary(state) or ""
                is_right = named == chosen.name if profile.chooses_successor else named not in ("", old)
                return Verdict(is_right, f"the primary is {named or 'nobody'}; {chosen.name} was chosen, after {old}")

            switched = Condition("hand over to the chosen member", has_switched)
            db.wait(switched, timeout=SWITCHOVER_SECONDS)
            db.wait(ready)
            db.holds(switched, seconds=1)
            db.cluster.report("passed", f"switchover from {old} to {_confirmed(db, named)}")
            if not profile.chooses_successor:
                db.cluster.report("not checked", "who takes over: the operator takes no choice of member")
        _assert_none_lost_at_all(db, writes, "a switchover")
        writes.assert_paused_at_most(db.profile.promises.switchover_pause, "the switchover", began)

    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("pausing")
    def test_pause_and_resume(self, database: MakeDatabase) -> None:
        """The pods go, the volumes stay, and every write is there afterwards."""
        db, profile = database(), cast(Pausing, self.profile)
        with db.writing():
            claims = _claims(db, {claim for member in db.members() for claim in member.claims})
            db.expect_outage("the pause")
            profile.request_pause(db)
            stopped = Condition("have no pods", _has_no_pods)
            db.wait(stopped, early_stop=False)
            db.holds(stopped, seconds=BRIEF_SECONDS)
            if gone := ", ".join(sorted(name for name, _ in claims - _claims(db, {name for name, _ in claims}))):
                report_loss(db.cluster, f"{db} lost volume claims while it was paused: {gone}")
            db.cluster.report("passed", f"paused, {db} had no pod and kept its {len(claims)} volume claims")
            profile.request_resume(db)
            db.wait(ready, timeout=600)

    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("demotion")
    def test_demotion_and_promotion(self, database: MakeDatabase) -> None:
        """As a standby it takes no write. Promoted again, it has every write, whatever is promised."""
        db = database()
        with db.writing() as writes, demoted(db):
            time.sleep(_LEDGER_LAG_SECONDS)
            before = writes.acknowledged
            time.sleep(BRIEF_SECONDS)
            if taken := writes.acknowledged - before:
                db.cluster.report("failed", f"{db} says that it is demoted, and has taken {taken} more writes")
            db.cluster.report("passed", f"demoted, {db} took no write")
        _assert_none_lost_at_all(db, writes, "a demotion")


@contextlib.contextmanager
def demoted(db: Database) -> Iterator[None]:
    profile = cast(Demotion, db.profile)
    db.expect_outage("the demotion")
    profile.request_demotion(db)
    db.wait(Condition("be demoted", profile.is_demoted), timeout=SWITCHOVER_SECONDS, early_stop=False)
    yield
    profile.request_promotion(db)
    db.wait(ready, stable_for=BRIEF_SECONDS)  # its new role may take a restart


def _confirmed(db: Database, named: str) -> str:
    """The primary that the operator names, once it says so itself."""
    agrees = Condition[State]("do what its status says", lambda _: db.primary().name == named)
    db.happens(agrees, within=db.profile.promises.switchover_pause)
    if (actual := db.primary().name) != named:
        text = f"{db} names {named} as its primary, but {actual} says that it is"
        db.cluster.report("failed", f"{text}: the switchover changed only the status")
    return actual


def _assert_none_lost_at_all(db: Database, writes: Writes, during: str) -> None:
    writes.assert_none_lost()
    if lost := writes.lost:
        raise LostWrites(
            f"{db} lost {len(lost)} of {writes.acknowledged} acknowledged writes in {during}, "
            f"which must lose none even without `durable`\n  ids: {', '.join(map(str, lost[:8]))}"
        )


def _has_no_pods(state: State) -> Verdict:
    return Verdict(not state.members, f"it has {', '.join(member.name for member in state.members) or 'none'}")


def _claims(db: Database, names: set[str]) -> set[tuple[str, str]]:
    """The name and UID of each that is not being deleted."""
    kept = (claim for claim in db.cluster.list(CLAIM) if not field_of(claim, "metadata.deletionTimestamp"))
    return {
        (claim["metadata"]["name"], claim["metadata"]["uid"]) for claim in kept if claim["metadata"]["name"] in names
    }
