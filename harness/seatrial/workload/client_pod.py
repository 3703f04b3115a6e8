"""The pod from which the database is reached, through its Service, as clients reach it."""

import base64
import json
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Any

from seatrial.helper_pods import ON_CONTROL_PLANE, helper_object, start_pod, unprivileged_pod
from seatrial.host.documents import read_text
from seatrial.kube.streams import execute
from seatrial.model import kinds
from seatrial.model.connection import Connection, SecretKey
from seatrial.model.errors import OperatorFailure
from seatrial.model.objects import Obj
from seatrial.model.pods import node_of
from seatrial.site import Site
from seatrial.workload.drivers import drivers_zip

WRITE_TIMEOUT = 3.0
_WRITES_PER_SECOND = 20
_SCRIPTS = Path(__file__).parent / "pod"


class NoAnswer(OperatorFailure):
    """The database did not answer the client pod."""

    cause = "no-answer"


class ClientPod:
    def __init__(
        self, site: Site, namespace: str, connection: Connection, image: str, *, writes: bool, avoid: Collection[str]
    ) -> None:
        token = secrets.token_hex(3)
        role = "writer" if writes else "client"
        self.name = f"seatrial-{role}-{token}"
        self.timeout = WRITE_TIMEOUT * max(site.waiter.scale, 1)
        self._site, self._namespace = site, namespace
        target = {"host": connection.service, "port": connection.port, "database": connection.database}
        target |= {"table": f"seatrial_{token}", "timeout": self.timeout, "interval": 1 / _WRITES_PER_SECOND}
        variables = {"TARGET": json.dumps(target | {"connection": None}), "WRITE": "yes" if writes else ""}
        spec = unprivileged_pod(
            role,
            image,
            ["python3", "-u", "/seatrial/writer.py"],
            env=_environment(variables | {"DB_USER": connection.user, "DB_PASSWORD": connection.password}),
            volumeMounts=[{"name": "code", "mountPath": "/seatrial"}, {"name": "ledgers", "mountPath": "/ledgers"}],
        )
        # An emptyDir is on the node's disk, so the ledger outlives a restart of the writer or of its node.
        spec["volumes"] = [{"name": "code", "configMap": {"name": self.name}}, {"name": "ledgers", "emptyDir": {}}]
        spec["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": _preferences(avoid)}}
        site.kube.apply(helper_object("ConfigMap", self.name, namespace, role, **_code(connection)))
        self.node = node_of(start_pod(site, helper_object("Pod", self.name, namespace, role, spec=spec), f"the {role}"))

    def ask(self, *question: str, timeout: float = 30) -> Any:
        command = ["python3", "/seatrial/writer.py", *question]
        result = execute(self._site.kube, self._namespace, self.name, command, timeout=timeout)
        if result.code:
            raise NoAnswer((result.errors.strip().splitlines() or [f"exit code {result.code}"])[-1])
        return json.loads(result.output.rstrip().rpartition("\n")[2])

    def remove(self) -> None:
        for kind in (kinds.POD, kinds.CONFIG_MAP):
            self._site.kube.once().delete(kind, self._namespace, self.name)


def _code(connection: Connection) -> Obj:
    protocol = connection.protocol
    client = protocol if isinstance(protocol, Path) else _SCRIPTS / f"{protocol}.py"
    content: Obj = {"data": {"writer.py": read_text(_SCRIPTS / "writer.py"), "client.py": read_text(client)}}
    if isinstance(protocol, str):
        content["binaryData"] = {"drivers.zip": base64.b64encode(drivers_zip(protocol)).decode()}
    return content


def _environment(variables: dict[str, Any]) -> list[Obj]:
    return [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}}
        if isinstance(value, SecretKey)
        else {"name": name, "value": value.replace("$", "$$")}
        for name, value in variables.items()
    ]


def _preferences(avoid: Collection[str]) -> list[Obj]:
    """No scenario faults the control plane's node, so that is best where there is one."""
    elsewhere = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in avoid]
    return [{"weight": 100, "preference": ON_CONTROL_PLANE}] + (
        [{"weight": 100, "preference": {"matchFields": elsewhere}}] if elsewhere else []
    )
