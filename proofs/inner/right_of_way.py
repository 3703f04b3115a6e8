"""Of two workers, one is dealt `test_brief` and `test_alone`. The other holds `test_next` while `test_long` runs."""

import os
import time
from pathlib import Path

import pytest

from tests.support.needs import eventually

FOLDER = Path(os.environ.get("PROOF_FOLDER", ""))


def test_brief(cluster):
    eventually((FOLDER / "long").exists, 120)
    (FOLDER / "brief").touch()


def test_long(cluster):
    (FOLDER / "long").touch()
    eventually((FOLDER / "brief").exists, 120)
    time.sleep(10)  # for test_alone to ask for the cluster


def test_next(cluster):
    (FOLDER / "next").touch()


@pytest.mark.disruptive
def test_alone(cluster):
    assert (FOLDER / "next").exists()
