"""Compares a restored database with what was written to its source."""

import contextlib

from seatrial.model.checks import Check
from seatrial.model.errors import DamagedData, Inconclusive, UsageError
from seatrial.model.outcome import gravest
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.workload.checks.copies import check_copy
from seatrial.workload.checks.members import difference
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.clients import Clients
from seatrial.workload.history import Read
from seatrial.workload.workload import Workload


def assert_copy(restored: Workload, original: Workload, since: float, until: float) -> None:
    clients, source = restored.clients, original.clients
    if source is clients or source.blocks:
        raise UsageError("assert_copy_of takes another database, whose `with db.writing()` block has ended.")
    if not source.history.count((0, since)):
        raise Inconclusive(f"{source.subject} acknowledged no write before that time, so an empty copy would pass.")
    reads: list[Read] = []

    def read(_: object) -> Verdict:
        reads.append(clients.visit("", source=source)[0])
        return Verdict(True)

    clients.until(
        Wait(
            what=f"{clients.subject} to return the rows of {source.subject}",
            check=read,
            subject=clients.subject,
            every=1,
        )
    )
    name = f"the restored {clients.subject}"
    checks = check_copy(original.case(), name, reads[-1], since, until)
    if clients.know_members and len(clients.surroundings.groups()) > 1:
        checks.append(_copied_to_every_member(clients, source, name, reads[-1], restored.promises.members_agree_within))
    for check in checks:
        check.announce(clients.access.steps)
    if error := gravest(*(check.outcome for check in checks)).error:
        raise error


def _copied_to_every_member(clients: Clients, source: Clients, name: str, primary: Read, within: float | None) -> Check:
    found = dict[str, str]()

    def agree(_: object) -> Verdict:
        found.clear()
        for member in clients.surroundings.groups():
            with contextlib.suppress(NoAnswer):  # the closing exam judges a member that cannot be read
                found[member] = difference(primary, clients.visit(member, source=source)[0])
        return Verdict(not any(found.values()))

    what = f"the members of {clients.subject} to hold the same copy"
    clients.access.waiter.happens(Wait(what=what, check=agree, every=1, timeout=within or 0))
    if details := tuple(f"{member} {differs}" for member, differs in found.items() if differs):
        failed = Check("failed", f"{name} has members with another copy than its primary", details, error=DamagedData)
        return failed.unless("members_agree_within", is_made=within is not None)
    if len(found) < 2:  # one alone may be the primary, which proves nothing
        return Check("not checked", f"the copy on the members of {name}: fewer than two can be asked")
    return Check("passed", f"{len(found)} members of {name} hold the same copy")
