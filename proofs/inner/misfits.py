"""The sample, through profiles that each hold one mistake. proofs/test_misfits.py says how each ends."""

from dataclasses import replace

import pytest

from seatrial import NodeDown, Sample, SecretKey, field_of, has_new_primary, ready


class WrongLabels(Sample):
    def member_labels(self, name):
        return {"app": name}


class WrongKey(Sample):
    def connection(self, name):
        return replace(super().connection(name), password=SecretKey(name, "pass"))


class WrongPassword(Sample):
    def connection(self, name):
        return replace(super().connection(name), password="not-the-password")


class BlindToFailover(Sample):
    def primary(self, state):
        first = vars(self).setdefault("first", {})
        name = super().primary(state)
        return name if name and first.setdefault(state.spec.namespace, name) == name else None


class TestLabels:
    profile = WrongLabels(replicas=1)

    def test_labels(self, database):
        database()


class TestKey:
    profile = WrongKey(replicas=1)

    def test_key(self, database):
        database()


class TestPassword:
    profile = WrongPassword(replicas=1)

    def test_password(self, database):
        database()


class TestPrimary:
    profile = BlindToFailover()

    @pytest.mark.disruptive
    def test_primary(self, database, cluster):
        db = database()
        with db.writing(), cluster.inject(NodeDown(db.primary)):
            db.wait(has_new_primary)


class TestSound:
    profile = Sample(replicas=1)

    def test_patch_at_creation(self, database, cluster):
        db = database(patch={"metadata": {"labels": {"team": "blue"}}, "spec": {"replicas": 2}})
        assert [member.claims for member in db.members()] == [["data-db-0"], ["data-db-1"]]
        db.scale(3)
        db.wait(ready)
        assert field_of(cluster.get(db.profile.kind, "db"), "metadata.labels.team") == "blue"
