"""Tests that share a database. proofs/test_shared_database.py says how each ends."""

import pytest

from seatrial import Sample

profile = Sample(replicas=1)


@pytest.fixture(autouse=True)
def namespace_in_junit(cluster, record_property):
    record_property("namespace", cluster.namespace)


class TestShared:
    def test_first(self, shared_database):
        shared_database.query("create table kept as select 7 as id")

    def test_second(self, shared_database):
        assert shared_database.query("select id from kept") == [(7,)]
        with shared_database.writing():
            pass

    @pytest.mark.skip
    def test_skipped(self, shared_database):
        raise NotImplementedError

    def test_damages(self, shared_database):
        shared_database.query("alter role postgres set default_transaction_read_only = on")

    def test_after_the_damage(self, shared_database):
        assert shared_database.query("select to_regclass('kept')") == [(None,)]

    def test_leaves_it_in_doubt(self, shared_database):
        shared_database.expect_outage("nothing")

    def test_after_the_doubt(self, shared_database):
        assert shared_database.query("select 1") == [(1,)]

    def test_beside_another(self, shared_database, database):
        shared_database.query("create table mine ()")
        assert database().query("select to_regclass('mine')") == [(None,)]

    def test_after_the_other(self, shared_database):
        assert shared_database.query("select to_regclass('mine')") == [(None,)]

    @pytest.mark.skip
    def test_skipped_at_the_end(self, shared_database):
        raise NotImplementedError

    def test_without_it(self, cluster):
        assert cluster.list("Pod") == []
