"""The cluster of one run, as one process sees it: made by whoever needs it first, and leased for each test."""

import contextlib
import functools
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from seatrial.faults.health import check_healthy, is_usable
from seatrial.faults.journal import Journal
from seatrial.host.locks import locked
from seatrial.host.places import require_writable_home
from seatrial.host.stored import fingerprint
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, InfrastructureError, NotRun, SeatrialError
from seatrial.model.lanes import Lane
from seatrial.model.objects import name_of
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.observe.record.redaction import Redactor
from seatrial.profile.installation import Installation, name_of_profile
from seatrial.profile.profile import Profile
from seatrial.provision.disks import storage_class
from seatrial.provision.install.images import Images
from seatrial.provision.providers.base import Provider
from seatrial.provision.providers.choice import configure, provider_class, provider_for
from seatrial.provision.providers.kind.provider import likely_version
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session.cleanup import journal_of, users_of
from seatrial.session.cluster_count import ONLY_WORKER, Worker, cluster_number
from seatrial.session.lanes import Claim, LaneKind, Stay, own_nodes, why_no_lane
from seatrial.session.lease import Lease
from seatrial.session.namespaces import Namespaces
from seatrial.session.operator_setup import OperatorSetup, why_no_copies
from seatrial.session.pace import Places
from seatrial.session.recordings import SYSTEM_KINDS, Recordings, new_folder, require_writable
from seatrial.session.runs import CLUSTER, Run, registry_lock
from seatrial.session.turns import Turn


class SharedCluster:
    __test__ = False

    def __init__(
        self,
        settings: Settings,
        run: Run,
        profiles: Sequence[Profile],
        steps: Steps,
        redactor: Redactor | None = None,
        worker: Worker = ONLY_WORKER,
    ) -> None:
        self._worker = worker
        self._redactor = redactor or Redactor()
        self.settings, self.run, self.steps = settings, run, steps
        self.reports = Path(settings.reports).resolve() / "runs" / run.id
        require_writable(self.reports.parent)
        require_writable_home()
        self._profiles = profiles
        self._recordings: Recordings | None = None

    @functools.cached_property
    def provider(self) -> Provider:
        return provider_for(self._choose_cluster(), self.steps)

    @functools.cached_property
    def images(self) -> Images:
        return Images(self.provider, self.settings.image)

    @functools.cached_property
    def operators(self) -> dict[Profile, Installation]:
        self.images.python()
        kubernetes = self._kubernetes()
        operators = {
            profile: Installation(profile, self.settings, self.images, kubernetes) for profile in self._profiles
        }
        if operators:
            self._refuse_unused_images(list(operators.values()))
        return operators

    @property
    def recordings(self) -> Recordings:
        assert self._recordings
        return self._recordings

    @property
    def journal(self) -> Journal:
        return journal_of(self.provider.record)

    @property
    def namespaces(self) -> Namespaces:
        return Namespaces(self.provider.record, self.recordings.kube)

    @contextlib.contextmanager
    def leased(self, test: str, profile: Profile | None, claim: Claim) -> Iterator[Stay]:
        """The cluster exists and is healthy, and the profile's operator is installed."""
        self._prepare(test, name_of_profile(profile) if profile else CLUSTER)
        operator = self.operators[profile] if profile else None
        if claim.lane and not self._why_no_lane(claim.lane, operator):
            with contextlib.ExitStack() as held:
                nodes, own = "", None
                if claim.lane == "nodes":
                    with self.steps.counting("Wait for another test to leave the lane", "waiting for a lease"):
                        nodes, own = held.enter_context(own_nodes(self.provider, self._say_who_has_it))
                lease = held.enter_context(self._lease(test, operator, claim, nodes))
                if not self._why_no_lane(claim.lane, operator):  # which the attempt to copy it may have found out
                    yield Stay(own or lease, Lane(nodes, claim.lane == "operator"), has_cluster=False)
                    return
        if claim.lane:
            self.steps.note(f"This test takes the whole cluster: {self._why_no_lane(claim.lane, operator)}")
            claim = replace(claim, is_exclusive=True, lane=None)
        with self._lease(test, operator, claim, "") as lease:
            yield Stay(lease, Lane(), has_cluster=claim.is_exclusive)

    def _prepare(self, test: str, install_key: str) -> None:
        self._refuse_after_failure(test, install_key)
        if not self._recordings:
            waiting = self.steps.counting("Wait for another worker to prepare the cluster", "waiting for a lease")
            with self.failing_the_run(test, CLUSTER):
                name = self.provider.record.name
            with waiting, locked(self.run.folder / f"provision-{name}.lock"):
                self._refuse_after_failure(test, install_key)
                with self.failing_the_run(test, CLUSTER), self.steps.counting("Prepare the cluster", "provisioning"):
                    self._provision()

    @contextlib.contextmanager
    def _lease(self, test: str, operator: Installation | None, claim: Claim, lane: str) -> Iterator[Lease]:
        install_key = operator.name if operator else CLUSTER
        setup = operator and OperatorSetup(operator, self.recordings, self.run, claim.wants_relay)
        self.provider.keep_to(lane)

        @self.steps.counting("Check the cluster and the install before a test", "the harness")
        def needs_repair() -> bool:
            self._refuse_after_failure(test, install_key)
            with self.failing_the_run(test, CLUSTER):
                if self._needs_check():
                    return True
                self.namespaces.sweep()
                self.images.deliver()
                return bool(setup and setup.is_due())

        @self.steps.counting("Prepare the cluster", "provisioning")
        def repair() -> None:
            with self.failing_the_run(test, CLUSTER):
                if self._needs_check():
                    self._check()
                    self.provider.keep_to(lane)
                self.namespaces.sweep()
                self.images.deliver()
            with self.failing_the_run(test, install_key):
                if setup and setup.is_due():
                    setup.run()

        turn = None if self.provider.owns_cluster else Turn(self.recordings.kube, self.steps.note)
        with Lease(self.provider.record.folder, self._say_who_has_it, turn) as lease:
            with self.waiting_for_others():
                lease.take(exclusive=claim.is_exclusive, needs_repair=needs_repair, repair=repair)
            yield lease

    def _why_no_lane(self, kind: LaneKind, operator: Installation | None) -> str:
        if (why := why_no_lane(kind, self.settings, self.provider)) or kind == "nodes":
            return why
        return why_no_copies(self.run, operator) if operator else "it has no profile, and so no operator to copy"

    def places(self, rank: int) -> Places | None:
        """For one test. None if the cluster does not run on this machine's engine."""
        if not (provider := self.provider).is_local:
            return None
        return Places(provider.record.folder / "places", provider.engine.info["NCPU"], rank)

    def waiting_for_others(self) -> contextlib.AbstractContextManager[None]:
        return self.steps.counting("Wait for other tests to leave the cluster", "waiting for a lease")

    @contextlib.contextmanager
    def failing_the_run(self, test: str, key: str) -> Iterator[None]:
        """Tell the run's other tests, so that they do not each spend minutes on the same failure."""
        try:
            yield
        except Exception as error:
            self.run.note_failure(key, test, self._redactor.text(str(error)))
            raise

    def close(self) -> None:
        if self._recordings:
            self._recordings.kube.close()

    def _say_who_has_it(self) -> None:
        others = users_of(self.provider.record, besides=self.run)
        for other in others:
            self.steps.note(f"Waiting for the run of process {other.owner.pid}, which uses this cluster too")
        if not others:  # routine under pytest-xdist, so only with -v
            self.steps.note("Waiting for another test of this run to leave the cluster", progress=True)

    def _refuse_after_failure(self, test: str, install_key: str) -> None:
        failures = self.run.failures()
        if failure := failures.get(CLUSTER) or failures.get(install_key):
            if failure["test"] == test:  # a rerun
                raise InfrastructureError(failure["message"])
            what = "the cluster failed" if CLUSTER in failures else "the operator could not be installed"
            raise NotRun(f"not run: {what}, see {failure['test']}")

    def _choose_cluster(self) -> ClusterRecord:
        provider, config = configure(self.settings)
        self.run.register()
        number = cluster_number(self.settings, self._worker, provider_class(provider), self.steps)
        with locked(registry_lock()):
            name = self.run.cluster(number)
            if not name and not provider_class(provider).owns_cluster:
                name = f"existing-{fingerprint(config['server'])}"
            same = (r.name for r in ClusterRecord.all() if r.kept and (r.provider, r.config) == (provider, config))
            name = name or next((n for n in same if n not in self.run.clusters), f"seatrial-{secrets.token_hex(3)}")
            record = ClusterRecord.named(name) or ClusterRecord(name, provider, config)
            record.config = config
            record.kept |= self.settings.keep and provider_class(provider).owns_cluster
            if record.created and record.expires_soon and not Run.using(name):
                self.steps.note(f"The kept cluster {name} expires within an hour, so it is made again")
                record.created = record.proved = False
            self.run.use_cluster(name, number)
            record.save()
            return record

    def _provision(self) -> None:
        provider, record = self.provider, self.provider.record
        with locked(record.folder / "create.lock", on_wait=self._say_who_has_it):
            record.refresh()
            if record.created and not provider.is_alive():
                self.steps.note(f"The kept cluster {record.name} no longer runs, so it is made again")
                record.created = record.proved = False
            if not record.created:
                for entry in self.journal.entries():
                    entry.unlink()
                provider.delete()  # whatever an interrupted attempt left
                provider.prepare()
            _ = self.operators
            if not record.created:
                self._create()
        scale = self.settings.timeout_scale
        kube = Kube(provider.kubeconfig, provider.context, patience=30 * scale)
        self._recordings = Recordings(
            provider, kube, self.images.python(), self.settings, self.reports, self.steps, self._redactor
        )

    def _create(self) -> None:
        provider, record = self.provider, self.provider.record
        if provider.owns_cluster:
            try:
                with self.steps.step(f"Create a {record.provider} cluster", "phase"):
                    provider.keep_to()  # a lane gets its images when a test first takes it
                    provider.create(self.images.deliver)
            except InfrastructureError as error:
                raise InfrastructureError(f"{error}{self._save_provider_logs()}") from None
        planned_for = self._kubernetes()
        # A server that does not answer is left to the health check, which says why.
        with contextlib.closing(Kube(provider.kubeconfig, provider.context)) as kube, contextlib.suppress(ApiError):
            record.details["server_version"] = kube.once().server_version()
        record.created = True
        record.save()
        if self._kubernetes() != planned_for:  # a chart may take an image's tag from it
            del self.operators
            _ = self.operators

    def _kubernetes(self) -> str:
        return self.provider.record.details.get("server_version") or likely_version(self.settings.kubernetes)

    def _save_provider_logs(self) -> str:
        with contextlib.suppress(SeatrialError, OSError):
            if logs := self.provider.evidence():
                folder = new_folder(self.reports, "create-cluster")
                for name, text in logs.items():
                    (folder / f"{name}.log").write_text(self._redactor.text(text))
                return f"\nThe nodes' logs: {folder}"
        return ""

    def _needs_check(self) -> bool:
        record = self.provider.record
        record.refresh()
        if not record.proved or self.journal.entries() or storage_class.is_due(self.provider):
            return True
        try:
            return self.provider.owns_cluster and bool(self._broken_nodes())
        except ApiError:
            return True

    def _broken_nodes(self) -> list[str]:
        broken = (name_of(node) for node in self.recordings.kube.once().list(kinds.NODE) if not is_usable(node))
        return [name for name in broken if name not in self.provider.out_of_reach]

    def _check(self) -> None:
        record, journal = self.provider.record, self.journal
        title = "Heal the cluster" if journal.entries() else "Check that the cluster works"
        own_lane = [
            node for nodes in self.provider.lanes().values() for node in nodes if node not in self.provider.out_of_reach
        ]
        self.provider.keep_to(*self.provider.lanes())
        if not journal.entries():
            self.images.deliver(self.recordings.python_image)
        with (
            self.steps.step(title, "phase"),
            self.recordings.observe(title.lower(), "kube-system", SYSTEM_KINDS) as access,
        ):
            journal.heal(access) if journal.entries() else check_healthy(access)
            if own_lane and record.proved:
                check_healthy(access, own_lane)
            if storage_class.is_due(self.provider):
                storage_class.install(access)
        if not record.proved:
            self.provider.tune()
            record.refresh()
            record.proved, record.details["python_image"] = True, self.recordings.python_image
            record.save()

    def _refuse_unused_images(self, operators: list[Installation]) -> None:
        try:
            self.images.refuse_unused()
        except SeatrialError:
            for operator in operators:
                operator.plan_other_versions()
            self.images.refuse_unused()
