"""Looks for files inside a database's members."""

import contextlib

from seatrial.handles.database import Database
from seatrial.model.errors import InfrastructureError

_EVERYWHERE = ["find", "/", "(", "-path", "/proc", "-o", "-path", "/sys", "-o", "-path", "/usr", ")", "-prune", "-o"]


def files_named(db: Database, name: str) -> list[str] | None:
    return _find(db, "-name", name, "-print")


def files_holding(db: Database, word: str) -> list[str] | None:
    """Data files, which are large, and logs, also binary ones, rightly keep what is past."""
    no_logs = ("!", "-name", "*.log", "!", "-name", "*.[0-9][0-9][0-9][0-9][0-9][0-9]")
    return _find(db, "-type", "f", "-size", "-64k", *no_logs, "-exec", "grep", "-lsF", word, "{}", "+")


def _find(db: Database, *tests: str) -> list[str] | None:
    """In the first member that has `find`. None if none has."""
    for member in db.members():
        with contextlib.suppress(InfrastructureError):
            found = db.cluster.exec(member.name, [*_EVERYWHERE, *tests])
            if found.code in (0, 1):  # 1 is for the folders that it may not read
                return [line for line in found.output.splitlines() if line.startswith("/")]
    return None
