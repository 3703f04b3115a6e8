"""The sizes that the scenarios scale a database to. The profile's `scale_by` decides them."""

from seatrial import Database, ready


def other_size(db: Database) -> int:
    """For a database that still has the size that it was made with."""
    return db.spec.replicas + db.profile.scale_by


def make_room_to_grow(db: Database) -> int:
    """A size above the current one. A database that may not outgrow its first size is scaled in beforehand."""
    smaller, larger = sorted((db.spec.replicas, other_size(db)))
    if smaller != db.spec.replicas:
        db.scale(smaller)
        db.wait(ready)
    return larger
