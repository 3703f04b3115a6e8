"""What the scenarios share."""

from collections.abc import Callable

from seatrial import BrokenPromise, Cluster, Database, LostWrites, Profile

MakeDatabase = Callable[..., Database]

OUTAGE_SECONDS = 30
BRIEF_SECONDS = 10


class Scenarios:
    profile: Profile


def report_loss(cluster: Cluster, text: str, *details: str) -> None:
    """As `cluster.report("failed", ...)`, but no rerun, xfail or quarantine excuses it."""
    try:
        cluster.report("failed", text, *details)
    except BrokenPromise as error:
        raise LostWrites(str(error)) from None
