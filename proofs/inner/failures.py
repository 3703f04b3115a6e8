"""Tests that must fail, and say why. proofs/test_cluster.py runs these."""

import base64

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import has_condition, has_field

PLANTED = base64.b64decode("cGxhbnRlZC0xYzVlODhmMGQy").decode()  # encoded, since a traceback quotes this file
LEAKY = """
import base64, os, time
password = os.environ["PW"]
print("logging in as alice with", password, base64.b64encode(password.encode()).decode())
print(f"postgresql://alice:{password}@db.example:5432/app")
"""


def leaky_pod(cluster, script):
    values = {"username": "alice", "password": PLANTED}
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": values})
    env = [{"name": "PW", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]
    cluster.apply(python_pod(cluster, "db-0", LEAKY + script, container={"env": env}))


def test_crash_loop(cluster):
    leaky_pod(cluster, "raise SystemExit(f'FATAL: unknown option {password}')")
    cluster.wait("Pod", "db-0", has_condition("Ready"), stable_for=20)


def test_own_assertion(cluster):
    leaky_pod(cluster, SLEEP)
    cluster.wait("Pod", "db-0", has_condition("Ready"))
    print("the test prints", PLANTED)
    assert cluster.exec("db-0", ["sh", "-c", "echo $PW"]).output == "something else"


def test_stuck_finalizer(cluster):
    cluster.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["example.com/backup"]}}
    )


@pytest.mark.disruptive
def test_timeout_in_an_outage(cluster):
    leaky_pod(cluster, SLEEP)
    cluster.wait("Pod", "db-0", has_condition("Ready"), stable_for=2)
    with cluster.api_outage(how="refuse"):
        cluster.wait("Pod", "db-0", has_field("status.phase", "Succeeded"), timeout=5)
