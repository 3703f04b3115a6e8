"""Grows the members' claims. A StatefulSet's claim template cannot change, so a new member's claim is grown too."""

import re

from . import api
from .children import Obj


def bound_claims(database: Obj) -> list[Obj]:
    found = api.belonging_to(database, "PersistentVolumeClaim")
    return [c for c in found if c["status"].get("phase") == "Bound" and "deletionTimestamp" not in c["metadata"]]


def grow(database: Obj) -> tuple[str, str] | None:
    """Says why the database is not ready yet, if a claim is still too small."""
    wanted = database["spec"]["storage"]
    small = [c for c in bound_claims(database) if _bytes(c["status"]["capacity"]["storage"]) < _bytes(wanted)]
    for claim in small:
        if _bytes(claim["spec"]["resources"]["requests"]["storage"]) < _bytes(wanted):
            api.patch(claim, {"spec": {"resources": {"requests": {"storage": wanted}}}})
    return ("Resizing", f"{len(small)} volume(s) are smaller than {wanted}") if small else None


def _bytes(quantity: str) -> float:
    number, prefix, binary = re.findall(r"([\d.]+(?:e\d+)?)([kKMGTPE]?)(i?)", quantity)[0]
    return float(float(number) * (1024 if binary else 1000) ** " KMGTPE".index(prefix.upper() or " "))
