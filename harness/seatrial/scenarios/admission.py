"""An operator may refuse a bad change, or keep it from the members, which is at least as good as recovering from it."""

import re
from collections.abc import Callable

from seatrial import Database, InfrastructureError, OperatorFailure

_INVALID = 422
_DENIED = re.compile(r"denied (the )?request")  # by a webhook or an admission policy, and not by RBAC


def refusal_of(db: Database, bad_change: Callable[[], object]) -> str:
    """Why the change reached no member, if it did not. `db.spec` is then as it was."""
    before = db.spec
    try:
        bad_change()
    except (OperatorFailure, InfrastructureError) as error:
        if error.cause == "image.held-back":
            db.upgrade(before.version)
            return str(error)
        answer = error if isinstance(error, InfrastructureError) else error.__context__
        status = getattr(answer, "status", None)  # of the API server's answer, if that is what it is
        if not status or not (status == _INVALID or _DENIED.search(str(answer))):
            raise
        db.spec = before
        return str(answer)
    return ""
