"""Disruptive tests that note when and where they ran. proofs/test_sharing.py runs these."""

import json
import os
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.disruptive
FOLDER = Path(os.environ.get("PROOF_FOLDER", ""))


@pytest.mark.parametrize("number", range(2))
def test_stays_in_an_outage(cluster, number):
    with cluster.api_outage(seconds=0):
        (FOLDER / f"in-fault-{cluster._access.provider.record.name}").touch()
        time.sleep(3600)


@pytest.mark.parametrize("number", range(3))
def test_takes_a_while(cluster, number):
    began = time.time()
    time.sleep(5)
    (FOLDER / f"{number}.span").write_text(json.dumps([began, time.time()]))
