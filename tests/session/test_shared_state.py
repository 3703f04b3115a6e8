"""Runs and workers that share a cluster. Each test forces one order of their steps. The provider is a stand-in."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from seatrial.cli import clusters
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers import records
from seatrial.provision.providers.choice import configure, provider_for
from seatrial.provision.providers.kind.provider import KindProvider
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session import cleanup
from seatrial.session.runs import Run
from seatrial.session.shared_cluster import SharedCluster


def two_copies(**details):
    ClusterRecord("c", "kind", {}, details, created=True).save()
    return ClusterRecord.named("c"), ClusterRecord.named("c")


def test_a_save_keeps_what_another_worker_saved_meanwhile():
    one, other = two_copies(zone="a", pushed=["old"], disks={"version": 1})
    one.kept, one.details["disks"]["version"] = True, 2
    one.details["pushed"].append("one")
    del one.details["zone"]
    one.save()
    other.proved, other.details["python_image"] = True, "python"
    other.save()
    other.save()
    details = {"pushed": ["old", "one"], "disks": {"version": 2}, "python_image": "python"}
    assert ClusterRecord.named("c") == ClusterRecord("c", "kind", {}, details, kept=True, created=True, proved=True)


def test_a_value_can_be_set_back_after_another_worker_changed_it():
    one, other = two_copies()
    one.kept = True
    one.save()
    other.refresh()
    other.kept = False
    other.save()
    one.save()
    assert not ClusterRecord.named("c").kept


def test_a_save_waits_for_one_that_has_read_and_not_yet_written(monkeypatch):
    one, other = two_copies()
    one.kept = other.proved = True
    store, saving = records.store, []

    def store_after_the_other_has_tried(*arguments):
        if threading.current_thread() is threading.main_thread():
            saving.append(pool.submit(other.save))
            wait(saving, timeout=0.3)
        store(*arguments)

    monkeypatch.setattr(records, "store", store_after_the_other_has_tried)
    with ThreadPoolExecutor() as pool:
        one.save()
    assert (ClusterRecord.named("c").kept, ClusterRecord.named("c").proved) == (True, True)


@pytest.fixture
def deleted(monkeypatch):
    names = []
    monkeypatch.setattr(KindProvider, "delete", lambda provider: names.append(provider.record.name))
    return names


@pytest.fixture
def join(tmp_path):
    def join(run=None, **options):
        return SharedCluster(Settings(reports=str(tmp_path), **options), run or Run.new(), [], Steps()).provider.record

    return join


@pytest.fixture
def just_before_the_removal(monkeypatch):
    """After the look at who uses the cluster."""

    def arrange(action):
        results = []

        def then_provider(record, steps):
            monkeypatch.setattr(cleanup, "provider_for", provider_for)
            results.append(action())
            return provider_for(record, steps)

        monkeypatch.setattr(cleanup, "provider_for", then_provider)
        return results

    return arrange


@pytest.mark.parametrize("remover", ["down", "gc", "the end of a run"])
def test_no_run_joins_a_cluster_that_is_about_to_be_deleted(seatrial, deleted, join, just_before_the_removal, remover):
    ClusterRecord("old", *configure(Settings()), kept=True, created=True, proved=remover == "down").save()
    ending = Run.new()
    if remover == "the end of a run":
        assert join(ending).name == "old"
    joined = just_before_the_removal(join)
    seatrial(remover) if remover in ("down", "gc") else cleanup.finish_run(ending, Steps())
    assert deleted == ["old"]
    assert joined[0].name != "old"
    assert ClusterRecord.all() == joined


def test_gc_spares_a_cluster_that_a_run_joins_while_gc_looks_at_it(seatrial, deleted, join, monkeypatch):
    ClusterRecord("old", *configure(Settings()), kept=True, created=True).save()
    monkeypatch.setattr(clusters, "provider_for", lambda record, steps: join() and provider_for(record, steps))
    assert seatrial("gc")[:2] == (0, "Nothing to remove.\n")
    assert (deleted, [record.name for record in ClusterRecord.all()]) == ([], ["old"])


def test_a_cluster_that_expires_soon_is_made_again_unless_a_run_uses_it(join):
    ClusterRecord("c", *configure(Settings()), {"expires": time.time() + 7200}, True, True, True).save()
    assert join().created
    (record := ClusterRecord.named("c")).details["expires"] -= 5400
    record.save()
    assert join().created
    for run in Run.all():
        run.forget()
    assert not join().created


def test_gc_spares_a_cluster_that_was_kept_after_gc_listed_it(seatrial, deleted, monkeypatch):
    listed, latest = two_copies()
    latest.kept = latest.proved = True
    latest.save()
    monkeypatch.setattr(ClusterRecord, "all", lambda: [listed])
    assert seatrial("gc")[:2] == (0, "Nothing to remove.\n")
    assert (deleted, ClusterRecord.named("c").kept) == ([], True)


def test_the_journal_of_an_existing_cluster_stays_for_a_run_that_has_just_joined(api, join, just_before_the_removal):
    record = join(ending := Run.new(), kubeconfig=str(api.kubeconfig))
    joined = just_before_the_removal(lambda: join(joiner, kubeconfig=str(api.kubeconfig)))
    joiner = Run.new()
    cleanup.finish_run(ending, Steps())
    assert ClusterRecord.all() == joined == [record]
    cleanup.finish_run(joiner, Steps())
    assert not record.folder.exists()
