"""A field that moves by itself, like a database's log position. proofs/test_variants.py runs this."""

import contextlib
import threading
from typing import ClassVar

from seatrial import Lifecycle, Sample, ready
from seatrial.model.errors import ApiError
from seatrial.model.objects import uid_of


def scale_beside_a_clock(db):
    """The clock ticks just after an undisturbed run is first read, and before a run that lost time to a restart."""

    def operators():
        return set(map(uid_of, db.cluster.operator.pods()))

    def tick():
        with contextlib.suppress(ApiError):  # its namespace may be gone
            db.cluster.patch("ConfigMap", "clock", {"data": {"ticks": "1"}})

    before = operators()
    db.cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "clock"}, "data": {"ticks": "0"}})
    db.scale(2)
    db.wait(ready)
    if operators() != before:
        tick()
    else:
        later = threading.Timer(30, tick)
        later.daemon = True
        later.start()


class TestMoving(Lifecycle):
    profile = Sample(replicas=1)
    operations: ClassVar = {"clock": scale_beside_a_clock}
