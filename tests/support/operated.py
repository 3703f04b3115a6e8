"""A namespace with one operated database, every pod Ready, for a test to spoil. Times are seconds ago."""

import json

from seatrial.diagnose.diagnosis import diagnose
from seatrial.model.events import Event
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot

NOW = 1_800_000_000
HOUR = 3600


def ago(seconds):
    return format_time(NOW - seconds)


def condition(name, status, reason="", message="", age=1200):
    return {"type": name, "status": str(status), "reason": reason, "message": message, "lastTransitionTime": ago(age)}


def logged(level, message, **fields):
    return json.dumps({"level": level, "msg": message, **fields})


def running_pod(name, namespace, image, age):
    status = {"name": "main", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": ago(age)}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "creationTimestamp": ago(age), "uid": name},
        "spec": {"nodeName": "n", "containers": [{"name": "main", "image": image}]},
        "status": {
            "phase": "Running",
            "conditions": [condition("Ready", True, age=age)],
            "containerStatuses": [status],
        },
    }


class Operated:
    def __init__(self, status=None, spec=None, *, kind="Store", members=3, edits=1):
        self.objects, self.events, self.logs, self.pods = [], [], {}, []
        self.operator = running_pod("store-operator-0", "system", "store-operator:1", 2 * HOUR)
        self.resource = self.add(kind, "orders", status, spec)
        self.resource["metadata"]["generation"] = edits
        self.objects.append(self.operator)
        if members:
            self._add_members(members)

    def add(self, kind, name, status, spec=None, age=HOUR):
        metadata = {"name": name, "namespace": "shop", "creationTimestamp": ago(age)}
        obj = {"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": spec or {}, "status": status}
        self.objects.append(obj)
        return obj

    def _add_members(self, count):
        template = {"spec": {"containers": [{"name": "main", "image": "store:1"}]}}
        spec = {"replicas": count, "selector": {"matchLabels": {"app": "db"}}, "template": template}
        status = {"replicas": count, "updateRevision": "one"}
        self.set = self.add("StatefulSet", "orders-db", status, spec | {"updateStrategy": {"type": "OnDelete"}})
        self.set["apiVersion"] = "apps/v1"
        self.set["metadata"] |= {
            "generation": 1,
            "ownerReferences": [{"kind": self.resource["kind"], "name": "orders"}],
        }
        for number in range(count):
            pod = running_pod(f"orders-db-{number}", "shop", "store:1", HOUR)
            pod["metadata"]["labels"] = {"app": "db", "controller-revision-hash": "one"}
            pod["metadata"]["ownerReferences"] = [{"kind": "StatefulSet", "name": "orders-db"}]
            self.pods.append(pod)
        self.objects += self.pods

    def roll(self, *ages):
        """A new template, and a pod made from it at each of these times."""
        self.set["status"]["updateRevision"] = "two"
        self.set["spec"]["template"]["spec"]["containers"][0]["image"] = "store:2"
        for pod, age in zip(reversed(self.pods), ages, strict=False):
            new = running_pod(pod["metadata"]["name"], "shop", "store:2", age)
            pod |= {"spec": new["spec"], "status": new["status"]}
            pod["metadata"]["creationTimestamp"] = ago(age)
            pod["metadata"]["labels"]["controller-revision-hash"] = "two"
        return self

    def log(self, *texts, first=600, last=5, every=15, pod=None):
        metadata = (pod or self.operator)["metadata"]
        lines = self.logs.setdefault(LogSource(metadata["namespace"], metadata["name"], "main"), [])
        lines += [LogLine(NOW - age, text) for age in range(last, first + 1, every) for text in texts]
        lines.sort(key=lambda line: line.time)
        return self

    def event(self, reason, message, *, kind="Warning", count=1, first=None, last=60, about=None):
        about = about or self.resource
        event = {"apiVersion": "v1", "kind": "Event", "type": kind, "reason": reason, "message": message}
        event["metadata"] = {"name": f"event-{len(self.events)}", "namespace": "shop"}
        event["involvedObject"] = {"kind": about["kind"], "name": about["metadata"]["name"], "namespace": "shop"}
        self.events.append(event | {"count": count, "firstTimestamp": ago(first or last), "lastTimestamp": ago(last)})
        return self

    def snapshot(self, later=0):
        events = [Event.of(event) for event in self.events]
        return Snapshot(
            now=NOW + later, objects=self.objects, events=events, logs=self.logs, operator_namespace="system"
        )

    def findings(self):
        problems = []
        found = diagnose(self.snapshot(), on_error=problems.append)
        assert problems == []
        return found

    def assert_first(self, cause, *words):
        first = self.findings()[0]
        text = " ".join([first.summary, *first.evidence])
        assert (first.cause, [word for word in words if word not in text]) == (cause, []), first
        return first
