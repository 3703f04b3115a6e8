"""How operators say that a backup or a restore has ended."""

from seatrial.model.objects import Obj, dig, listed_conditions

_SUCCEEDED = {"complete", "completed", "succeed", "succeeded", "success", "successful", "done", "finished"}
_FAILED = {"failed", "failure", "error", "invalid", "rejected", "walarchivingfailing"}


def outcome_of(request: Obj) -> bool | None:
    """True if it has succeeded, False if it has failed, and None while its status says neither."""
    said = {str(dig(request, f"status.{field}", "")).lower() for field in ("phase", "state")}
    for condition in listed_conditions(request):
        if condition.get("status") == "True":
            # Some end with Complete either way, and give the outcome as its reason.
            is_failure = str(condition.get("reason")).lower() in ("failed", "jobfailed")
            said.add("failed" if is_failure else str(condition.get("type")).lower())
    return False if said & _FAILED else True if said & _SUCCEEDED else None
