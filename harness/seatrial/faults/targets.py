"""What a fault is aimed at. A target is resolved at the moment of injection."""

from collections.abc import Callable, Sequence

from seatrial.handles.operator import Operator
from seatrial.handles.scope import Scope
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, UsageError
from seatrial.model.objects import Obj, namespace_of
from seatrial.model.pods import node_of
from seatrial.profile.state import Member

MemberTarget = Member | Callable[[], Member]
PodTarget = MemberTarget | Operator
NodeTarget = PodTarget | str | Sequence[str | MemberTarget] | Callable[[], Sequence[str]]


def require_here(member: Member, scope: Scope) -> None:
    """Databases in two namespaces have members of the same names."""
    if namespace_of(member.pod) not in ("", scope.namespace):
        raise UsageError(f"{member.name} is in another namespace. Use its own database, or that database's `cluster`.")


def pods_of(target: object, scope: Scope) -> list[Obj]:
    """As they are now: a Member may be from before a restart."""
    if isinstance(target, Operator):
        return scope.operator.running_pods(scope.access)
    member = target() if callable(target) else target
    if not isinstance(member, Member):
        raise UsageError(f"A fault's target is a Member, db.primary, db.replica or cluster.operator, not {member!r}.")
    require_here(member, scope)
    if pod := scope.access.waiter.look(f"Pod/{member.name}", lambda view: view.get(kinds.POD, member.name)):
        return [pod]
    raise Inconclusive(f"Pod/{member.name} no longer exists, so no fault can be aimed at it.")


def nodes_of(target: object, scope: Scope) -> list[str]:
    found = target() if callable(target) else target
    if isinstance(found, str):
        return [found]
    if isinstance(found, list | tuple | set) and not isinstance(found, Member):
        return list(dict.fromkeys(node for each in found for node in nodes_of(each, scope)))
    return list(dict.fromkeys(map(node_of, pods_of(found, scope))))
