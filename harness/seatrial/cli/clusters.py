"""up, down and gc."""

import argparse
import os
import sys

from seatrial.cli import settings_from
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.offline.private_engine import PrivateEngine
from seatrial.provision.providers.choice import configure, provider_for
from seatrial.provision.providers.records import ClusterRecord
from seatrial.report.terminal import Progress, how_to_reach
from seatrial.session import cleanup
from seatrial.session.lanes import Claim
from seatrial.session.profiles import configured, load_profile
from seatrial.session.runs import Run
from seatrial.session.shared_cluster import SharedCluster


def _steps() -> Steps:
    return Steps(Progress(sys.stderr.fileno()))


def up(options: argparse.Namespace) -> None:
    settings, run, steps = settings_from(options, keep=True), Run.new(), _steps()
    if settings.cluster == "existing":
        raise UsageError("An existing cluster needs no `seatrial up`: give pytest its kubeconfig or its context.")
    profile = configured(load_profile(settings.profile), settings) if settings.profile else None
    shared = SharedCluster(settings, run, [profile] if profile else [], steps)
    try:
        with shared.leased("seatrial up", profile, Claim()):
            record = shared.provider.record
        if profile and shared.provider.lanes():  # so that the first node fault need not wait for its images
            with shared.leased("seatrial up", profile, Claim(lane="nodes")):
                pass
    finally:
        shared.close()
        cleanup.finish_run(run, steps)
    print(how_to_reach(record.name, shared.provider.kubeconfig))
    if record.details.get("engine") == PrivateEngine().address:
        print(f"  its images:   export DOCKER_HOST={PrivateEngine().address['DOCKER_HOST']}")


def down(options: argparse.Namespace) -> None:
    kept = {record.name: record for record in ClusterRecord.all() if record.kept}
    if unknown := [name for name in options.names if name not in kept]:
        raise UsageError(f"No kept cluster is named {unknown[0]}. Kept: {', '.join(kept) or 'none'}.")
    if not kept:
        print("No cluster is kept.")

    def delete(record: ClusterRecord) -> None:
        if not cleanup.mark_for_removal(record, even_if_kept=True):
            users = "".join(f" by the run of process {user.owner.pid}" for user in cleanup.users_of(record)[:1])
            raise UsageError(f"{record.name} is in use{users}. Try again when it has ended.")
        cleanup.remove(record, _steps())
        print(f"Deleted {record.name}.")

    try:
        cleanup.for_each([kept[name] for name in options.names or kept], delete)
    finally:
        cleanup.stop_idle_engine()


def gc(options: argparse.Namespace) -> None:
    steps, found = _steps(), []

    def announce(what: str) -> None:
        found.append(what)
        print(f"{'Would remove' if options.dry_run else 'Removing'} {what}", flush=True)

    def collect(record: ClusterRecord) -> None:
        is_ours = provider_for(record, steps).owns_cluster
        if options.dry_run:
            is_abandoned = not cleanup.users_of(record) and not record.stays
        else:
            is_abandoned = cleanup.mark_for_removal(record)
        if is_abandoned and is_ours:
            announce(f"the cluster {record.name}, whose run is gone")
        else:
            for what in cleanup.untidy(record):
                announce(f"{what} in {record.name}")
        if not options.dry_run:
            (cleanup.remove if is_abandoned else cleanup.tidy)(record, steps)

    try:
        cleanup.for_each(ClusterRecord.all(), collect)
        if options.cluster or os.environ.get("SEATRIAL_GKE_PROJECT"):
            provider, config = configure(Settings(cluster=options.cluster or "gke"))
            in_use = [record.name for record in ClusterRecord.all() if cleanup.users_of(record)]
            for what in provider_for(ClusterRecord("", provider, config), steps).expired(
                in_use, dry_run=options.dry_run
            ):
                announce(what)
    finally:
        if not options.dry_run:
            cleanup.forget_dead_runs()
            cleanup.stop_idle_engine()
    if not found:
        print("Nothing to remove.")
