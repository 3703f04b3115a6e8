"""Learns an unmodified operator's writes, and stops it at a chosen one.

An admission webhook does both, on any provider. An admission policy could refuse one write, but the operator
would see the refusal and carry on, and learning the writes would need the API server's audit log.
"""

import base64
import json
from pathlib import Path
from typing import NamedTuple

from seatrial.faults.agents.tripwire import PORT, PROBE
from seatrial.faults.draws import Area
from seatrial.faults.journalled import JournalledFault
from seatrial.kube.streams import execute
from seatrial.model import kinds
from seatrial.model.errors import ApiError, InfrastructureError
from seatrial.model.marks import HELPER_LABEL, SYSTEM_NAMESPACE
from seatrial.model.objects import Obj
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import (
    ON_CONTROL_PLANE,
    ensure_system_namespace,
    helper_object,
    script_command,
    start_pod,
    unprivileged_pod,
)

_NAME = "seatrial-tripwire"
_SCRIPT = Path(__file__).parents[1] / "agents/tripwire.py"
_NOT_STATE = ["events", "leases", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews"]


class Write(NamedTuple):
    write: str
    pod: str
    """The UID of the operator's pod."""
    tripped: bool


class Tripwire(JournalledFault):
    name = "tripwire"
    saved = ("users",)
    disturbs = Area.OPERATOR

    def __init__(self, users: list[str]) -> None:
        """`users` are the operator's service accounts."""
        self.users = users

    @property
    def title(self) -> str:
        return "Put a webhook in the path of the operator's writes"

    def inject(self, access: Access) -> None:
        import trustme  # slow to import, and needed only here

        authority = trustme.CA()
        bundle = authority.issue_cert(f"{_NAME}.{SYSTEM_NAMESPACE}.svc").private_key_and_cert_chain_pem.bytes()
        spec = unprivileged_pod(
            "webhook",
            access.python_image,
            script_command(_SCRIPT),
            volumeMounts=[{"name": "tls", "mountPath": "/tls"}, {"name": "state", "mountPath": "/state"}],
            readinessProbe={"tcpSocket": {"port": PORT}, "periodSeconds": 1, "failureThreshold": 30},
        )
        spec["volumes"] = [{"name": "tls", "secret": {"secretName": _NAME}}, {"name": "state", "emptyDir": {}}]
        preference = [{"weight": 100, "preference": ON_CONTROL_PLANE}]
        spec["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preference}}
        service = {"selector": {HELPER_LABEL: _NAME}, "ports": [{"port": 443, "targetPort": PORT}]}
        ensure_system_namespace(access)
        access.kube.apply(
            helper_object("Secret", _NAME, SYSTEM_NAMESPACE, _NAME, stringData={"tls.pem": bundle.decode()})
        )
        access.kube.apply(helper_object("Service", _NAME, SYSTEM_NAMESPACE, _NAME, spec=service))
        start_pod(access, helper_object("Pod", _NAME, SYSTEM_NAMESPACE, _NAME, spec=spec), "the webhook")
        access.kube.apply(self._configuration(authority.cert_pem.bytes()))
        access.waiter.expect(
            "the API server to call the webhook", lambda _: _probe(access, expected=True), 120, every=0.3
        )

    def in_effect(self, access: Access) -> Verdict:
        what = "the API server to call the webhook still"
        access.waiter.expect(what, lambda _: _probe(access, expected=True), 30, every=0.3)
        return Verdict(True)

    def undo(self, access: Access) -> None:
        access.kube.delete(kinds.VALIDATING_WEBHOOKS, "", _NAME)
        access.waiter.expect(
            "the API server to forget the webhook", lambda _: _probe(access, expected=False), 60, every=0.3
        )
        for kind in (kinds.POD, kinds.SERVICE, kinds.SECRET):
            access.kube.delete(kind, SYSTEM_NAMESPACE, _NAME)

        def gone(view: View) -> Verdict:
            return Verdict(not view.get(kinds.POD, _NAME, SYSTEM_NAMESPACE))

        access.waiter.expect("the webhook's pod to leave", gone, 60)

    def arm(self, access: Access, namespace: str, stop_at: str, crash: str) -> None:
        """Note the writes about this namespace from now on, and hold back the first one named `stop_at`.

        Of the namespaces that share a `crash`, none stops the successor of a pod that another has stopped.
        """
        script = 'cd /state && : > "$1" && printf %s "$2" > "$1.next" && mv "$1.next" "$1.order"'
        _run(access, "sh", "-c", script, "-", namespace, json.dumps({"stop_at": stop_at, "crash": crash}))

    def disarm(self, access: Access, namespace: str) -> None:
        _run(access, "rm", "-f", f"/state/{namespace}.order")

    def writes(self, access: Access, namespace: str) -> list[Write]:
        lines = _run(access, "cat", f"/state/{namespace}").splitlines(keepends=True)
        return [Write(**json.loads(line)) for line in lines if line.endswith("\n")]

    def _configuration(self, authority: bytes) -> Obj:
        by_operator = (
            f"request.userInfo.username in {json.dumps(self.users)} && "
            f"!(request.resource.resource in {json.dumps(_NOT_STATE)})"
        )
        webhook = {
            "name": "tripwire.seatrial.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Fail",  # or the held write would land when the webhook is late
            "timeoutSeconds": 30,
            "clientConfig": {
                "service": {"namespace": SYSTEM_NAMESPACE, "name": _NAME},
                "caBundle": base64.b64encode(authority).decode(),
            },
            "rules": [
                {
                    "apiGroups": ["*"],
                    "apiVersions": ["*"],
                    "resources": ["*/*"],
                    "operations": ["CREATE", "UPDATE", "DELETE"],
                }
            ],
            "matchConditions": [
                {
                    "name": "operator",
                    "expression": f"({by_operator}) || (has(request.name) && request.name == '{PROBE}')",
                }
            ],
        }
        return helper_object(kinds.VALIDATING_WEBHOOKS.name, _NAME, "", _NAME, webhooks=[webhook])


def _probe(access: Access, *, expected: bool) -> Verdict:
    try:
        access.kube.once().apply(helper_object("ConfigMap", PROBE, SYSTEM_NAMESPACE, "probe"), dry_run=True)
    except ApiError as error:
        return Verdict(expected and "denied the request" in str(error), str(error))
    return Verdict(not expected)


def _run(access: Access, *command: str) -> str:
    result = execute(access.kube, SYSTEM_NAMESPACE, _NAME, command)
    if result.code:
        raise InfrastructureError(f"The webhook's pod failed to run {command[0]}: {result.errors.strip()}")
    return result.output
