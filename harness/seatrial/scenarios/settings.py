"""Changes of the database's settings, judged by what its members say."""

import time
from typing import cast

import pytest

from seatrial import Condition, Database, Inconclusive, Settings, State, Unsupported, Verdict, Writes, ready

from .admission import refusal_of
from .base import BRIEF_SECONDS, MakeDatabase, Scenarios
from .replacement import replace_a_member

REACH_SECONDS = 300
HARM_SECONDS = 90
"""Long enough for the kubelet to renew a mounted ConfigMap."""
CONTAINED_SECONDS = 30


class ChangedSettings(Scenarios):
    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("settings")
    def test_settings_reach_every_member(self, database: MakeDatabase) -> None:
        """One that reloads and one that needs a restart each reach every member, and outlive a pod."""
        profile = cast(Settings, self.profile)
        examples = {"setting_to_reload": profile.setting_to_reload, "setting_to_restart": profile.setting_to_restart}
        if not any(examples.values()):
            raise Unsupported(f"the profile {type(profile).__name__} has no {' or '.join(examples)}")
        db, wanted = database(), {}
        with db.writing():
            for attribute, example in examples.items():
                if not example:
                    db.cluster.report("not checked", f"a {attribute}: the profile names none")
                    continue
                name, wanted[example[0]] = example
                if wanted[name] in _answers(db, name).values():
                    raise Inconclusive(f"{name} is {wanted[name]} already. Give {attribute} another value.")
                profile.apply_setting(db, name, wanted[name])
                db.wait(ready, timeout=600)
                count = await_setting(db, name, wanted[name])
                db.wait(ready)
                db.cluster.report("passed", f"{count} members say that {name} is {wanted[name]}")
            replaced = replace_a_member(db, _answers(db, next(iter(wanted))), "a change of settings")
            for name, value in wanted.items():
                await_setting(db, name, value)
            db.cluster.report("passed", f"{' and '.join(wanted)} outlived the deletion of Pod/{replaced}")

    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("settings", "replica")
    def test_bad_setting_taken_back(self, database: MakeDatabase) -> None:
        """A setting with which no member can start spares the last healthy ones, and going back mends the rest."""
        profile = cast(Settings, self.profile)
        if not profile.setting_to_break:
            raise Unsupported(f"the profile {type(profile).__name__} has no setting_to_break")
        db, (name, value) = database(), profile.setting_to_break
        with db.writing() as writes:
            primary, setting = db.primary().name, f"{name}={value}"
            db.expect_outage("the bad setting")
            if refusal := refusal_of(db, lambda: profile.apply_setting(db, name, value)):
                db.cluster.report("not checked", f"going back from a bad setting: it was refused. {refusal}")
            else:
                is_tried = db.happens(Condition("try the bad setting on a member", _is_harmed), within=HARM_SECONDS)
                if not (stopped := _stopped_by(db, setting) if is_tried else set()):
                    why = f"{setting} kept no member from starting, so this test has checked nothing"
                    db.cluster.report("not checked", f"a bad setting: {why}")
                else:
                    _check_the_others(db, writes, setting, stopped, primary)
                profile.apply_setting(db, name, None)
            db.wait(ready, timeout=600, early_stop=False)  # it begins broken


def _answers(db: Database, name: str) -> dict[str, str]:
    answers = {member.name: cast(Settings, db.profile).read_setting(db, member, name) for member in db.members()}
    return {member: str(answer) for member, answer in answers.items() if answer is not None}


def await_setting(db: Database, name: str, value: str) -> int:
    answers: dict[str, str] = {}

    def has_reached_all() -> Verdict:
        nonlocal answers
        if len(db.members()) < db.profile.member_count(db.spec):
            return Verdict(False, "a member is missing")
        if not (answers := _answers(db, name)):
            raise Inconclusive(f"The profile's read_setting() gives None for {name} on every member.")
        others = [f"{member} says {answer}" for member, answer in answers.items() if answer != value]
        return Verdict(not others, ", ".join(others))

    db.cluster.wait_for(
        f"{name} to be {value} on every member of {db}", has_reached_all, timeout=REACH_SECONDS, every=2
    )
    return len(answers)


def _is_harmed(state: State) -> Verdict:
    return Verdict(not all(member.is_ready for member in state.members))


def _stopped_by(db: Database, setting: str) -> set[str]:
    """The members that stay down. One that merely restarts comes back. Another must be healthy all the while."""
    down: set[str] = set()
    has_recovered = False

    def is_alive(state: State) -> Verdict:
        nonlocal down, has_recovered
        up = {member.name for member in state.members if member.is_ready}
        has_recovered |= bool(down & up)
        down = {member.name for member in state.members} - up
        healthy = [member.name for member in state.members if member.is_ready and db.profile.stores_data(member)]
        return Verdict(bool(healthy), f"ready: {', '.join(healthy)}" if healthy else "no member is ready")

    db.holds(Condition(f"keep a healthy member under {setting}", is_alive), seconds=CONTAINED_SECONDS)
    return set() if has_recovered else down


def _check_the_others(db: Database, writes: Writes, setting: str, stopped: set[str], primary: str) -> None:
    text = f"{setting} stopped {', '.join(sorted(stopped))}"
    may_wait = primary not in stopped and not db.profile.promises.writes_without_replica
    if may_wait and writes.longest_gap(since=time.time() - BRIEF_SECONDS) > BRIEF_SECONDS / 2:
        db.cluster.report("allowed", f"{text}, and writes waited (the profile does not promise writes_without_replica)")
    else:
        writes.wait_flowing()
        db.cluster.report("passed", f"{text}; the others went on taking writes")
