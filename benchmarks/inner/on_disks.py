"""Creates the sample's database on seatrial's storage class and on kind's plain one, in turns."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from seatrial import Cluster, Database, Sample
from seatrial.model.kinds import DEFAULT_CLASS_ANNOTATION
from seatrial.provision.disks.storage_class import NAME

profile = Sample()
_PLAIN = "seatrial-benchmark-plain"
_WARM_UP, _TURNS = [NAME], [NAME, _PLAIN, _PLAIN, NAME] * 3


@contextlib.contextmanager
def _plain_by_default(cluster: Cluster) -> Iterator[None]:
    """Of several default classes, the newest counts."""
    standard = cluster.get("StorageClass", "standard") or {}
    cluster.apply(standard | {"metadata": {"name": _PLAIN, "annotations": {DEFAULT_CLASS_ANNOTATION: "true"}}})
    try:
        yield
    finally:
        cluster.delete("StorageClass", _PLAIN)


@pytest.mark.disruptive
def test_create(database: Callable[..., Database], cluster: Cluster) -> None:
    seconds = []
    for number, name in enumerate(_WARM_UP + _TURNS):
        with _plain_by_default(cluster) if name == _PLAIN else contextlib.nullcontext():
            began = time.monotonic()
            db = database(name=f"db{number}")
            seconds.append((name == NAME, time.monotonic() - began))
        claims = [cluster.get("PersistentVolumeClaim", claim) or {} for m in db.members() for claim in m.claims]
        assert {claim["spec"]["storageClassName"] for claim in claims} == {name}
        db.delete()
        cluster.wait_for("its claims to go", lambda: not cluster.list("PersistentVolumeClaim"), every=0.2)
    Path(os.environ["PROOF_FOLDER"], "seconds.json").write_text(json.dumps(seconds[len(_WARM_UP) :]))
