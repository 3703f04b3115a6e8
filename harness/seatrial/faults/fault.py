"""The class of every fault, and how one that a user wrote is checked and journalled."""

import base64
import dataclasses
import inspect
import json
import pkgutil
import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from seatrial.faults.action import Action
from seatrial.handles.scope import Scope
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, InfrastructureError, SeatrialError, UsageError
from seatrial.model.objects import uid_of
from seatrial.observe.record.redaction import FAULT_FIELDS, MASK
from seatrial.observe.wait.conditions import Condition, Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.state import Member
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import helper_object
from seatrial.provision.install.images import Images

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster

JustBefore = Callable[[], object] | None

_EFFECT_SECONDS = 60


class Fault:
    """Something to break, for `cluster.inject`. To write your own, subclass this as a dataclass.

    A field may be a target such as `db.primary`, which is called at the moment of injection. The fields are saved
    before `inject` runs, so that another process can call `undo` if this one is killed. A field that holds a password
    is saved in a Secret in the test's namespace, not on disk.

    Example::

        @dataclass
        class Cordoned(Fault):
            member: Member

            def inject(self, cluster):
                cluster.patch("Node", self.member.node, {"spec": {"unschedulable": True}})

            def in_effect(self, cluster):
                return "unschedulable" in cluster.get("Node", self.member.node)["spec"]

            def undo(self, cluster):
                cluster.patch("Node", self.member.node, {"spec": {"unschedulable": None}})
    """

    lasts: ClassVar[bool] = True
    """False for a fault that ends by itself. `in_effect` is then asked only right after `inject`."""

    def inject(self, cluster: "Cluster") -> None:
        """Break it."""
        raise NotImplementedError

    def in_effect(self, cluster: "Cluster") -> Verdict | bool:
        """Whether it is broken. This must hold after `inject` and at the end of the block, and not after `undo`."""
        raise NotImplementedError

    def undo(self, cluster: "Cluster") -> None:
        """Mend it. This must be safe to repeat, and to call when `inject` got only partway."""
        raise NotImplementedError

    def _action(self, cluster: "Cluster", just_before: JustBefore) -> Action:
        return OwnFault.of(self, cluster)


@dataclass
class OwnFault(Action):
    name = "own"
    reaches_any_pod = True
    reference: str
    """The class, as `module:Name`."""
    root: str
    """The folder from which its module can be imported."""
    namespace: str
    fields: dict[str, Any]
    members: list[str]
    """The fields that hold a Member."""
    secret: str = ""
    """The Secret with the true values of the fields that are masked here."""

    def __post_init__(self) -> None:
        self._live: tuple[Fault, Cluster] | None = None

    @classmethod
    def of(cls, fault: Fault, cluster: "Cluster") -> "OwnFault":
        kind = type(fault)
        if problem := _problem_with(fault):
            raise UsageError(f"The fault {kind.__name__} {problem}.")
        given = {field.name: getattr(fault, field.name) for field in dataclasses.fields(fault)}  # type: ignore[arg-type]
        resolved = {name: value() if callable(value) else value for name, value in given.items()}
        # A pod's spec may hold passwords, which must not go into the journal.
        members = {
            name: value._replace(pod={"metadata": {"name": value.name, "uid": uid_of(value.pod)}})
            for name, value in resolved.items()
            if isinstance(value, Member)
        }
        try:
            fields = json.loads(json.dumps(resolved | members))
        except (TypeError, ValueError) as error:
            raise UsageError(f"The fields of the fault {kind.__name__} must be JSON or targets. {error}.") from None
        root = Path(inspect.getfile(kind)).resolve().parents[kind.__module__.count(".")]
        action = cls(f"{kind.__module__}:{kind.__qualname__}", str(root), cluster.namespace, fields, list(members))
        action._live, action.lasts = (kind(**resolved), cluster), fault.lasts
        if action._in_effect(cluster._access):  # before the journal, or `undo` would mend what we did not break
            raise Inconclusive(f"{action.title}: in_effect() is true before the fault, so it shows nothing.")
        action._move_secrets(cluster._access)
        return action

    @property
    def title(self) -> str:
        return f"Inject {self.reference.rpartition(':')[2]}"

    def inject(self, access: Access) -> None:
        fault, cluster = self._fault(access)
        fault.inject(cluster)
        self._await(access, "the fault to take effect", True, Inconclusive)

    def check_held(self, access: Access) -> None:
        if not (verdict := self._in_effect(access)):
            raise Inconclusive(f"{self.title}: the fault did not hold to its end ({verdict.seen}).")

    def undo(self, access: Access) -> None:
        fault, cluster = self._fault(access)
        fault.undo(cluster)

    def check_undone(self, access: Access) -> None:
        if self.lasts:
            self._await(access, "the fault to be undone", False, InfrastructureError)

    def _move_secrets(self, access: Access) -> None:
        """Out of the journal and into the cluster, where they go with the namespace."""
        redactor = access.recorder.redactor
        held = {
            name: value
            for name, value in self.fields.items()
            if name not in self.members and redactor.variable(name, value) != value
        }
        if held:
            self.secret, self.fields = f"seatrial-fault-{secrets.token_hex(4)}", self.fields | dict.fromkeys(held, MASK)
            content = {"type": FAULT_FIELDS, "stringData": {"fields": json.dumps(held)}}
            access.kube.apply(helper_object("Secret", self.secret, self.namespace, "fault", **content))

    def _secret_fields(self, access: Access) -> dict[str, Any]:
        if not (secret := access.kube.get(kinds.SECRET, self.namespace, self.secret)):
            raise UsageError(
                f"The fault {self.reference} was left in the cluster, and the Secret {self.namespace}/{self.secret} "
                f"with its fields is gone. Undo it by hand and empty {access.provider.record.folder / 'journal'}."
            )
        held: dict[str, Any] = json.loads(base64.b64decode(secret["data"]["fields"]))
        for name, value in held.items():
            access.recorder.redactor.variable(name, value)  # the undo is recorded too
        return held

    def _in_effect(self, access: Access) -> Verdict:
        fault, cluster = self._fault(access)
        return Condition("be in effect", fault.in_effect)(cluster)

    def _await(self, access: Access, what: str, wanted: bool, failure: type[SeatrialError]) -> None:
        def check(_: object) -> Verdict:
            met, seen = self._in_effect(access)
            return Verdict(met == wanted, seen)

        access.waiter.until(
            Wait(what=what, check=check, timeout=_EFFECT_SECONDS, every=1, early_stop=False, failure=failure)
        )

    def _fault(self, access: Access) -> "tuple[Fault, Cluster]":
        """One that is read from the journal is made anew from its fields."""
        from seatrial.handles.cluster import Cluster

        if not self._live:
            sys.path.append(self.root)
            fields = self.fields | {name: Member(*self.fields[name]) for name in self.members}
            fields |= self._secret_fields(access) if self.secret else {}
            try:
                fault = pkgutil.resolve_name(self.reference)(**fields)
            except Exception as error:
                raise UsageError(
                    f"The fault {self.reference} was left in the cluster, and cannot be loaded from {self.root}: "
                    f"{error}. Restore it, or undo it by hand and empty {access.provider.record.folder / 'journal'}."
                ) from None
            scope = Scope(access=access, namespace=self.namespace, images=Images(access.provider, ()))
            self._live = fault, Cluster(scope)
        return self._live


def _problem_with(fault: Fault) -> str:
    kind = type(fault)
    for method in ("inject", "in_effect", "undo"):
        if getattr(kind, method) is getattr(Fault, method):
            return f"needs a method {method}(self, cluster)"
    if not dataclasses.is_dataclass(fault):
        return "must be a @dataclass, so that its fields can be saved"
    if "<locals>" in kind.__qualname__:
        return "must be defined outside any function, so that another process can undo it"
    return ""
