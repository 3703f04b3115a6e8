"""One power cut over two databases, of which one never syncs. proofs/test_disks.py runs this."""

import pytest

from seatrial import LostWrites, Sample, ready
from seatrial.scenarios.volumes import flush_volumes

profile = Sample()


def stop_syncing(db):
    for member in db.members():
        db.query("alter system set fsync = off", member=member)
        db.query("select pg_reload_conf()", member=member)
        db.cluster.wait_for("fsync to be off", lambda m=member: db.query("show fsync", member=m) == [("off",)])


@pytest.mark.disruptive
@pytest.mark.parametrize("run", range(5))
def test_only_the_database_that_syncs_keeps_its_writes(database, cluster, run):
    sound = database(wait=False)
    loss = r"Postgres/careless lost \d+ of \d+ acknowledged"
    with pytest.raises(LostWrites, match=loss) as caught, cluster.another_namespace() as other:
        careless = database(name="careless", cluster=other)
        stop_syncing(careless)
        sound.wait(ready)
        with sound.writing(), careless.writing() as writes:
            flush_volumes(careless)
            writes.wait_flowing()
            with cluster.node_down(*cluster.workers(), brief=True):
                pass
            sound.wait(ready)
        careless.expect_outage("its replicas may never recover")
    cluster.report("passed", f"with fsync off: {str(caught.value).splitlines()[0]}")
