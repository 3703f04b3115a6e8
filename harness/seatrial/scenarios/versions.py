"""Asks the members which version they run."""

import re
from collections.abc import Sequence

from seatrial import Database

_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_OF_ITS_OWN = re.compile(rf"(?:^|[-_+])v?({_NUMBER.pattern})")


def assert_members_report_version(db: Database) -> None:
    """Asks the database itself. `ready` has already checked the images."""
    report, version = db.cluster.report, db.spec.version
    numbers = numbers_in(version, db.profile.versions)
    if not numbers:
        report("not checked", f"the version, but for the images: {version} has no number to ask for")
        return
    reported = {member.name: db.profile.reported_version(db, member) for member in db.members()}
    answers = {member: word for member, word in reported.items() if word is not None}
    for member, word in answers.items():
        if not any(re.search(rf"(?<![\d.]){re.escape(number)}(?!\d)", word) for number in numbers):
            report("failed", f"Pod/{member} has the image of {version}, but says that it runs {word!r}")
    if answers:
        report("passed", f"{len(answers)} of {len(reported)} members say that they run {version}")
    if silent := ", ".join(member for member in reported if member not in answers):
        report("not checked", f"the version of {silent}, but for the images: the client cannot ask")


def numbers_in(tag: str, known: Sequence[str]) -> list[str]:
    """Those that may be the database's version, in a tag that also numbers its base system or its build.

    That is the first that stands on its own, and any with a dot that sets this tag apart from the other known ones.
    """
    every: list[str] = _NUMBER.findall(tag)
    shared = {number for other in known if other != tag for number in _NUMBER.findall(other)}
    likely = _OF_ITS_OWN.findall(tag)[:1] + [number for number in every if "." in number and number not in shared]
    return list(dict.fromkeys(likely or [number for number in every if number not in shared] or every))
