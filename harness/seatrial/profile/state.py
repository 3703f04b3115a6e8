"""What a profile and a condition see of a database."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from seatrial.model import kinds
from seatrial.model.fields import field_of
from seatrial.model.images import same_image
from seatrial.model.objects import Kind, Obj, dig, is_terminating, labels_of, name_of
from seatrial.model.pods import claims_of, is_finished, is_ready, node_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.profile.handles import Bucket


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What the test has asked for."""

    name: str
    namespace: str
    replicas: int
    version: str
    images: tuple[str, ...] = ()
    """Those of `Profile.images(version)`, in the same order, under the names that the nodes know."""
    broken: bool = False
    """The version and the images do not exist, on purpose."""
    components: Mapping[str, int] = field(default_factory=dict, hash=False)
    """How many members each of the profile's `Components` has."""
    bucket: Bucket = field(default=None, compare=False)
    """This database's own `Bucket`, if the profile has `needs_bucket`."""

    @property
    def image(self) -> str:
        return self.images[0]


class Member(NamedTuple):
    """One pod of a database, as it was when it was read."""

    name: str
    node: str
    address: str
    pod: Obj

    @property
    def is_ready(self) -> bool:
        """Whether its pod is Ready, and not being deleted."""
        return is_ready(self.pod)

    @property
    def is_terminating(self) -> bool:
        """Whether its pod is being deleted. On a dead node that lasts, and the pod keeps its labels."""
        return is_terminating(self.pod)

    @property
    def labels(self) -> Mapping[str, str]:
        """Its pod's labels."""
        return labels_of(self.pod)

    @property
    def claims(self) -> list[str]:
        """The names of its pod's PersistentVolumeClaims."""
        return claims_of(self.pod)

    def __repr__(self) -> str:
        return f"Member({self.name} on {self.node or 'no node'})"


@dataclass(frozen=True)
class Meddling:
    """What the harness has done to the database, which its status may not show yet."""

    former_primary: str | None = None
    """The last one before the latest fault began; None before the first fault."""
    faulted_nodes: Collection[str] = ()
    earlier_images: Collection[str] = ()


class Description(Protocol):
    """What a State and the conditions on it ask of a Profile."""

    kind: Kind

    def member_labels(self, name: str) -> Mapping[str, str]: ...
    def member_count(self, spec: Spec) -> int: ...
    def services(self, spec: Spec) -> Sequence[str]: ...
    def runs(self, member: Member, spec: Spec) -> bool: ...
    def ready(self, state: "State") -> Verdict | bool: ...
    def primary(self, state: "State") -> str | None: ...


class State:
    """The database and its surroundings, never older than the start of the wait that reads it."""

    def __init__(self, view: View, profile: Description, spec: Spec, meddling: Meddling) -> None:
        self.spec = spec
        self._view, self.profile, self.meddling = view, profile, meddling

    @functools.cached_property
    def resource(self) -> Obj:
        """The custom resource; empty if it does not exist."""
        return self.get(self.profile.kind, self.spec.name) or {}

    @functools.cached_property
    def members(self) -> list[Member]:
        pods = self.list(kinds.POD, self.profile.member_labels(self.spec.name))
        return [Member(name_of(p), node_of(p), dig(p, "status.podIP", ""), p) for p in pods if not is_finished(p)]

    def field(self, path: str, default: Any = None) -> Any:
        """A value of the custom resource, or `default` if it is not set. Paths are those of `has_field`.

        Example::

            state.field("status.members[0].role", "unknown")

        Raises:
            UsageError: the path is malformed.
        """
        return field_of(self.resource, path, default)

    def runs(self, member: Member) -> bool:
        """Whether a member runs `spec.version`. A pod that is updated in place keeps its old image for a while."""
        asked = {container["name"]: container["image"] for container in dig(member.pod, "spec.containers")}
        lagging = (
            not same_image(status["image"], asked[status["name"]])
            and any(same_image(status["image"], earlier) for earlier in self.meddling.earlier_images)
            for status in dig(member.pod, "status.containerStatuses", [])
        )
        is_as_created = dig(member.pod, "metadata.generation") == 1  # the status may name another tag of its image
        return self.profile.runs(member, self.spec) and (is_as_created or not any(lagging))

    def get(self, kind: Kind, name: str) -> Obj | None:
        """An object of the test's namespace, or None: `state.get(Kind("v1", "Secret"), "db")`."""
        return self._view.get(kind, name)

    def list(self, kind: Kind, labels: Mapping[str, str] | None = None) -> list[Obj]:
        """The objects of a kind that have these labels, sorted by name."""
        return self._view.list(kind, labels)
