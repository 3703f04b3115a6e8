"""Google's real clients meet a stand-in."""

import base64
import contextlib

import google.auth
import pytest

from seatrial.provision.providers.gke import cloud as cloud_module
from seatrial.provision.providers.gke import load_balancers
from seatrial.provision.providers.gke import provider as provider_module
from tests.support.api_server import TOKEN
from tests.support.google_cloud import PROJECT, GoogleCloud


@pytest.fixture
def cloud(monkeypatch):
    def no_discovery(**_):
        raise google.auth.exceptions.DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr(google.auth, "default", no_discovery)  # the real one would ask a metadata address
    monkeypatch.setattr(cloud_module, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(provider_module, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(load_balancers, "POLL_SECONDS", 0.01)
    with contextlib.closing(GoogleCloud()) as stand_in:
        monkeypatch.setenv("SEATRIAL_GKE_ENDPOINT", stand_in.url)
        monkeypatch.setenv("SEATRIAL_GKE_PROJECT", PROJECT)
        yield stand_in


@pytest.fixture(autouse=True)
def reachable(cloud, api):
    """The cluster that the stand-in hands out is a real API server."""
    authority = base64.b64encode((api.folder / "ca.pem").read_bytes()).decode()
    cloud.access = {"endpoint": f"127.0.0.1:{api.port}", "masterAuth": {"clusterCaCertificate": authority}}
    cloud.issue_token = lambda: {"access_token": TOKEN, "expires_in": 3600}
