"""Damages a real database under the workload. No test here asks for a check; proofs/test_checks.py says how each ends.

With `harm` off, a test takes the same steps but for the damage.
"""

import base64
import json
import time
from pathlib import Path

import pytest

from seatrial import Condition, Connection, Promises, Sample, SecretKey, WaitTimeout, ready

RUN = """
import psycopg2, sys
connection = psycopg2.connect(host="/tmp", user="patroni", dbname="postgres")
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("select tablename from pg_tables where tablename like 'seatrial%'")
table = (cursor.fetchone() or [""])[0]
cursor.execute(sys.argv[1].replace("ROWS", table))
"""
PAYLOAD = "encode(sha512(('ROWS ' || id)::bytea), 'hex')"
twins = pytest.mark.parametrize("harm", [True, False], ids=["damaged", "sound"])


def sql(db, statement, member=None):
    done = db.cluster.exec((member or db.primary()).name, ["python3", "-c", RUN, statement])
    assert done.code == 0, done.errors


def delete_five(db):
    sql(db, "delete from ROWS where id between 11 and 15")


def pause_patroni(cluster):
    """Or it would mend the damage within a second."""
    config = json.loads(cluster.get("ConfigMap", "db-config")["metadata"]["annotations"]["config"])
    paused = {"config": json.dumps(config | {"pause": True})}
    cluster.patch("ConfigMap", "db-config", {"metadata": {"annotations": paused}})
    time.sleep(6)


def signal_replay(db, member, signal):
    """To the process that applies the primary's changes. Patroni would undo pg_wal_replay_pause()."""
    pid = db.query("select pid from pg_stat_activity where backend_type = 'startup'", member=member)[0][0]
    assert db.cluster.exec(member.name, ["sh", "-c", f"kill -{signal} {pid}"]).code == 0


def asynchronous_replica(db):
    standby = db.cluster.get("ConfigMap", "db-sync")["metadata"]["annotations"]["sync_standby"]
    return next(member for member in db.members() if member.name not in (standby, db.primary().name))


class TestRows:
    profile = Sample(replicas=1)

    @twins
    def test_deleted(self, database, harm):
        db = database()
        with db.writing():
            sql(db, f"delete from ROWS where id between 11 and 15 and {harm}")

    @twins
    def test_hidden(self, database, harm):
        db = database()
        with db.writing():
            sql(db, "create table aside (like ROWS)")
            sql(db, f"with d as (delete from ROWS where id <= 10 and {harm} returning *) insert into aside table d")
            time.sleep(15)
            sql(db, "insert into ROWS table aside")

    def test_altered(self, database):
        db = database()
        with db.writing():
            sql(db, "update ROWS set payload = 'other' where id = 7")

    @twins
    def test_rejected(self, database, harm):
        db = database()
        refuse = "begin raise exception 'read only' using errcode = '25006'; end"
        with db.writing() as writes:
            sql(db, f"create function refuse() returns trigger language plpgsql as $$ {refuse} $$")
            sql(db, "create trigger refuse before insert on ROWS for each row execute function refuse()")
            time.sleep(1)
            sql(db, "drop trigger refuse on ROWS")
            writes.wait_flowing()
            holes = "generate_series(1, (select max(id) from ROWS where id < 10000000)) id"
            sql(db, f"insert into ROWS select id, {PAYLOAD} from {holes} where {harm} on conflict do nothing")

    def test_shown_and_dropped(self, database):
        db = database()
        with db.writing():
            sql(db, f"insert into ROWS select id, {PAYLOAD} from (values (999999999)) row(id)")
            time.sleep(4)
            sql(db, "delete from ROWS where id = 999999999")


class TestEndings:
    profile = Sample(replicas=1)

    def test_timeout(self, database):
        db = database()
        with db.writing():
            delete_five(db)
            db.wait(Condition("do the impossible", lambda _: False), timeout=1)

    def test_skip(self, database):
        db = database()
        with db.writing():
            delete_five(db)
        pytest.skip("too late")

    @pytest.mark.xfail(reason="known")
    def test_xfail(self, database):
        db = database()
        with db.writing():
            delete_five(db)

    def test_after_a_second_block(self, database):
        db = database()
        with db.writing() as first:
            pass
        assert first.lost == []
        with db.writing() as second:
            pass
        second.assert_none_lost()
        delete_five(db)

    def test_before_a_deletion(self, database):
        db = database()
        with db.writing():
            delete_five(db)
        db.delete()

    def test_dealt_with(self, database):
        db = database()
        with db.writing() as writes:
            delete_five(db)
        writes.allow_loss("it has deleted them")
        writes.assert_none_lost()

    def test_looked_at(self, database):
        db = database()
        with db.writing() as writes:
            delete_five(db)
        assert writes.lost == [11, 12, 13, 14, 15]
        with pytest.raises(AssertionError, match="lost 5 of"):
            writes.assert_none_lost()

    @pytest.mark.flaky(reruns=1)
    def test_rerun(self, database, request):
        db = database()
        with db.writing():
            sql(db, f"delete from ROWS where id between 11 and 15 and {request.node.execution_count == 1}")

    def test_password_rotated(self, database, cluster):
        db = database()
        with db.writing() as writes:
            sql(db, "alter user postgres password 'a-second-password'")
            cluster.patch("Secret", "db", {"data": {"password": base64.b64encode(b"a-second-password").decode()}})
            sql(db, "select pg_terminate_backend(pid) from pg_stat_activity where client_addr <> '127.0.0.1'")
            writes.wait_flowing(timeout=30)
        db.wait(ready, timeout=30)


class TestNotDurable:
    profile = Sample(replicas=1, promises=Promises(durable=False))

    def test_lost_with_no_fault(self, database):
        db = database()
        with db.writing():
            delete_five(db)


class Plain(Sample):
    def connection(self, name):
        return Connection(
            protocol=Path(__file__).with_name("plain_client.py"),
            service=name,
            port=5432,
            user="postgres",
            password=SecretKey(name, "password"),
            image=self.image.format(version=self.versions[0]),
            labels={"allowed": "yes"},
        )


class TestPlainClient:
    profile = Plain(replicas=1)

    @twins
    def test_plain_client(self, database, cluster, harm):
        db = database()
        with db.writing():
            assert len(cluster.list("Pod", {"allowed": "yes"})) == 1
            sql(db, f"delete from ROWS where id between 11 and 15 and {harm}")


class TestMembers:
    profile = Sample(promises=Promises(members_agree_within=15))

    @twins
    def test_replica_paused(self, database, harm):
        db = database()
        replica = asynchronous_replica(db)
        with db.writing():
            signal_replay(db, replica, "STOP")
            time.sleep(2)
            signal_replay(db, replica, "STOP" if harm else "CONT")

    def test_two_primaries(self, database, cluster):
        db = database()
        replica = asynchronous_replica(db)
        with db.writing():
            db.expect_outage("the second primary")  # or the exam would wait five minutes for it to be ready
            pause_patroni(cluster)
            sql(db, "select pg_promote()", replica)
            selector = {"role": None, "statefulset.kubernetes.io/pod-name": replica.name}
            cluster.patch("Service", "db", {"spec": {"selector": selector}})
            time.sleep(8)


class Credulous(Sample):
    """Stands for an operator whose status does not show a second primary."""

    def ready(self, state):
        return bool(state.field("status.primary"))


class TestReady:
    profile = Credulous(replicas=2)

    def test_not_ready_with_two_primaries(self, database, cluster):
        db = database()
        replica = next(member for member in db.members() if member.name != db.primary().name)
        pause_patroni(cluster)
        sql(db, "select pg_promote()", replica)
        with pytest.raises(WaitTimeout, match="db-0 and db-1 each take writes"):
            db.wait(ready, timeout=8)


class TestOperator:
    profile = Sample(replicas=1)

    @twins
    @pytest.mark.disruptive
    def test_operator_ends(self, database, cluster, harm):
        db = database()
        if harm:  # behind seatrial's back, as a crash of its own would be
            [pod] = cluster.operator.pods()
            container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
            cluster._access.provider.run_on(pod["spec"]["nodeName"], f"ctr -n k8s.io tasks kill -s KILL {container}")
        else:
            with cluster.operator_killed():
                pass
        db.scale(2)
        db.wait(ready)
