"""What the scenarios share."""

from collections.abc import Callable

from seatrial import Database, Profile

MakeDatabase = Callable[..., Database]

OUTAGE_SECONDS = 30
BRIEF_SECONDS = 10


class Scenarios:
    profile: Profile
