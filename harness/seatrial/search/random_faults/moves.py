"""The faults and operations that a schedule is drawn from. Each shipped fault says how it is drawn."""

import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, cast

from seatrial.faults.draws import MEMBERS, Area, Draw, Role
from seatrial.faults.fault import Fault
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.shipped import every_kind
from seatrial.handles.database import Database
from seatrial.handles.operator import Operator
from seatrial.profile.profile import Profile
from seatrial.profile.state import Member
from seatrial.profile.support import supports
from seatrial.provision.providers.base import Capability


class Cast(NamedTuple):
    """Who is who when a round begins. In the middle of it, there may be no primary to look up."""

    primary: Member
    replica: Member
    operator: Operator
    other_size: int


@dataclass(frozen=True)
class Move:
    name: str
    """Replays hold it, so it never changes."""
    words: str
    _: KW_ONLY
    weight: float
    """How often it is drawn, compared with the others."""
    relies_on: Area = Area.NOTHING
    upsets: Area = Area.NOTHING
    harms: Area = Area.NOTHING
    """The members that it takes out of service."""
    needs: tuple[str, ...] = ()
    """Capabilities of the profile."""
    cluster_needs: tuple[Capability, ...] = ()
    once: bool = False
    """In the life of a database."""
    longest: float = math.inf


@dataclass(frozen=True, kw_only=True)
class Injection(Move):
    """It is held to the end of its round."""

    fault: Callable[[Cast], Fault]


@dataclass(frozen=True, kw_only=True)
class Operation(Move):
    act: Callable[[Database, Cast], object]
    code: str
    """The same as a line of a test. It may hold `{other_size}`."""


_AREAS = {"primary": Area.PRIMARY, "replica": Area.REPLICA, "operator": Area.OPERATOR}
_WHOM = {"primary": "the primary", "replica": "a replica", "operator": "the operator"}
_MEMBERS, _EVERYTHING = Area.PRIMARY | Area.REPLICA, ~Area.TARGET


def _injection(kind: type[JournalledFault], draw: Draw, role: Role | None) -> Move:
    target, make = _AREAS[role] if role else Area.NOTHING, cast(Callable[..., Fault], kind)

    def aimed(area: Area) -> Area:
        return _EVERYTHING if draw.is_alone else (area & ~Area.TARGET) | target if Area.TARGET in area else area

    return Injection(
        f"{draw.name}-{role}" if role else draw.name,
        draw.words.format(whom=_WHOM.get(role or "")),
        fault=lambda who: make(*([getattr(who, role)] if role else []), **draw.options),
        weight=draw.weight,
        relies_on=aimed(draw.relies_on),
        upsets=aimed(kind.disturbs),
        harms=target & _MEMBERS,
        needs=(*draw.needs, *([role] if role in MEMBERS and role else [])),
        cluster_needs=draw.cluster_needs,
        longest=draw.longest,
    )


def _deletion(role: Role) -> Move:
    return Operation(
        f"delete-{role}",
        f"delete the pod of {_WHOM[role]}",
        act=lambda db, who: db.cluster.delete("Pod", getattr(who, role).name),
        code=f'cluster.delete("Pod", {role}.name)',
        weight=3,
        relies_on=_AREAS[role],
        upsets=_AREAS[role],
        harms=_AREAS[role],
        needs=(role,),
    )


def _delete_every_pod(db: Database, _: Cast) -> None:
    for member in db.members():
        db.cluster.delete("Pod", member.name)


MOVES: list[Move] = [
    *(
        _injection(kind, draw, role)
        for kind in every_kind()
        for draw in vars(kind).get("draws", ())
        for role in draw.at or [None]
    ),
    *map(_deletion, MEMBERS),
    Operation(
        "delete-all",
        "delete every member's pod",
        act=_delete_every_pod,
        code='for member in db.members():\n    cluster.delete("Pod", member.name)',
        weight=0.5,
        relies_on=_MEMBERS | Area.NETWORK,
        upsets=_MEMBERS,
    ),
    Operation(
        "scale",
        "scale to the other size",
        act=lambda db, who: db.scale(who.other_size),
        code="db.scale({other_size})",
        weight=2,
        relies_on=Area.OPERATOR | Area.SPEC,  # its webhook must answer
        upsets=Area.SPEC,
        needs=("scaling",),
    ),
    Operation(
        "upgrade",
        "upgrade",
        act=lambda db, _: db.upgrade(),
        code="db.upgrade()",
        weight=1,
        relies_on=Area.OPERATOR | Area.SPEC,
        upsets=Area.SPEC,
        needs=("upgrade",),
        once=True,
    ),
]


def obstacle_to(move: Move, profile: Profile, able: Collection[Capability]) -> str:
    """Why this profile, on a cluster with these capabilities, cannot have the move. Empty if it can."""
    reasons = [supports(profile, name).seen for name in move.needs]
    reasons += [f"this cluster's provider cannot {needs.value}" for needs in move.cluster_needs if needs not in able]
    return next(filter(None, reasons), "")


def most_harmed(profile: Profile) -> int:
    """How many members a round may take out of service. Two only if a third is promised to take over."""
    smallest = min(profile.replicas, profile.replicas + profile.scale_by * bool(supports(profile, "scaling")))
    return 2 if profile.promises.failover and smallest > 2 else 1


def other_size(profile: Profile, replicas: int) -> int:
    return profile.replicas + profile.scale_by if replicas == profile.replicas else profile.replicas
