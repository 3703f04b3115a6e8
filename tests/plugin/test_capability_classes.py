"""A capability class brings its scenarios, and nothing else does."""

import pytest

from seatrial import Backups, CloudNativePG, Sample, supports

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


def collected(pytester, suite, *options):
    pytester.makepyfile(test_suite=SUITE + suite)
    result = pytester.runpytest_inprocess("--collect-only", "-q", "-p", "no:cacheprovider", *options)
    assert result.ret == pytest.ExitCode.OK
    return {line.rpartition("::")[2] for line in result.outlines if "::" in line}


@pytest.mark.parametrize(
    ("suite", "option"),
    [
        ("class TestIt(Resilience):\n    profile = {}()", ""),
        ("profile = {}\nclass TestIt(Resilience): pass", ""),
        ("class TestIt(Resilience): pass", "--seatrial-profile=test_suite:{}"),
    ],
)
def test_only_naming_the_class_adds_tests(pytester, suite, option):
    plain, by_chance, named = (
        collected(pytester, suite.format(name), *option.format(name).split()) for name in ("Plain", "ByChance", "Named")
    )
    assert by_chance == plain
    assert not [name for name in plain if "backup" in name or "switchover" in name]
    assert named - plain == {
        "test_backup_and_restore",
        *(f"test_{who}_killed_in_backup" for who in ("primary", "operator")),
    }


def test_lifecycle_gains_nothing(pytester):
    suite = "class TestIt(Lifecycle):\n    profile = {}()"
    assert collected(pytester, suite.format("CloudNativePG")) == collected(pytester, suite.format("Plain"))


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
