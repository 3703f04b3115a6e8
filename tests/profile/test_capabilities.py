"""A scenario runs only for a profile that has its capability, and the run says which were left out."""

import pytest

from seatrial import Backups, CloudNativePG, MariaDB, Sample, Unsupported, UsageError, capability, supports
from seatrial.profile.declarations import CAPABILITIES
from seatrial.profile.profile import custom_resource, example_spec

SUITE = """
from seatrial import *

class Plain(Profile):
    kind, operator_namespace, versions = Sample.kind, "x", ("1",)
    resource, member_labels = Sample.resource, Sample.member_labels
    connection, install = Sample.connection, Sample.install
    image = "db:{version}"

class ByChance(Plain):
    backup_request, restore_backup = Sample.backup_request, Sample.restore_backup

class Named(ByChance, Backups):
    pass
"""


def run(pytester, suite, *options):
    pytester.makepyfile(test_suite=SUITE + suite)
    return pytester.runpytest_subprocess("-p", "no:cacheprovider", "--seatrial-strict-skips", *options)


@pytest.mark.parametrize("workers", ["0", "1"])
def test_what_a_profile_lacks_is_skipped_and_listed_once(pytester, workers):
    result = run(pytester, "class TestIt(Resilience):\n    profile = ByChance()", "-k", "backup", "-n", workers)
    assert (result.ret, result.parseoutcomes().keys() - {"deselected"}) == (0, {"skipped"})
    assert [line for line in result.outlines if line.startswith("not checked")] == [
        "not checked: backups (4 tests): the profile ByChance does not extend Backups",
        "not checked: point_in_time (1 test): the profile ByChance does not extend PointInTimeRecovery",
    ]


OWN = """
import pytest

@capability("pooling", requires=["add_pooler"])
class Pooling:
    def add_pooler(self):
        raise NotImplementedError

class Unwritten(Plain, Pooling):
    pass

class Pooled(Unwritten):
    def add_pooler(self):
        raise SystemExit("only a test may call it")

def test_it_is_had():
    assert supports(Pooled(), "pooling")

@pytest.mark.seatrial_needs("pooling")
class TestPlain:
    profile = Plain()
    def test_pooler(self, database): ...

class TestUnwritten(TestPlain):
    profile = Unwritten()

class TestPooled(TestPlain):
    profile = Pooled()
"""


def test_a_capability_of_the_users_own_works_as_a_shipped_one(pytester):
    result = run(pytester, OWN, "-k", "not TestPooled")
    result.assert_outcomes(passed=1, skipped=1, errors=1)  # strict skips expect no class that is left unwritten
    assert "not checked: pooling (1 test): the profile Plain does not extend Pooling" in result.outlines
    assert "the profile Unwritten has no add_pooler()" in result.stdout.str()
    assert run(pytester, OWN, "--collect-only").ret == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"name": "backups"}, "already"),
        ({"name": "scaling"}, "already"),
        ({"name": "new", "requires": ["absent"]}, r"requires absent\(\)"),
        ({"name": "new", "requires": "method"}, "Write @capability"),
        ({"name": object}, "Write @capability"),
    ],
)
def test_a_wrong_declaration_is_named(arguments, said):
    with pytest.raises(UsageError, match=said):
        capability(**arguments)(type("Own", (), {}))


def test_a_users_capability_may_have_any_parameters_and_be_imported_twice(monkeypatch):
    def imported():
        @capability("adding", requires=["add"])
        class Adding:
            def add(self, database, *, size=1): ...

        class Adds(Sample, Adding):
            def add(self, database, *, size=1): ...

        return Adds()

    monkeypatch.setitem(CAPABILITIES, "adding", None)  # so that it is removed afterwards
    assert [supports(profile, "adding") for profile in (imported(), imported())] == [(True, "")] * 2


def test_what_is_lacking_is_named():
    class Unwritten(Sample):
        restore_backup = Backups.restore_backup

    class Older(CloudNativePG):
        def request_pause(self):
            """Its own, from before the capability."""

    assert supports(Sample(), "tls").seen == "the profile Sample does not extend Tls"
    assert supports(Unwritten(), "backups").seen == "the profile Unwritten has no restore_backup()"
    assert supports(Older(), "pausing").seen.endswith("Write def request_pause(self, database)")
    assert supports(Older(), "point_in_time")


def test_a_lone_mariadb_needs_a_profile_that_connects_to_one():
    lone = example_spec(MariaDB(replicas=1))
    assert custom_resource(MariaDB(replicas=1), lone)["spec"]["replicas"] == 1
    with pytest.raises(Unsupported, match="give the profile itself replicas=1"):
        custom_resource(MariaDB(), lone)


@pytest.mark.parametrize(("replicas", "scale_by", "can_scale"), [(1, 1, False), (2, -1, False), (2, 1, True)])
def test_a_mariadb_scales_neither_from_nor_to_a_lone_one(replicas, scale_by, can_scale):
    profile = MariaDB(replicas=replicas, scale_by=scale_by)
    verdict = supports(profile, "scaling")
    assert (bool(verdict), "lone MariaDB" in verdict.seen) == (can_scale, not can_scale)
    assert supports(profile, "change"), "an upgrade is still a change"
