"""One test's stay on the cluster: its lease, its namespace, its recording and its teardown."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from seatrial.faults.log import FaultLog
from seatrial.handles.cluster import Cluster, scope_of
from seatrial.handles.database import Database
from seatrial.handles.operator_log import OperatorLog
from seatrial.handles.scope import Scope
from seatrial.host import tools
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, OperatorFailure, SeatrialError, Unsupported
from seatrial.model.lanes import Lane
from seatrial.model.objects import Kind, Obj, Ref, dig, has_labels, is_terminating
from seatrial.model.outcome import Outcome, Rank
from seatrial.model.pods import containers_of
from seatrial.observe.record.recorder import CLUSTER_KINDS, NAMESPACE_KINDS, WORKLOAD_KINDS, Recorder
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.evidence import Evidence, evidence_of
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.profile import Profile
from seatrial.provision.access import Access
from seatrial.provision.relay.copies import start_copy
from seatrial.session.lanes import Claim
from seatrial.session.lease import Lease
from seatrial.session.pace import Places
from seatrial.session.permissions import note_use
from seatrial.session.recordings import SYSTEM_KINDS
from seatrial.session.runs import CLUSTER
from seatrial.session.shared_cluster import SharedCluster

DEPARTURES = ".departs-from-defaults"


class Sandbox:
    def __init__(self, shared: SharedCluster, title: str, profile: Profile | None, claim: Claim, rank: int = 0) -> None:
        self._claim, self._lane, self._rank = claim, Lane(), rank
        self._own_lease: Lease | None = None
        """The lease of what it is to have alone, until it lets others in again."""
        self._places: Places | None = None
        self._place = contextlib.ExitStack()
        self.failed = False
        self.failed_on_infrastructure = False
        self.interrupted = False
        self.kept: list[str] = []
        """How to look inside each namespace that was kept."""
        self.command = "pytest"
        self.access: Access | None = None
        self.profile, self.disruptive = profile, claim.is_disruptive
        self._shared, self._title = shared, title
        self._scope: Scope | None = None
        self._shared_database: Database | None = None
        self._is_open = False
        self._outer: Sandbox | None = None
        self.leaving: list[str] = []
        """Namespaces that have been deleted, and not yet waited for."""
        self.failed_elsewhere: dict[Path, tuple[Exception, Evidence]] = {}
        """By the recording of each other namespace that an error has left."""

    @property
    def recorder(self) -> Recorder | None:
        return self.access.recorder if self.access else None

    @property
    def subject(self) -> Ref | None:
        clients = self._scope.clients if self._scope else {}
        return next(iter(clients.values())).subject if len(clients) == 1 else None

    def environment(self) -> dict[str, str]:
        """What the test ran on, for the report."""
        snapshot = self.recorder.snapshot() if self.recorder else None
        if not snapshot or not (nodes := snapshot.all("Node")):
            return {}
        found = {"Cluster": self._shared.provider.record.provider}
        found["Kubernetes"] = dig(nodes[0], "status.nodeInfo.kubeletVersion")
        if profile := self.profile:
            name, pods = type(profile).__name__, snapshot.all("Pod", profile.operator_namespace)
            own = [pod for pod in pods if has_labels(pod, profile.operator_labels) and not is_terminating(pod)]
            found[f"{name}.operator"] = ", ".join(sorted({c["image"] for pod in own for c in containers_of(pod)}))
            found[f"{name}.versions"] = " to ".join(profile.versions)
            if departures := profile.departures():
                found[f"{name}{DEPARTURES}"] = "; ".join(departures)
        return found

    @contextlib.contextmanager
    def running(self) -> Iterator[Cluster]:
        shared = self._shared
        with shared.failing_the_run(self._title, CLUSTER):
            is_ours = shared.provider.owns_cluster
        if self.disruptive and not is_ours and not shared.settings.allow_disruption:
            raise Unsupported("disrupting an existing cluster needs --seatrial-allow-disruption")
        with shared.leased(self._title, self.profile, self._claim) as (lease, self._lane, has_cluster):
            self._own_lease = lease if has_cluster or self._lane.nodes else None
            # The run waits for such a test, so it never queues.
            self._places = None if self._own_lease else shared.places(self._rank)
            journal = shared.journal if has_cluster else shared.journal.of_this_process()
            faults = FaultLog(journal if self.disruptive else None, self.make_alone, shares_cluster=not has_cluster)
            with self._in_namespace(self._title, faults) as cluster:
                yield cluster

    def make_alone(self) -> None:
        """Before the test gets anything with which it could disturb the cluster."""
        if self._own_lease and not self._own_lease.is_alone:
            with self._shared.waiting_for_others():
                self._own_lease.make_alone()

    @contextlib.contextmanager
    def _in_namespace(self, title: str, faults: FaultLog) -> Iterator[Cluster]:
        """A fresh namespace with a recording of its own. The caller holds the lease."""
        shared, profile, lane = self._shared, self.profile, self._lane
        if self._places:
            with shared.steps.counting("Wait for other tests to leave room", "waiting for the processor"):
                self._place = self._places.take()
        namespace = lane.new_namespace_name()
        watched: dict[str, tuple[Kind, ...]] = {"": CLUSTER_KINDS, namespace: NAMESPACE_KINDS}
        if profile:
            watched[namespace] += (profile.kind, *profile.related_kinds)
            watched[profile.operator_namespace] = WORKLOAD_KINDS
        options = {"operator_namespace": profile.operator_namespace, "rules": profile.rules} if profile else {}
        observing = shared.recordings.observe(title, namespace, watched, lane=lane, **options)  # type: ignore[arg-type]
        with self._place, observing as self.access:
            shared.namespaces.create(namespace, shared.run.id, lane.annotations())
            scope = self._scope = Scope(
                access=self.access,
                namespace=namespace,
                lane=lane,
                images=shared.images,
                test=self._title,
                command=self.command,
                settings=shared.settings,
                installation=shared.operators[profile] if profile else None,
                faults=faults,
                place=self._place,
            )
            if profile:
                self.access.mirror.observers.append(operator_log := OperatorLog(scope))
                scope.checks.of_operator = operator_log.check
            self.cluster, self._is_open = Cluster(scope, self._another_namespace), True
            try:
                if lane.has_copy:
                    start_copy(self.access, scope.operator.route, namespace)
                yield self.cluster
            except KeyboardInterrupt:
                self.interrupted = True
                raise
            finally:
                if not self.interrupted:  # then the end of the run heals and sweeps, without waiting on each step
                    with self.checked():  # a fixture's own block ends only now
                        self._tear_down(scope)
                self._is_open = False

    @contextlib.contextmanager
    def _another_namespace(self, title: str) -> Iterator[Cluster]:
        """Under this test's lease. The test heals its faults at its own end."""
        assert self._scope
        inner = Sandbox(self._shared, self._title, self.profile, Claim())
        inner._outer, inner._lane, inner._places = self._outer or self, self._lane, self._places
        try:
            with inner._in_namespace(title, self._scope.faults) as cluster, inner._keeping_evidence(), inner.checked():
                self._scope.access.recorder.link(scope_of(cluster).access.recorder)
                yield cluster
        except SeatrialError as error:
            if (worst := Outcome.of(error)).error is error:
                raise
            raise worst.adding(f"the teardown also failed: {error.gist[0]}").error or error from None

    @contextlib.contextmanager
    def _keeping_evidence(self) -> Iterator[None]:
        """The namespace is gone by the time that the test fails."""
        try:
            yield
        except Exception as error:
            assert self._outer and self.access
            self.access.steps.attach("failure.txt", str(error))
            evidence = evidence_of(error) or self.access.evidence.collect(self.subject)
            self._outer.failed_elsewhere.setdefault(evidence.folder, (error, evidence))
            # Only the first is kept: a search may fail many times over, and each has a database.
            self.failed = Outcome.of(error).rank > Rank.SKIPPED and not self._outer.kept
            raise

    def failures_behind(self, error: BaseException) -> list[tuple[Exception, Evidence]]:
        """Those in other namespaces that are this error, or that it sums up, as a search's verdict does."""
        named = error.recordings if isinstance(error, SeatrialError) else ()
        elsewhere = self.failed_elsewhere.items()
        return [failure for folder, failure in elsewhere if failure[0] is error or str(folder) in named]

    @contextlib.contextmanager
    def checked(self) -> Iterator[None]:
        """Runs every check once the block has ended."""
        scope = self._scope if self._is_open else None
        try:
            with scope.checks.afterwards() if scope else contextlib.nullcontext():
                yield
        except OperatorFailure as error:
            route = scope and scope.installation and scope.installation.route
            if scope and route and not Outcome.of(error).is_damage and (trouble := route.trouble(scope.access.kube)):
                lines = [f"seatrial's relay failed, so the operator is not to blame: {trouble}", *error.gist[:1]]
                raise InfrastructureError("\n  ".join(lines)) from None
            raise

    def database(
        self,
        *,
        name: str = "db",
        replicas: int | None = None,
        version: str | None = None,
        wait: bool = True,
        cluster: Cluster | None = None,
        patch: Obj | None = None,
    ) -> Database:
        """Create a database. Unless `wait` is False, return once it answers through its Service."""
        made = Database(cluster or self.cluster, name, replicas, version, wait=wait, patch=patch)
        self.make_alone()
        return made

    def shared_database(self) -> Database:
        if self._shared_database and self._scope:
            self._scope.checks.reopen()
        self._shared_database = self._shared_database or self.database(name="shared")
        return self._shared_database

    def can_serve_another_test(self) -> bool:
        """It holds the shared database alone, and that has passed its exam."""
        with self.checked():  # a fixture's own block ends only now
            scope = self._scope
        is_alone = self._shared_database and scope and len(scope.checks.workloads) == 1
        return bool(is_alone and scope and scope.checks.are_clean and not self.failed and not self.interrupted)

    def _tear_down(self, scope: Scope) -> None:
        is_harmed = self.disruptive and scope.faults.journal and scope.faults.journal.entries()
        if is_harmed and not self._heal(scope):
            return
        try:
            if is_harmed and scope.installation:
                scope.installation.recover(scope.access)
        finally:
            self._leave(scope)

    def _leave(self, scope: Scope) -> None:
        shared, access, namespace = self._shared, scope.access, scope.namespace
        self._place.close()
        if lease := self._own_lease:  # the next test begins now, and waits for this one before it disturbs anything
            self._own_lease = None
            lease.share()
        if self.failed and shared.settings.keep_failed:
            self._keep(namespace)
            return
        with access.steps.step("Tear down", teardown=True):
            try:
                for database in scope.databases.values():  # while the operator still runs, and can clear its finalizers
                    database.delete()
                note_use(scope, shared.run, Path(shared.settings.reports))
                shared.namespaces.delete(namespace)
                # A repeat does not stand idle while its namespace goes: the test waits for them all at its end.
                (self._outer or self).leaving.append(namespace)
                if self.leaving:
                    self._await_deletion(access)
                for leaving in self.leaving:
                    shared.namespaces.forget(leaving)
            except SeatrialError:
                with contextlib.suppress(InfrastructureError):
                    shared.namespaces.delete(namespace)
                    held = [feed.kind for feed in access.mirror.feeds() if feed.namespace == namespace]
                    for leaving in {namespace, *self.leaving}:
                        shared.namespaces.release_finalizers(leaving, held)
                raise

    def _heal(self, scope: Scope) -> bool:
        """False if the cluster is beyond repair, which ends the run."""
        shared, title = self._shared, "Heal the cluster"
        try:
            with (
                shared.failing_the_run(self._title, CLUSTER),
                scope.access.steps.step(title, "phase"),
                shared.recordings.observe(title.lower(), "kube-system", SYSTEM_KINDS, lane=self._lane) as system,
            ):
                scope.faults.admit(confined=True).heal(system)
        except InfrastructureError:
            if self.failed_on_infrastructure:  # the same trouble, already reported
                return False
            raise
        return True

    def _await_deletion(self, access: Access) -> None:
        def gone(view: View) -> Verdict:
            found = next(filter(None, (view.get(kinds.NAMESPACE, name) for name in self.leaving)), None)
            held = [c["message"] for c in dig(found, "status.conditions", []) if c["status"] == "True"]
            return Verdict(found is None, "; ".join(reversed(held)) or ("it is terminating" if found else ""))

        access.waiter.until(Wait(what="the namespace to be deleted", check=gone, timeout=240))

    def _keep(self, namespace: str) -> None:
        provider = self._shared.provider
        provider.record.refresh()
        provider.record.kept = provider.owns_cluster
        provider.record.save()
        self._shared.namespaces.forget(namespace)  # so that no sweep deletes it
        context = [f"--context={provider.context}"] if provider.context else []
        options = [f"--kubeconfig={provider.kubeconfig}", *context, "-n", namespace]
        (self._outer or self).kept.append(f"{tools.as_typed(tools.KUBECTL)} {shlex.join(options)} get all")
