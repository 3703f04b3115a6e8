"""Streams what happens around a test to disk, and keeps enough in memory for a snapshot."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from seatrial.model import kinds
from seatrial.model.events import Event
from seatrial.model.marks import TEST_NAMESPACE
from seatrial.model.objects import Kind, Obj, Ref, format_time
from seatrial.model.snapshot import LogSource, Snapshot
from seatrial.model.steps import Listener, Step
from seatrial.observe.feed import Feed
from seatrial.observe.mirror import Mirror
from seatrial.observe.record.files import RecordingFiles
from seatrial.observe.record.logs import LogFollower
from seatrial.observe.record.redaction import Redactor

CLUSTER_KINDS = (kinds.NODE, kinds.VOLUME, kinds.STORAGE_CLASS)
WORKLOAD_KINDS = (kinds.POD, kinds.EVENT, kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.SERVICE, kinds.ENDPOINT_SLICE)
NAMESPACE_KINDS = (
    *WORKLOAD_KINDS,
    *(kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB, kinds.CLAIM, kinds.CONFIG_MAP),
    *(kinds.SERVICE_ACCOUNT, kinds.BUDGET, kinds.QUOTA, kinds.LIMIT_RANGE),
)
_RECONNECTING = 2.5


class Recorder(Listener):
    def __init__(
        self, mirror: Mirror, folder: Path, *, title: str, namespace: str, operator_namespace: str, redactor: Redactor
    ) -> None:
        self.mirror, self.folder, self.redactor = mirror, folder, redactor
        self.namespace, self.operator_namespace = namespace, operator_namespace
        header = {"title": title, "namespace": namespace, "operator_namespace": operator_namespace}
        self.files = RecordingFiles(folder, header | {"began": format_time(time.time())}, redactor)
        self._logs = LogFollower(mirror.kube, self._keep_lines, self._log_gap)
        self._open_steps: dict[Step, int] = {}
        self._step_count = 0
        self.last_healed = 0.0
        """When a fault was last undone."""
        mirror.observers.append(self)

    def watch(self, wanted: Mapping[str, Iterable[Kind]]) -> None:
        """Start on these kinds in these namespaces. Secrets come first, so that nothing can quote one unseen."""
        for namespace in filter(None, wanted):
            self.mirror.feed(kinds.SECRET, namespace)
        self.mirror.settle(10)
        for namespace, listed in wanted.items():
            for kind in listed:
                self.mirror.feed(kind, namespace)
        self.mirror.settle(10)

    def snapshot(self) -> Snapshot:
        """Not yet redacted."""
        feeds = self.mirror.feeds()
        objects = [obj for feed in feeds for obj in self.mirror.objects(feed)]
        cut_off = [feed for feed in feeds if feed.error and feed.error.transient]
        is_down = len(cut_off) * 2 > len(feeds) or any(feed.unanswered for feed in feeds)
        return Snapshot(
            now=time.time(),
            objects=[obj for obj in objects if obj["kind"] != "Event"],
            events=[Event.of(obj) for obj in objects if obj["kind"] == "Event"],
            logs=self._logs.tails(),
            complete=frozenset((feed.kind.name, feed.namespace) for feed in feeds if feed.listed),
            operator_namespace=self.operator_namespace,
            api_error=str(cut_off[0].error) if is_down and cut_off else "",
            api_down_since=min((feed.silent_since for feed in cut_off), default=0.0),
            faults=self.active_faults(),
        )

    def active_faults(self) -> tuple[str, ...]:
        return tuple(step.title for step in list(self._open_steps) if step.kind == "fault")

    def is_healing(self) -> bool:
        """A fault is undone, and the kubelets may not have reported since."""
        return any(step.details.get("healing") for step in list(self._open_steps))

    def mark(self, snapshot: Snapshot, subject: Ref | None) -> None:
        """Note the moment that `seatrial explain` looks at. What follows is healing and teardown."""
        api = {"api_error": snapshot.api_error, "api_down_since": snapshot.api_down_since}
        self.files.step("moment", subject=list(subject) if subject else None, faults=list(snapshot.faults), **api)

    def link(self, other: "Recorder") -> None:
        """Note that the test goes on in another namespace, whose recording lies beside this one."""
        self.files.step("other", folder=other.folder.name)

    def close(self) -> None:
        self._logs.close()
        self.files.step("end")
        self.files.close()

    def changed(self, obj: Obj, *, deleted: bool) -> None:
        if obj["kind"] == "Secret":
            self.redactor.learn(obj)
        if obj["kind"] == "Pod":
            self._logs.pod_changed(obj, deleted=deleted)
        if obj["kind"] != "Event" or not deleted:
            self.files.change(obj, deleted=deleted)

    def synced(self, feed: Feed) -> None:
        if feed.error:
            self.files.hold(_RECONNECTING)  # the feed of Secrets may be the last one to return
        self.files.step("watching", kind=feed.kind.name, namespace=feed.namespace)

    def interrupted(self, feed: Feed, reason: str) -> None:
        status = feed.error.status if feed.error else 0
        self.files.step("gap", kind=feed.kind.name, namespace=feed.namespace, reason=reason, status=status)

    def started(self, step: Step) -> None:
        self._step_count += 1
        self._open_steps[step] = self._step_count
        self.files.step("start", id=self._step_count, kind=step.kind, title=step.title, details=dict(step.details))

    def finished(self, step: Step, error: BaseException | None) -> None:
        if step.kind == "fault" or step.details.get("healing"):
            self.last_healed = time.time()
        problem = (str(error).partition("\n")[0] or type(error).__name__) if error else None
        self.files.step("finish", id=self._open_steps.pop(step, 0), error=problem)

    def noted(self, text: str, details: Mapping[str, object]) -> None:
        self.files.step("note", text=text, details=dict(details))

    def attached(self, name: str, text: str) -> None:
        self.files.document(name, text)

    def _keep_lines(self, source: LogSource, lines: list[str]) -> list[str]:
        if source.namespace != self.namespace:  # the operator also serves the tests that run beside this one
            lines = [line for line in lines if self.namespace in line or not TEST_NAMESPACE.search(line)]
        if lines:
            self.files.log(source, lines)
        return lines

    def _log_gap(self, source: LogSource, reason: str) -> None:
        self.files.step("log-gap", source="/".join(source), reason=reason)
