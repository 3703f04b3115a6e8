"""Questions that take a new connection to one database: passwords, certificates, and another database's rows."""

from typing import TYPE_CHECKING

from seatrial.model.errors import Inconclusive, Unsupported, UsageError
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.workload.checks.copies import check_copy
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.history import Read

if TYPE_CHECKING:
    from seatrial.api.database import Database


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
        reads.append(db._clients.visit("", table=source._clients.table)[0])
        return Verdict(True)

    db._clients.until(Wait(what=f"{db} to return the rows of {source}", check=read, subject=db._subject, every=1))
    checks = check_copy(source._workload._case(), f"the restored {db}", reads[-1], since, until)
    for check in checks:
        check.announce(db._scope.access.steps)
    if failed := [check for check in checks if check.status == "failed"]:
        raise failed[0].as_error()
