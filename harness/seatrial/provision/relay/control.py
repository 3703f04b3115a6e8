"""Talks to the relay's pod, through the API server."""

import base64
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError
from seatrial.model.lanes import copy_id_for
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, dig
from seatrial.provision.relay.pod.rules import Action
from seatrial.provision.relay.pod.server import CONTROL, KEY_HEADER

PORT = 10250  # the one port besides 443 that a private GKE cluster's control plane may reach


def relay_name(operator_namespace: str) -> str:
    return f"relay-{operator_namespace}"[:63].rstrip("-")


class Effect(NamedTuple):
    """What has come of a rule so far."""

    writes: list[str]
    hits: list[str]
    victim: str
    quiet_for: float
    """Seconds since the operator last made a new kind of write, or the rule last held something back."""


@dataclass
class Control:
    kube: Kube
    operator_namespace: str
    _key: str = field(default="", init=False, repr=False)

    def add(self, action: Action, namespace: str, rule: str = "", **terms: object) -> str:
        """Give the operator that serves this namespace a rule, and return the rule's id."""
        rule = rule or secrets.token_hex(4)
        self._ask(rule=rule, add={"action": action, "copy": copy_id_for(namespace), "namespace": namespace, **terms})
        return rule

    def effect(self, rule: str, *, release: bool = False) -> Effect:
        return self.effects([rule], release=release)[rule]

    def effects(self, rules: Sequence[str], *, release: bool = False) -> dict[str, Effect]:
        if len(found := self._effects(rules=rules, release=release)) < len(rules):
            raise InfrastructureError("seatrial's relay has been restarted, and has lost the fault that it held.")
        return found

    def remove(self, *rules: str) -> dict[str, Effect]:
        """Returns what has come of those that were still there."""
        return self._effects(rules=rules, remove=True)

    def requests(self, namespace: str = "") -> dict[str, int]:
        """How many the operator that serves this namespace has made, by verb and resource."""
        return dict(self._ask(copy=copy_id_for(namespace))["requests"])

    def errors(self) -> list[str]:
        return list(self._ask()["errors"])

    def _effects(self, **order: object) -> dict[str, Effect]:
        return {rule: Effect(**effect) for rule, effect in self._ask(**order)["effects"].items()}

    def _ask(self, **order: object) -> Obj:
        name = relay_name(self.operator_namespace)
        if not self._key:
            secret = self.kube.get(kinds.SECRET, SYSTEM_NAMESPACE, name)
            self._key = base64.b64decode(dig(secret, "data.key", "")).decode()
        path = f"{self.kube.path(kinds.POD, SYSTEM_NAMESPACE)}/https:{name}:{PORT}/proxy{CONTROL}"
        return dict(json.loads(self.kube.request("POST", path, order, headers={KEY_HEADER: self._key})))
