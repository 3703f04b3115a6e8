"""The shipped scenarios on a real API server. The test plays the operator and the kubelet, and the writers."""

import contextlib
import itertools
import json
import math
import time
from types import SimpleNamespace
from unittest.mock import Mock

from seatrial import Connection, Database, Kind, Lifecycle, Profile, ready
from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.scope import Scope
from seatrial.kube.streams import ExecResult
from seatrial.model import kinds
from seatrial.model.steps import Listener, Steps
from seatrial.observe.mirror import Mirror
from seatrial.observe.record.recorder import Recorder
from seatrial.observe.record.redaction import Redactor
from seatrial.observe.wait.evidence import EvidenceCollector
from seatrial.observe.wait.waiter import Waiter
from seatrial.workload.checks.case import Case
from seatrial.workload.ledger import add_line
from seatrial.workload.writes import Block, Writes
from tests.support.api_server import access_of
from tests.support.histories import history_of
from tests.support.needs import eventually
from tests.support.objects import WIDGETS, pod

DATA = {"name": "data", "mountPath": "/data"}


class Widgets(Profile):
    kind = Kind("example.com/v1", "Widget")
    operator_namespace = "default"
    versions = ("1.0", "1.1")
    image = "example.com/db:{version}"
    replicas = 2

    def resource(self, spec):
        content = {"image": spec.image, "replicas": spec.replicas}
        return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": spec.name}, "spec": content}

    def member_labels(self, name):
        return {"app": name}

    def connection(self, name):
        return Connection(protocol="postgres", service=name, port=5432)

    def reported_version(self, database, member):
        return database.spec.version


class Writers:
    """In place of the client pod: a write is acknowledged whenever it is asked for news."""

    blocks, own_faults = 1, list

    def __init__(self, access, subject, pause):
        self.access, self.subject, self._numbers = access, subject, itertools.count(1)
        self.until = access.waiter.until
        self.history = history_of(["S", (began := time.time() - pause - 1)], stall=math.inf)
        self._write(began)

    def fetch(self, **_):
        for _ in range(10):
            self._write(time.time())

    def _write(self, now):
        add_line(self.history, json.dumps(["A", "n1", now, now, "db-0", next(self._numbers), ""]))


class Played(Database):
    """Ready whenever it is asked. Each block of writes begins with a pause of this many seconds."""

    pause = 0

    def wait(self, condition, **options):
        if condition is not ready:
            super().wait(condition, **options)

    def writing(self):
        writers = Writers(scope_of(self.cluster).access, str(self), self.pause)
        block = Block(began=writers.history.acknowledged_at[0])
        case = Case(subject=str(self), history=writers.history, promises=self.profile.promises)
        return contextlib.nullcontext(Writes(writers, lambda: case, block))


class Stage(Listener):
    def __init__(self, kube, namespace, folder):
        self.kube, self.namespace, self.lines = kube, namespace, []
        self.profile, self.on_create = Widgets(), lambda: None
        kube.apply(WIDGETS)
        eventually(lambda: self.profile.kind in kube.served_kinds())
        self._mirror = Mirror(kube)
        self._recorder = Recorder(
            self._mirror, folder, title="t", namespace=namespace, operator_namespace="", redactor=Redactor()
        )
        self._recorder.watch({namespace: (kinds.POD,)})
        self.waiter = Waiter(self._mirror, EvidenceCollector(self._recorder, (), dict), Steps(self._recorder, self))
        images = Mock(**{"replacement.return_value": None})
        operator = SimpleNamespace(profile=self.profile, pods_in=lambda _: [])
        self.scope = Scope(
            access=access_of(kube, self.waiter), namespace=namespace, images=images, installation=operator
        )
        self.cluster = Cluster(self.scope)
        self.cluster.exec = lambda *_, **__: ExecResult(0, "/data/table\n", "")
        self.suite = Lifecycle()
        self.suite.profile = self.profile

    def database(self):
        self.db = Played(self.cluster)
        self.on_create()
        return self.db

    def member(self, name, version="1.0", *, is_ready=True, mounts=(DATA,), claim=None):
        image = f"example.com/db:{version}"
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}] if claim else []
        containers = [{"name": "db", "image": image, "volumeMounts": list(mounts) if claim else []}]
        made = pod(name, containers=containers, volumes=volumes)
        made["metadata"]["labels"] = {"app": "db"}
        self.cluster.apply(made)
        self.set_status(kinds.POD, name, conditions=[{"type": "Ready", "status": str(is_ready)}])

    def claim(self, name):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self.cluster.apply({"apiVersion": "v1", "kind": kinds.CLAIM.name, "metadata": {"name": name}, "spec": spec})
        self.set_status(kinds.CLAIM, name, phase="Bound")

    def set_status(self, kind, name, **status):
        path = f"{self.kube.path(kind, self.namespace, name)}/status"
        self.kube.request("PATCH", path, {"status": status}, "application/merge-patch+json")

    def remove(self, kind, name):
        """No controller runs here to clear Kubernetes' own finalizers."""
        if self.cluster.get(kind, name):
            self.cluster.patch(kind, name, {"metadata": {"finalizers": None}})
            self.cluster.delete(kind, name)

    def noted(self, text, details):
        if details.get("summary"):
            self.lines.append(text)

    def said(self, beginning):
        return [line for line in self.lines if line.startswith(beginning)]

    def close(self):
        self._mirror.close()
        self._recorder.close()
