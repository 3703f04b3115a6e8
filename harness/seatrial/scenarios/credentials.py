"""A new password and a new certificate, each while clients write."""

import base64
from typing import cast

import pytest

from seatrial import Database, Member, PasswordRotation, SecretKey, Tls, Unsupported, Verdict, field_of, ready

from .base import MakeDatabase, Scenarios
from .replacement import replace_a_member

ROTATION_SECONDS = 180


class Credentials(Scenarios):
    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("password_rotation")
    def test_password_rotation(self, database: MakeDatabase) -> None:
        """Every member takes the new password and refuses the old one, and one that restarts can still join."""
        db = database()
        cluster = db.cluster
        with db.writing():
            old = _password_of(db)
            names = _those_with_a_login(db, "the new password")
            cast(PasswordRotation, db.profile).rotate_password(db)
            cluster.wait_for("a new password in the Secret", lambda: _password_of(db) != old, timeout=ROTATION_SECONDS)
            new = _password_of(db)

            def takes_the_new() -> Verdict:
                answers = {member.name: db.try_login(member, password=new) for member in _members(db, names)}
                refusals = [f"{name}: {answer.seen}" for name, answer in answers.items() if not answer]
                return Verdict(len(answers) >= len(names) and not refusals, "; ".join(refusals))

            def refuses_the_old() -> Verdict:
                if open_to := [member.name for member in _members(db, names) if db.try_login(member, password=old)]:
                    return Verdict(False, f"it still works on {', '.join(open_to)}")
                return takes_the_new()  # a member that is down refuses every password

            cluster.wait_for(f"every member of {db} to take the new password", takes_the_new, timeout=ROTATION_SECONDS)
            if (grace := db.profile.promises.old_password_grace) is None:
                cluster.report("not checked", "whether the old password stops working: the profile lets it go on")
            else:
                what = f"every member of {db} to refuse the old password"
                cluster.wait_for(what, refuses_the_old, timeout=ROTATION_SECONDS + grace)
            db.wait(ready)
            replaced = replace_a_member(db, [member.name for member in _members(db, names)], "a password rotation")
            holds = takes_the_new if grace is None else refuses_the_old
            cluster.wait_for(f"the new password to outlive Pod/{replaced}", holds, timeout=ROTATION_SECONDS)
            both = "take the new password" + " and refuse the old one" * (grace is not None)
            cluster.report("passed", f"{len(names)} members {both}, also after Pod/{replaced} was replaced")

    @pytest.mark.maintenance
    @pytest.mark.seatrial_needs("tls")
    def test_certificate_renewal(self, database: MakeDatabase) -> None:
        """Clients verify the server against the operator's authority, and write on while it gets a new certificate."""
        profile = cast(Tls, self.profile)
        db = database(patch=profile.with_tls("db"), name="db", wait=False)
        db.verify_tls(profile.tls_authority(db.name))
        db.wait(ready, timeout=600)
        with db.writing():
            names = _those_with_a_login(db, "the certificate")
            old = {db.certificate(member) for member in _members(db, names)}
            db.cluster.report("passed", f"{len(names)} members serve a certificate that the authority has signed")
            profile.request_new_certificate(db)

            def is_renewed() -> Verdict:
                members = _members(db, names)
                behind = ", ".join(member.name for member in members if db.certificate(member) in old)
                return Verdict(len(members) >= len(names) and not behind, f"the old one is still on {behind or 'none'}")

            db.cluster.wait_for(f"every member of {db} to serve a new certificate", is_renewed, every=2)
            db.wait(ready)
            replaced = replace_a_member(db, [member.name for member in _members(db, names)], "a new certificate")
            db.cluster.wait_for(f"the new certificate to outlive Pod/{replaced}", is_renewed, every=2)
            text = f"{len(names)} members serve a new certificate, which clients verify"
            db.cluster.report("passed", f"{text}, also after Pod/{replaced} was replaced")


def _password_of(db: Database) -> str:
    login = db.profile.connection(db.name).password
    if not isinstance(login, SecretKey):
        raise Unsupported("only a password that the profile's connection() takes from a Secret can be rotated")
    return base64.b64decode(field_of(db.cluster.get("Secret", login.secret), "data", {}).get(login.key, "")).decode()


def _those_with_a_login(db: Database, what: str) -> set[str]:
    """Some kinds of member, such as those that only store, serve no client."""
    answers = {member.name: db.try_login(member) for member in db.members()}
    for name, answer in answers.items():
        if not answer:
            db.cluster.report("not checked", f"{what} on {name}: no client can log in there ({answer.seen})")
    if not any(answers.values()):
        raise Unsupported("the client can log in to no member at its own address")
    return {name for name, answer in answers.items() if answer}


def _members(db: Database, names: set[str]) -> list[Member]:
    """Those of these names, or all once any has been replaced under another name."""
    members = db.members()
    kept = [member for member in members if member.name in names]
    return kept if len(kept) == len(names) else members
