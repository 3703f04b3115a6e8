"""The conditions on a database. An operator's "Ready" can describe an old spec or a dead node, so it is not enough."""

from collections.abc import Iterator

from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, UsageError
from seatrial.model.objects import dig, format_labels, is_terminating, is_true, unobserved_generation
from seatrial.model.pods import is_ready, ready_endpoints, state_of
from seatrial.observe.wait.conditions import Condition, Verdict, as_condition
from seatrial.profile.state import Member, State


def _is_ready(state: State) -> Verdict:
    if not state.resource:
        return Verdict(False, "it does not exist")
    if is_terminating(state.resource):
        return Verdict(False, "it is being deleted")
    profile, members = state.profile, state.members
    troubles = {member.name: trouble for member in members if (trouble := _trouble_of(member, state))}
    wanted = profile.member_count(state.spec)
    count = f"{sum(not _unreadiness_of(member, state) for member in members)} of {wanted} members ready"
    if wanted and not members:
        return Verdict(False, f"no pod has the labels {format_labels(profile.member_labels(state.spec.name))}")
    if troubles or len(members) != wanted:
        seen = [count, *(f"{name} {trouble}" for name, trouble in troubles.items())]
        if _is_called_ready_too_soon(state):
            seen.append("yet the operator calls it ready")
        return Verdict(False, "; ".join(seen))
    if stale := unobserved_generation(state.resource):
        return Verdict(False, f"{count}, but {stale}")
    if not (word := as_condition(profile.ready)(state)):
        return Verdict(False, f"{count}, but the operator says: {word.seen}")
    if unserved := next(_services_without_endpoints(state), ""):
        return Verdict(False, f"{count}, but {unserved}")
    return Verdict(True, count)


def _is_called_ready_too_soon(state: State) -> bool:
    """No rule can find this in the objects: only the test knows which version it asked for."""
    members = state.members
    at_rest = len(members) == state.profile.member_count(state.spec) and all(is_ready(m.pod) for m in members)
    outdated = at_rest and not all(state.runs(member) for member in members)
    return (
        outdated and not unobserved_generation(state.resource or {}) and bool(as_condition(state.profile.ready)(state))
    )


def _trouble_of(member: Member, state: State) -> str:
    return _unreadiness_of(member, state) or ("" if state.runs(member) else f"does not run {state.spec.version}")


def _unreadiness_of(member: Member, state: State) -> str:
    if member.node in state.meddling.faulted_nodes:
        return "is on a node under a fault"
    if not is_ready(member.pod):
        return state_of(member.pod)
    return "" if is_true(state.get(kinds.NODE, member.node) or {}, "Ready") else "is on a node that is not Ready"


def _services_without_endpoints(state: State) -> Iterator[str]:
    for name in state.profile.services(state.spec):
        service = state.get(kinds.SERVICE, name)
        if not service:
            yield f"Service/{name} does not exist"
        elif not ready_endpoints(name, state.list(kinds.ENDPOINT_SLICE)):
            selector = format_labels(dig(service, "spec.selector", {}))
            yield f"Service/{name} has no endpoints" + (f" (it selects {selector})" if selector else "")


def _has_new_primary(state: State) -> Verdict:
    if state.meddling.former_primary is None:
        raise UsageError(
            "has_new_primary compares with the primary before the latest fault, and there has been none. "
            "Wait for it inside or after a fault's `with` block."
        )
    name = state.profile.primary(state)
    if not state.meddling.former_primary:
        raise Inconclusive("The database had no primary before the fault, so none can be called new.")
    member = next((member for member in state.members if member.name == name), None)
    if not member:
        return Verdict(False, "there is no primary")
    if name == state.meddling.former_primary:
        return Verdict(False, f"the primary is still {name}")
    trouble = _trouble_of(member, state)
    return Verdict(not trouble, f"the primary is {name}" + (f", which {trouble}" if trouble else ""))


ready: Condition[State] = Condition("be ready", _is_ready)
"""Every member is ready on the asked version, the operator agrees, and the database answers through its Service."""
has_new_primary: Condition[State] = Condition("have a new primary", _has_new_primary)
"""Another member is the primary than before the latest fault, and says so itself."""
