"""Damage that only the closing exam or a scenario's own proof can find. proofs/test_exam.py says how each test ends."""

import dataclasses
import threading
import time

import pytest

from proofs.inner.damage import asynchronous_replica, signal_replay, sql, twins
from seatrial import Kind, Resilience, Sample, has_field, ready

QUICK = dataclasses.replace(Sample.promises, members_agree_within=10, switchover_pause=10)


def stop_postgres(db, member):
    command = ["pg_ctl", "stop", "--no-wait", "--mode=fast", "--pgdata=/data/postgres"]
    assert db.cluster.exec(member.name, command).code == 0


def no_table_is_left(db):
    assert db.query("select to_regclass('left_over')") == [(None,)], "left_over is still there"


class TestOwnCheck:
    profile = Sample(replicas=1, closing_checks=[no_table_is_left])

    @twins
    def test_own_check(self, database, harm):
        database().query("create table left_over ()" if harm else "create table other ()")


class TestOneMember:
    profile = Sample(replicas=1)

    @twins
    def test_no_new_connection(self, database, harm):
        db = database()
        with db.writing():
            sql(db, "alter role postgres nologin")
            time.sleep(20 if harm else 1)
            sql(db, "alter role postgres login")

    def test_no_new_connection_at_the_last_line(self, database):
        db = database()
        primary = db.primary()
        with db.writing():
            sql(db, "alter role postgres nologin")
            threading.Timer(20, sql, [db, "alter role postgres login", primary]).start()

    @twins
    def test_read_only_at_the_end(self, database, harm):
        db = database()
        sql(db, f"alter role postgres set default_transaction_read_only = {harm}")

    def test_an_outage_that_the_test_expects(self, database):
        db = database()
        db.expect_outage("a login that is turned off")
        sql(db, "alter role postgres nologin")

    @twins
    def test_constraint_dropped(self, database, harm):
        db = database()
        with db.writing():
            again = "" if harm else ", add primary key (id)"
            sql(db, f"alter table ROWS drop constraint ROWS_pkey{again}")

    def test_rows_doubled(self, database):
        db = database()
        with db.writing():
            sql(db, "alter table ROWS drop constraint ROWS_pkey; insert into ROWS select * from ROWS where id < 4")

    def test_deletes_undone(self, database):
        db = database()
        with db.writing():
            sql(db, "create rule keep as on delete to edits_ROWS do instead nothing")
            time.sleep(3)

    def test_generated_key_reset(self, database):
        db = database()
        with db.writing():
            time.sleep(2)
            sql(db, "alter sequence edits_ROWS_serial_seq restart")

    def test_second_database_dropped(self, database):
        db = database()
        with db.writing():
            sql(db, "drop database database_ROWS")


class TestNotDurable:
    profile = Sample(promises=dataclasses.replace(Sample.promises, durable=False))

    @twins
    def test_lost_in_a_restart(self, database, harm):
        db = database()
        primary = db.primary()
        with db.writing():
            newest = "select id from ROWS order by xmin::text::bigint desc limit 20"
            sql(db, "delete from ROWS" + ("" if harm else f" where id in ({newest})"), primary)
            db.cluster.delete("Pod", primary.name)
            db.wait(ready)

    def test_lost_while_a_replica_restarts(self, database):
        db = database()
        replica = asynchronous_replica(db)
        with db.writing():
            sql(db, "delete from ROWS where id in (select id from ROWS order by xmin::text::bigint desc limit 20)")
            db.cluster.delete("Pod", replica.name)
            db.wait(ready)


class TestMembers:
    profile = Sample(promises=QUICK)

    @twins
    def test_replica_stops(self, database, harm):
        db = database()
        replica = asynchronous_replica(db)
        with db.writing():
            if harm:
                sql(db, "alter system set shared_preload_libraries = 'no_such_library'", replica)
            stop_postgres(db, replica)
            time.sleep(3)

    def test_replication_ends_with_no_block(self, database):
        db = database()
        signal_replay(db, asynchronous_replica(db), "STOP")


class NamesAnother(Sample):
    """Its status follows an annotation, and nobody is promoted."""

    promises = QUICK

    def request_switchover(self, database, member):
        database.annotate("example.com/named", member.name)

    def primary(self, state):
        return state.field("metadata.annotations", {}).get("example.com/named") or super().primary(state)


class TestStatusAlone:
    profile = NamesAnother()
    test_switchover = Resilience.test_switchover

    def test_wrong_primary(self, database):
        db = database()
        real = db.primary()
        self.profile.request_switchover(db, db.replica())
        assert db.primary().name == real.name != db.replica().name, "the members' own word picks a fault's target"


class LocksTheReplicasOut(Sample):
    def rotate_password(self, database):
        sql(database, "alter role replicator password 'one that no replica was told'")
        super().rotate_password(database)


class TestRotation:
    profile = LocksTheReplicasOut()
    test_password_rotation = Resilience.test_password_rotation

    @pytest.fixture(autouse=True)
    def waits_less(self, cluster):
        """It fails only by waiting."""
        cluster._access.waiter.scale = 0.3


class StoresNothing(Sample):
    """Its restore backs up the running source, and restores that."""

    def backup_request(self, database, bucket, name):
        self.source = database
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}

    def backup_outcome(self, backup):
        return True

    def restore_backup(self, backup, bucket, create):
        cluster = self.source.cluster
        [clone] = cluster.apply(super().backup_request(self.source, bucket, "clone"))
        cluster.wait(Kind.of(clone), "clone", has_field("status.phase", "Completed"), timeout=20)
        return super().restore_backup(clone, bucket, create)


class RestoresTheLatest(Sample):
    def backup_request(self, database, bucket, name):
        self.latest = super().backup_request(database, bucket, name)
        return self.latest

    def restore_backup(self, backup, bucket, create):
        return super().restore_backup(self.latest, bucket, create)


class TestEmptyBackup:
    profile = StoresNothing(replicas=1)
    test_empty_backup = Resilience.test_backup_and_restore


class TestWrongBackup:
    profile = RestoresTheLatest(replicas=1)
    test_wrong_backup = Resilience.test_backup_and_restore


class TestLateAccount:
    profile = Sample(replicas=1)

    def test_the_account_comes_half_a_minute_after_ready(self, database):
        late = database(wait=False)
        late.wait(has_field("status.readyMembers", 1))
        sql(late, "alter role postgres password 'not yet'")
        with late.waiting(ready):
            time.sleep(35)
            self.profile.rotate_password(late)


@pytest.mark.disruptive
class TestSilence:
    profile = Sample(replicas=2)

    @pytest.mark.parametrize("how", ["power-cut", "freeze"])
    def test_a_peer_hears_nothing(self, database, cluster, how):
        """Neither a FIN on an open connection, nor an answer to a new one."""
        db = database()
        victim, peer = db.replica(), db.primary()
        assert victim.node != peer.node
        listen = (
            "import socket, sys\n"
            "held = socket.create_connection((sys.argv[1], 5432)); held.settimeout(25); print('open', flush=True)\n"
            "for attempt in (lambda: held.recv(1), lambda: socket.create_connection((sys.argv[1], 5432), 2)):\n"
            "    try: attempt(); print('answered')\n"
            "    except OSError as error: print('answered' if isinstance(error, ConnectionError) else 'silent')\n"
        )
        script = 'python3 -uc "$0" "$1" > /tmp/heard 2>&1 &'
        cluster.exec(peer.name, ["sh", "-c", script, listen, victim.address])

        def heard():
            return cluster.exec(peer.name, ["cat", "/tmp/heard"]).output.split()

        cluster.wait_for("the connection", lambda: heard() == ["open"])
        with cluster.node_down(victim.node, how=how, brief=True):
            cluster.wait_for("both attempts", lambda: len(heard()) == 3)
        assert heard() == ["open", "silent", "silent"]
