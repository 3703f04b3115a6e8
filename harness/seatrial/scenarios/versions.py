"""Asks the members which version they run."""

import re

from seatrial.model.errors import BrokenPromise
from seatrial.model.objects import Ref
from seatrial.testbed.database import Database


def assert_members_report_version(db: Database) -> None:
    """By the database's own word. That the images are right is part of `ready`."""
    wanted = re.search(r"\d+(?:\.\d+)*", db.spec.version)
    reported = {member.name: db.profile.reported_version(db, member) for member in db.members()}
    if not wanted or None in reported.values():
        db._site.steps.note("The version was checked by the images alone: the database cannot be asked", summary=True)
        return
    for member, word in reported.items():
        if not re.search(rf"(?<![\d.]){re.escape(wanted[0])}(?!\d)", word or ""):
            raise BrokenPromise(
                f"{Ref('Pod', '', member)} has the image of {db.spec.version}, but says that it runs {word!r}"
            )
    db._site.steps.note(f"Every member says that it runs {wanted[0]}")
