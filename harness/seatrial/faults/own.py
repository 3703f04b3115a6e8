"""How a fault that a user wrote is checked and journalled."""

import base64
import dataclasses
import inspect
import json
import pkgutil
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seatrial.faults.draws import Area
from seatrial.faults.fault import Fault
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, InfrastructureError, SeatrialError, UsageError
from seatrial.model.objects import uid_of
from seatrial.model.promises import Promises
from seatrial.observe.record.redaction import FAULT_FIELDS, MASK
from seatrial.observe.wait.conditions import UNMET, Condition, Verdict
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.handles import Cluster
from seatrial.profile.state import Member
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import helper_object

_EFFECT_SECONDS = 60


class OwnFault(JournalledFault):
    """Waits for each of the user's methods to show its effect. It may have disturbed anything, even a node."""

    name = "own"
    saved = ("reference", "root", "namespace", "fields", "members", "secret")
    disturbs = Area.NODES
    reaches_any_pod = True
    secret = ""
    """The Secret with the true values of the fields that are masked in the journal."""
    cluster_in: Callable[[Access, str], Cluster]
    """The journal sets this in one that it has read."""
    _live: tuple[Fault, Cluster] | None = None

    def __init__(self, fault: Fault, cluster: Cluster) -> None:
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
        self.reference = f"{kind.__module__}:{kind.__qualname__}"
        self.root = str(Path(inspect.getfile(kind)).resolve().parents[kind.__module__.count(".")])
        self.namespace: str = cluster.namespace
        self.fields: dict[str, Any] = fields
        self.members = list(members)
        self._live, vars(self)["lasts"] = (kind(**resolved), cluster), fault.lasts

    def aim(self, site: Site) -> JournalledFault:
        if self.in_effect(site.access):  # before the journal, or `undo` would mend what we did not break
            raise Inconclusive(f"{self.title}: in_effect() is true before the fault, so it shows nothing.")
        self._move_secrets(site.access)
        return self

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str:
        return ""

    @property
    def title(self) -> str:
        return f"Inject {self.reference.rpartition(':')[2]}"

    def inject(self, access: Access) -> None:
        fault, cluster = self._fault(access)
        fault.inject(cluster)
        self._await(access, "the fault to take effect", True, Inconclusive)

    def in_effect(self, access: Access) -> Verdict:
        fault, cluster = self._fault(access)
        met, seen = Condition("be in effect", fault.in_effect)(cluster)
        return Verdict(met, f"in_effect() is {str(met).lower()}" if seen in ("", UNMET) else seen)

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

    def _await(self, access: Access, what: str, wanted: bool, failure: type[SeatrialError]) -> None:
        def check(_: object) -> Verdict:
            met, seen = self.in_effect(access)
            return Verdict(met == wanted, seen)

        access.waiter.until(
            Wait(what=what, check=check, timeout=_EFFECT_SECONDS, every=1, early_stop=False, failure=failure)
        )

    def _fault(self, access: Access) -> tuple[Fault, Cluster]:
        """One that is read from the journal is made anew from its fields."""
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
            self._live = fault, self.cluster_in(access, self.namespace)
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
