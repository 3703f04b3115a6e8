"""A busy namespace: pods that start, events about them and their logs. It remembers all that it caused."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig.kubelet import IMAGE, NODE, running, set_status
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.objects import Obj, format_time, name_of
from seatrial.observe.feed import version_of
from seatrial.observe.record.logs import MOST_STREAMS
from tests.support.objects import event, secret

CULPRIT = "db-broken"
LAST_EVENT = "last"
_USUAL_PODS, _USUAL_EVENTS, _USUAL_LOG_BYTES = 200, 5000, 20_000_000
PASSWORD = "planted-7c1e09b4d2"
_LINES_AT_ONCE = 100
# Words like "key" and "auth", and the password itself, give redaction its work.
_LINES = (
    "LOG:  checkpoint complete: wrote {0} buffers (0.4%); 0 WAL file(s) added, 0 removed, 1 recycled; write=6.2 s",
    '{{"level":"info","logger":"instance-manager","msg":"Reconciling the instance","generation":{0},"role":"replica"}}',
    "LOG:  duration: 12.{0} ms  statement: SELECT id, total FROM orders WHERE customer = {0} ORDER BY created DESC",
    "LOG:  connection received: host=10.244.1.17 port={0}",
    "LOG:  connection authorized: user=app database=orders application_name=worker-{0} SSL enabled (protocol=TLSv1.3)",
    "I0101 12:00:00.000000       1 replication.go:212] streaming from the primary at 0/{0:X} on timeline 1",
    'ERROR:  duplicate key value violates unique constraint "orders_pkey": Key (id)=({0}) already exists.',
    "LOG:  automatic vacuum of table orders.public.items: index scans: 1, pages: 0 removed, {0} remain",
    f"LOG:  parameter primary_conninfo changed to: host=db-rw port=5432 user=app password={PASSWORD} sslmode=require",
)


class Traffic:
    def __init__(self, kube: Kube, namespace: str, scale: int) -> None:
        self.pods, self.events = _USUAL_PODS * scale, _USUAL_EVENTS * scale
        self.changes: set[tuple[str, str, int]] = set()
        """Kind, name and resourceVersion of each write."""
        self.started: list[str] = []
        self.lines: dict[str, int] = {}
        """For each log that has been served to its end, how many lines it had."""
        self.log_bytes = 0
        # The whole volume goes into as many logs as the recorder follows, so that it has to take it all.
        self._bytes_each = _USUAL_LOG_BYTES * scale // min(self.pods, MOST_STREAMS)
        self._kube, self._namespace = kube, namespace

    def run(self) -> None:
        self._create(secret("login", username="app", password=PASSWORD))
        self._create(_pod(CULPRIT))
        waiting = {"reason": "ErrImagePull", "message": f'failed to pull "{IMAGE}": not found'}
        self._note(set_status(self._kube, self._namespace, CULPRIT, {"waiting": waiting}))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._start_pod, (f"db-{number}" for number in range(self.pods))))
        self._create(event(LAST_EVENT, self._namespace, CULPRIT, "Failed", waiting["message"]))

    def log_of(self, pod: str) -> Iterator[str]:
        """Each line ends in its number."""
        number = size = 0
        while size < self._bytes_each:
            stamp, numbers = format_time(time.time())[:-1], range(number, number + _LINES_AT_ONCE)
            piece = "".join(f"{stamp}{n % 10**6:06}Z {_LINES[n % len(_LINES)].format(n)} #{n}\n" for n in numbers)
            number, size = numbers.stop, size + len(piece)
            yield piece
        self.log_bytes += size
        self.lines[pod] = number

    def _start_pod(self, name: str) -> None:
        self._create(_pod(name))
        self._note(set_status(self._kube, self._namespace, name, {"waiting": {"reason": "ContainerCreating"}}))
        self._note(set_status(self._kube, self._namespace, name, running(), ready=True))
        self.started.append(name)
        for number in range(self.events // self.pods):
            what = ("Pulled", f'Container image "{IMAGE}" is already present on the machine', "Normal")
            if number % 5 == 0:
                what = ("Unhealthy", f"Readiness probe failed: dial tcp 10.244.1.{number}:5432: refused", "Warning")
            now = format_time(time.time())
            times = {"firstTimestamp": now, "lastTimestamp": now}
            self._create(event(f"{name}.{number:x}", self._namespace, name, *what) | times)

    def _create(self, obj: Obj) -> None:
        path = self._kube.path(kinds.BUILT_IN[obj["kind"]], self._namespace)
        self._note(json.loads(self._kube.request("POST", path, obj)))

    def _note(self, obj: Obj) -> None:
        self.changes.add((obj["kind"], name_of(obj), version_of(obj)))


def _pod(name: str) -> Obj:
    login = {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    container = {
        "name": "db",
        "image": IMAGE,
        "args": ["--data-dir=/data", "--max-connections=200", f"--member={name}"],
        "env": [login, *({"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(8))],
        "ports": [{"name": "sql", "containerPort": 5432}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": {"tcpSocket": {"port": 5432}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    spec = {"nodeName": NODE, "containers": [container], "volumes": [{"name": "data", "emptyDir": {}}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "db"}}, "spec": spec}
