"""Removes what a run made. The end of a run, `seatrial down` and `seatrial gc` all come here."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from seatrial.faults.journal import Journal
from seatrial.handles.cluster import cluster_in
from seatrial.host.locks import locked
from seatrial.kube.client import Kube
from seatrial.model.errors import InfrastructureError, SeatrialError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.offline.private_engine import PrivateEngine
from seatrial.provision.go_coverage import GoCoverage
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.records import ClusterRecord
from seatrial.provision.relay.route import Route, noted_routes
from seatrial.session.lease import Lease
from seatrial.session.namespaces import Namespaces, abandoned_namespaces
from seatrial.session.recordings import Recordings
from seatrial.session.runs import Run, registry_lock
from seatrial.session.turns import Turn


def finish_run(run: Run, steps: Steps) -> list[ClusterRecord]:
    """Returns the records of the clusters that are kept."""

    def finish(record: ClusterRecord) -> None:
        try:
            if record.created and GoCoverage.noted(record):  # its counters are on the nodes
                tidy(record, steps, run.id)
        finally:
            if mark_for_removal(record, besides=run):
                remove(record, steps, run)
            elif record.created:
                tidy(record, steps, run.id)

    try:
        records = list(filter(None, map(ClusterRecord.named, run.clusters)))
        for_each(records, finish)
        return [record for record in records if record.stays]
    finally:
        run.forget()
        stop_idle_engine()


def for_each(records: list[ClusterRecord], action: Callable[[ClusterRecord], None]) -> None:
    """One cluster that cannot be removed does not spare the others."""
    problems = []
    for record in records:
        try:
            action(record)
        except SeatrialError as error:
            problems.append(str(error))
    if problems:
        raise InfrastructureError("\n".join(problems))


def journal_of(record: ClusterRecord) -> Journal:
    return Journal(record.folder / "journal", cluster_in)


def users_of(record: ClusterRecord, besides: Run | None = None) -> list[Run]:
    with _users_held(record, besides) as users:
        return users


@contextlib.contextmanager
def _users_held(record: ClusterRecord, besides: Run | None) -> Iterator[list[Run]]:
    """No run joins any cluster during the block."""
    with locked(registry_lock()):
        yield [run for run in Run.using(record.name) if run != besides]


def mark_for_removal(record: ClusterRecord, *, besides: Run | None = None, even_if_kept: bool = False) -> bool:
    """Whether the cluster may be removed. If so, no new run picks it, and `gc` finishes a removal that fails."""
    with _users_held(record, besides) as users:
        record.refresh()
        if users or (record.stays and not even_if_kept):
            return False
        record.kept = False
        record.save()
        return True


def remove(record: ClusterRecord, steps: Steps, ended_run: Run | None = None) -> None:
    """After `mark_for_removal`."""
    provider = provider_for(record, steps)
    if not provider.owns_cluster:
        tidy(record, steps, ended_run.id if ended_run else "")
    else:
        try:
            with steps.step("Delete the cluster", "phase") if record.created else contextlib.nullcontext():
                provider.delete()
        except (Exception, KeyboardInterrupt) as error:  # whatever it was, the user must learn what is left
            raise InfrastructureError(f"{provider.leftovers()} {error}".strip()) from None
    with _users_held(record, ended_run) as users:
        if not users:  # an existing cluster can still be joined, and its locks and journal are in the record's folder
            record.forget()


def untidy(record: ClusterRecord, ended_run: str = "") -> Iterator[str]:
    """What dead processes left in a cluster that stays."""
    yield from (f"the namespace {name}" for name in abandoned_namespaces(record.folder, ended_run))
    if not users_of(record) or ended_run:
        yield from ("a fault" for _ in journal_of(record).entries())
    yield from (f"the {each.title} of the operator in {each.namespace}" for each in _idle_fittings(record, ended_run))


def _idle_fittings(record: ClusterRecord, ended_run: str) -> list[Route | GoCoverage]:
    """What was added to an operator's pods, in the order in which it must go."""
    is_used = any(run.id != ended_run for run in users_of(record))
    return [] if is_used else [*noted_routes(record), *GoCoverage.noted(record)]


def tidy(record: ClusterRecord, steps: Steps, ended_run: str = "") -> None:
    provider = provider_for(record, steps)
    if not any(untidy(record, ended_run)) or not provider.is_alive():
        return
    journal = journal_of(record)
    with contextlib.closing(Kube(provider.kubeconfig, provider.context)) as kube:

        def needs_healing() -> bool:
            return bool(journal.entries() or _idle_fittings(record, ended_run))

        def heal() -> None:
            python = record.details["python_image"]
            with tempfile.TemporaryDirectory() as scratch:
                recordings = Recordings(provider, kube, python, Settings(), Path(scratch), steps)
                with recordings.observe("heal", "kube-system", {}) as access:
                    if journal.entries():
                        with steps.step("Heal the cluster", "phase"):
                            journal.heal(access)
                    for fitting in _idle_fittings(record, ended_run):
                        fitting.close(access)

        with Lease(record.folder, turn=None if provider.owns_cluster else Turn(kube, steps.note)) as lease:
            lease.take(exclusive=False, needs_repair=needs_healing, repair=heal)
            Namespaces(record, kube).sweep(ended_run)


def forget_dead_runs() -> None:
    for run in Run.all():
        if not run.owner.alive:
            run.forget()


def stop_idle_engine() -> None:
    engine = PrivateEngine()

    def in_use() -> bool:
        clusters = any(record.details.get("engine") == engine.address for record in ClusterRecord.all())
        return clusters or any(run.owner.alive for run in Run.all()) or engine.has_containers()

    engine.stop(unless=in_use)
