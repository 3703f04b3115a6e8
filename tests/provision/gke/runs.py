"""A run's use of the GKE provider, without any test in it."""

import contextlib

import pytest

from seatrial.model.errors import SeatrialError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session import shared_cluster
from seatrial.session.cleanup import finish_run
from seatrial.session.runs import Run

A, B = "us-central1-a", "us-central1-b"


@contextlib.contextmanager
def run_on_gke(**settings):
    """What a pytest run does with the provider, from its first test to its end."""
    run = Run.new()
    bed = shared_cluster.SharedCluster(Settings(**{"cluster": "gke", **settings}), run, [], Steps())
    try:
        bed._provision()
        yield bed.provider
    finally:
        bed.close()
        finish_run(run, Steps())


def failure_of_a_run(**settings):
    with pytest.raises(SeatrialError) as caught, run_on_gke(**settings):
        pass
    return str(caught.value)


def assert_nothing_leaked(cloud):
    assert (cloud.clusters, cloud.disks, ClusterRecord.all()) == ({}, {}, [])
