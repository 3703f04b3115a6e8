"""What a fault is aimed at. A target is resolved at the moment of injection."""

from collections.abc import Callable, Sequence

from seatrial.faults.site import Site
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, Unsupported, UsageError
from seatrial.model.objects import Obj, name_of, namespace_of, uid_of
from seatrial.model.pods import node_of, running_ids
from seatrial.profile.state import Member


class OperatorTarget:
    """The operator's pods, whichever they are then."""


MemberTarget = Member | Callable[[], Member]
PodTarget = MemberTarget | OperatorTarget
NodeTarget = PodTarget | str | Sequence[str | MemberTarget] | Callable[[], Sequence[str]]


def require_here(member: Member, site: Site) -> None:
    """Databases in two namespaces have members of the same names."""
    if namespace_of(member.pod) not in ("", site.namespace):
        raise UsageError(f"{member.name} is in another namespace. Use its own database, or that database's `cluster`.")


def pods_of(target: object, site: Site) -> list[Obj]:
    """As they are now: a Member may be from before a restart."""
    if isinstance(target, OperatorTarget):
        return site.operator.running_pods(site.access)
    member = target() if callable(target) else target
    if not isinstance(member, Member):
        raise UsageError(f"A fault's target is a Member, db.primary, db.replica or cluster.operator, not {member!r}.")
    require_here(member, site)
    if pod := site.access.waiter.look(f"Pod/{member.name}", lambda view: view.get(kinds.POD, member.name)):
        return [pod]
    raise Inconclusive(f"Pod/{member.name} no longer exists, so no fault can be aimed at it.")


def nodes_of(target: object, site: Site) -> list[str]:
    found = target() if callable(target) else target
    if isinstance(found, str):
        return [found]
    if isinstance(found, list | tuple | set) and not isinstance(found, Member):
        return list(dict.fromkeys(node for each in found for node in nodes_of(each, site)))
    return list(dict.fromkeys(map(node_of, pods_of(found, site))))


def workers_of(target: NodeTarget, site: Site) -> list[str]:
    if not (workers := site.workers()):
        raise Unsupported("the cluster has no worker node to fault")
    names = nodes_of(target, site)
    if not names or not set(names) <= set(workers):
        raise UsageError(f"Name one or more of the workers {', '.join(workers)}, not {', '.join(names) or 'none'}.")
    return names


def pod_entry(pod: Obj) -> Obj:
    """What the journal holds of a pod."""
    where = {"namespace": namespace_of(pod), "name": name_of(pod), "uid": uid_of(pod), "node": node_of(pod)}
    return where | {"containers": sorted(running_ids(pod))}
