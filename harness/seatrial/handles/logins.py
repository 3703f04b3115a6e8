"""Questions that take a new connection to one database: passwords, certificates, and another database's rows."""

import contextlib
from typing import TYPE_CHECKING

from seatrial.model.checks import Check
from seatrial.model.errors import DamagedData, Inconclusive, Unsupported, UsageError
from seatrial.model.outcome import gravest
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.workload.checks.copies import check_copy
from seatrial.workload.checks.members import difference
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.history import Read

if TYPE_CHECKING:
    from seatrial.handles.database import Database


def try_login(db: "Database", member: str, password: str | None) -> Verdict:
    try:
        db._clients.visit(member, password=password)
    except NoAnswer as error:
        return Verdict(False, str(error))
    return Verdict(True)


def served_certificate(db: "Database", member: str) -> str:
    if not db._clients.authority:
        raise UsageError("Call verify_tls() before certificate().")
    _, fingerprint = db._clients.visit(member)
    if not fingerprint:
        raise Unsupported(f"the client {db.profile.connection(db.name).protocol} does not connect through target.tls")
    return fingerprint


def assert_copy(db: "Database", source: "Database", since: float, until: float) -> None:
    if source is db or source._clients.blocks:
        raise UsageError("assert_copy_of takes another database, whose `with db.writing()` block has ended.")
    if not source._clients.history.count((0, since)):
        raise Inconclusive(f"{source} acknowledged no write before that time, so an empty copy would pass.")
    reads: list[Read] = []

    def read(_: object) -> Verdict:
        reads.append(db._clients.visit("", source=source._clients)[0])
        return Verdict(True)

    db._clients.until(Wait(what=f"{db} to return the rows of {source}", check=read, subject=db._subject, every=1))
    name = f"the restored {db}"
    checks = check_copy(source._workload.case(), name, reads[-1], since, until)
    if db._clients.know_members and len(db._log.groups()) > 1:
        checks.append(_copied_to_every_member(db, source, name, reads[-1]))
    for check in checks:
        check.announce(db._scope.access.steps)
    if error := gravest(*(check.outcome for check in checks)).error:
        raise error


def _copied_to_every_member(db: "Database", source: "Database", name: str, primary: Read) -> Check:
    within, found = db.profile.promises.members_agree_within, dict[str, str]()

    def agree(_: object) -> Verdict:
        found.clear()
        for member in db._log.groups():
            with contextlib.suppress(NoAnswer):  # the closing exam judges a member that cannot be read
                found[member] = difference(primary, db._clients.visit(member, source=source._clients)[0])
        return Verdict(not any(found.values()))

    what = f"the members of {db} to hold the same copy"
    db._scope.access.waiter.happens(Wait(what=what, check=agree, every=1, timeout=within or 0))
    if details := tuple(f"{member} {differs}" for member, differs in found.items() if differs):
        failed = Check("failed", f"{name} has members with another copy than its primary", details, error=DamagedData)
        return failed.unless("members_agree_within", is_made=within is not None)
    if not found:
        return Check("not checked", f"the copy on the members of {name}: none can be asked")
    return Check("passed", f"{len(found)} members of {name} hold the same copy")
