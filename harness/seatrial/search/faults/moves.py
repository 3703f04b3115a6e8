"""The faults and operations that a schedule is drawn from. A new one is one more entry in `MOVES`."""

import enum
import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, get_args

from seatrial.faults import shipped
from seatrial.faults.fault import Fault
from seatrial.handles.database import Database
from seatrial.handles.operator import Operator
from seatrial.profile.capability import supports
from seatrial.profile.profile import Profile
from seatrial.profile.state import Member
from seatrial.provision.providers.base import Capability


class Part(enum.Flag):
    """What a move relies on, or upsets. In a round, none follows a move that has upset what it relies on."""

    NOTHING = 0
    PRIMARY = enum.auto()
    REPLICA = enum.auto()
    OPERATOR = enum.auto()
    SPEC = enum.auto()
    NODES = enum.auto()
    NETWORK = enum.auto()
    SCHEDULER = enum.auto()
    API = enum.auto()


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
    relies_on: Part = Part.NOTHING
    upsets: Part = Part.NOTHING
    harms: Part = Part.NOTHING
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


def _on_a_member(role: str, member: Part) -> list[Move]:
    whom = "the primary" if member is Part.PRIMARY else "a replica"

    def target(cast: Cast) -> Member:
        return cast.primary if member is Part.PRIMARY else cast.replica

    # The operator's pod is moved off a node first, and the agents that hold a cut do not outlive their node.
    for_a_node = Part.NODES | Part.NETWORK | Part.OPERATOR | Part.SCHEDULER | member

    def node_down(how: shipped.NodeFailure) -> Move:
        needs = shipped._NODE_FAULTS[how].needs
        return Injection(
            f"{how}-{role}",
            f"break the node of {whom} ({how})",
            fault=lambda cast: shipped.NodeDown(target(cast), how=how, brief=True),
            weight=0.25,
            relies_on=for_a_node,
            upsets=Part.NODES | member,
            harms=member,
            needs=(role,),
            cluster_needs=(Capability.CONTROL_PLANE, Capability.NODE_SHELL, *filter(None, [needs])),
        )

    return [
        Injection(
            f"kill-{role}",
            f"kill {whom}",
            fault=lambda cast: shipped.Kill(target(cast)),
            weight=4,
            relies_on=Part.NODES | member,
            upsets=member,
            harms=member,
            needs=(role,),
        ),
        Operation(
            f"delete-{role}",
            f"delete the pod of {whom}",
            act=lambda db, cast: db.cluster.delete("Pod", target(cast).name),
            code=f'cluster.delete("Pod", {role}.name)',
            weight=3,
            relies_on=member,
            upsets=member,
            harms=member,
            needs=(role,),
        ),
        Injection(
            f"partition-{role}",
            f"cut {whom} off from its peers",
            fault=lambda cast: shipped.Partition(target(cast)),
            weight=3,
            relies_on=Part.NODES | member,
            upsets=Part.NETWORK,
            harms=member,
            needs=("replica",),
        ),
        Injection(
            f"drain-{role}",
            f"drain the node of {whom}",
            fault=lambda cast: shipped.NodeDrained(target(cast)),
            weight=0.5,
            # A disruption budget rightly refuses the eviction while any member is away.
            relies_on=for_a_node | Part.PRIMARY | Part.REPLICA | Part.SPEC,
            upsets=Part.NODES | member,
            harms=member,
            needs=(role,),
        ),
        *map(node_down, get_args(shipped.NodeFailure)),
    ]


def _api_outage(how: shipped.ApiFailure) -> Move:
    return Injection(
        f"api-{how}",
        f"take the API server away ({how})",
        fault=lambda _: shipped.ApiOutage(how=how),
        weight=0.4,
        relies_on=Part.SCHEDULER,
        upsets=Part.API,
        cluster_needs=(Capability.CONTROL_PLANE,),
        longest=shipped.ApiOutage.LONGEST_HANG if how == "hang" else math.inf,
    )


def _delete_every_pod(db: Database, _: Cast) -> None:
    for member in db.members():
        db.cluster.delete("Pod", member.name)


_MEMBERS = Part.PRIMARY | Part.REPLICA

MOVES: list[Move] = [
    *_on_a_member("primary", Part.PRIMARY),
    *_on_a_member("replica", Part.REPLICA),
    *map(_api_outage, get_args(shipped.ApiFailure)),
    Operation(
        "delete-all",
        "delete every member's pod",
        act=_delete_every_pod,
        code='for member in db.members():\n    cluster.delete("Pod", member.name)',
        weight=0.5,
        relies_on=_MEMBERS | Part.NETWORK,
        upsets=_MEMBERS,
    ),
    Injection(
        "kill-operator",
        "kill the operator",
        fault=lambda cast: shipped.Kill(cast.operator),
        weight=2,
        relies_on=Part.OPERATOR,
        upsets=Part.OPERATOR,
    ),
    Injection(
        "cut-operator",
        "cut the operator off from the API server",
        fault=lambda _: shipped.OperatorCutOff(),
        weight=1,
        relies_on=Part.OPERATOR,
        upsets=Part.OPERATOR | Part.NETWORK,
    ),
    Injection(
        "stop-scheduler",
        "stop the scheduler",
        fault=lambda _: shipped.SchedulerDown(),
        weight=0.5,
        relies_on=Part.SCHEDULER,
        upsets=Part.SCHEDULER,
        cluster_needs=(Capability.CONTROL_PLANE,),
    ),
    Operation(
        "scale",
        "scale to the other size",
        act=lambda db, cast: db.scale(cast.other_size),
        code="db.scale({other_size})",
        weight=2,
        relies_on=Part.OPERATOR | Part.SPEC,  # its webhook must answer
        upsets=Part.SPEC,
        needs=("scaling",),
    ),
    Operation(
        "upgrade",
        "upgrade",
        act=lambda db, _: db.upgrade(),
        code="db.upgrade()",
        weight=1,
        relies_on=Part.OPERATOR | Part.SPEC,
        upsets=Part.SPEC,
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
