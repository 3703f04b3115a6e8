"""The pod from which the database is reached, through its Service, as clients reach it."""

import base64
import contextlib
import json
import secrets
import time
import zlib
from collections.abc import Collection, Mapping
from typing import Any

from seatrial.kube.streams import Dialogue
from seatrial.model import kinds
from seatrial.model.connection import Connection, SecretKey
from seatrial.model.errors import ApiError, OperatorFailure, UsageError
from seatrial.model.objects import Obj, dig
from seatrial.model.pods import node_of
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ON_CONTROL_PLANE, helper_object, start_pod, unprivileged_pod
from seatrial.workload.drivers import PROGRAM, pod_code

WRITE_TIMEOUT = 3.0
_STILL_THERE = 2.0


class NoAnswer(OperatorFailure):
    """The database did not answer the client pod."""

    cause = "no-answer"


class ClientPod:
    def __init__(
        self,
        access: Access,
        namespace: str,
        connection: Connection,
        *,
        table: str,
        first_stream: int,
        avoid: Collection[str],
        authority: SecretKey | None = None,
    ) -> None:
        self.name = f"seatrial-client-{secrets.token_hex(3)}"
        self._access, self._namespace, self._connection = access, namespace, connection
        self._offset, self._shift = 0, 0.0
        self._idle: list[Dialogue] = []
        self._logins = {"user": connection.user, "password": connection.password}
        self._logins |= {"authority": authority} if authority else {}
        self._secret_versions = self._current_secret_versions()
        scale = max(access.waiter.scale, 1)
        target = {"host": connection.service, "port": connection.port, "database": connection.database}
        target |= {"table": table, "timeout": WRITE_TIMEOUT * scale, "scale": scale}
        spec = self._spec({"TARGET": json.dumps(target), "FIRST_STREAM": str(first_stream)})
        spec["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": _preferences(avoid)}}
        pod = helper_object("Pod", self.name, namespace, "client", spec=spec)
        pod["metadata"]["labels"] |= connection.labels
        access.kube.apply(helper_object("ConfigMap", self.name, namespace, "client", **pod_code(connection)))
        self.node = node_of(start_pod(access, pod, "the client"))

    def ask(self, *question: str, timeout: float = 30) -> Any:
        """Raises NoAnswer if the database is at fault, and ApiError if this pod is."""
        dialogue = self._dialogue(timeout)
        reply = dialogue.say(json.dumps(question), timeout)
        self._idle.append(dialogue)
        match answer := json.loads(reply):
            case {"died": code}:
                raise ApiError(f"Cannot run a command in Pod/{self.name}: exit code {code}")
            case {"error": error}:
                raise NoAnswer(error)
            case {"mistake": mistake}:
                raise UsageError(
                    f"The client file {self._connection.protocol} cannot be loaded in its pod: {mistake}. "
                    "For more than the standard library, set the Connection's `image`."
                )
        return answer

    def match_clock(self) -> None:
        """Have the pod note its times on this machine's clock. A kind node is on it already."""
        if not self._offset:  # later, it would change the order of what is in the ledger
            sent, there, back = time.time(), self.ask("clock"), time.time()
            self._shift = 0 if sent <= there <= back else (sent + back) / 2 - there

    def order(self, order: Mapping[str, object], timeout: float = 30) -> tuple[str, bool]:
        """Returns the ledger's new lines, and whether clients still run."""
        parts, offset = [], self._offset
        while True:
            answer = self.ask("order", json.dumps({**order, "shift": self._shift}), str(offset), timeout=timeout)
            parts.append(zlib.decompress(base64.b64decode(answer["packed"])))
            offset += len(parts[-1])
            if not answer["more"]:
                self._offset = offset
                return b"".join(parts).decode(errors="replace"), answer["busy"]

    def follow_secrets(self) -> None:
        """The kubelet renews a mounted Secret within a minute or two, or at once if the pod has changed."""
        if (versions := self._current_secret_versions()) != self._secret_versions:
            change = {"metadata": {"annotations": {"seatrial.dev/secret-versions": versions}}}
            self._access.kube.once().patch(kinds.POD, self._namespace, self.name, change)
            self._secret_versions = versions

    @property
    def is_gone(self) -> bool:
        feed = self._access.mirror.feed(kinds.POD, self._namespace)
        return feed.live and (self._namespace, self.name) not in feed.objects

    def remove(self) -> None:
        self._hang_up()
        for kind in (kinds.POD, kinds.CONFIG_MAP):
            self._access.kube.once().delete(kind, self._namespace, self.name)

    def _dialogue(self, timeout: float) -> Dialogue:
        """A fault may have ended an idle one, and a question such as a query must not be sent twice."""
        with contextlib.suppress(IndexError, ApiError):
            (dialogue := self._idle.pop()).say('["clock"]', _STILL_THERE)
            return dialogue
        self._hang_up()
        command = ["python3", f"/seatrial/{PROGRAM}", "serve"]
        return Dialogue(self._access.kube, self._namespace, self.name, command, timeout)

    def _hang_up(self) -> None:
        idle, self._idle = self._idle, []
        for dialogue in idle:
            dialogue.close()

    def _current_secret_versions(self) -> str:
        known = self._access.mirror.feed(kinds.SECRET, self._namespace).objects
        names = (login.secret for login in self._logins.values() if isinstance(login, SecretKey))
        return " ".join(dig(known.get((self._namespace, name)), "metadata.resourceVersion", "") for name in names)

    def _spec(self, variables: dict[str, str]) -> Obj:
        # An emptyDir is on the node's disk, so the ledger outlives a restart of the pod or of its node.
        volumes: dict[str, Obj] = {"seatrial": {"configMap": {"name": self.name}}, "ledgers": {"emptyDir": {}}}
        for name, login in self._logins.items():
            if isinstance(login, SecretKey):
                volumes[name] = {"secret": {"secretName": login.secret, "items": [{"key": login.key, "path": name}]}}
                variables[f"DB_{name.upper()}_FILE"] = f"/{name}/{name}"
            else:
                variables[f"DB_{name.upper()}"] = login
        spec = unprivileged_pod(
            "client",
            self._connection.image or self._access.python_image,
            ["python3", "-u", f"/seatrial/{PROGRAM}"],
            env=[{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()],
            volumeMounts=[{"name": name, "mountPath": f"/{name}"} for name in volumes],
            # Its share of a busy node's CPU follows from this.
            resources={"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}},
        )
        return spec | {"volumes": [{"name": name, **source} for name, source in volumes.items()]}


def _preferences(avoid: Collection[str]) -> list[Obj]:
    """No scenario faults the control plane's node, so that is best where there is one."""
    elsewhere = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in avoid]
    return [{"weight": 100, "preference": ON_CONTROL_PLANE}] + (
        [{"weight": 100, "preference": {"matchFields": elsewhere}}] if elsewhere else []
    )
