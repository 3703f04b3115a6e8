"""What a profile cannot do, and its mistakes, are known before any cluster is made."""

import re

import pytest

from seatrial import Backups, CloudNativePG, KubeBlocks, MariaDB, MariaDBGalera, Sample, TiDB
from seatrial.profile.unused_names import likely_mistakes

SUITE = """
import pytest
from seatrial import *

class Bare(Profile):
    kind, operator_namespace, versions = Kind("example.com/v1", "Db"), "ops", ("1", "2")
    image = "db:{{version}}"

    def install(self): return [Installed()]
    def member_labels(self, name): return {{"app": name}}
    def connection(self, name): return Connection(protocol="mysql", service=name, port=1)
    def resource(self, spec):
        content = {{"image": spec.image, "replicas": spec.replicas}}
        return {{"apiVersion": "example.com/v1", "kind": "Db", "metadata": {{"name": spec.name}}, "spec": content}}

class Acme(Bare):
    {body}

@pytest.fixture
def _seatrial_sandbox():
    pytest.skip("needs a cluster")

class TestIt({base}):
    profile = Acme()
    {tests}
"""
ALL = "def primary(self, state): pass\n    def force(self, database): pass\n    previous_install = Bare.install\n    "
NEED_A_REPLICA = (
    "primary_partitioned primary_dies_while_a_replica_lags volume_lost[deleted] volume_lost[kept] "
    "primary_hidden_from_operator"
)


@pytest.fixture
def run(pytester):
    def run(body, base="Essentials", tests="", options=()):
        pytester.makepyfile(test_it=SUITE.format(body=body, base=base, tests=tests))
        return pytester.runpytest_inprocess(
            "-p", "no:hypothesispytest", "-rs", "--no-fold-skipped", "-Werror", *options
        )

    return run


def skipped_at_collection(result):
    found = re.findall(r"^SKIPPED \S+::TestIt::test_(\S+) - (?:Skipped: )?(.*)", result.stdout.str(), re.M)
    assert found
    return {test: reason for test, reason in found if reason != "needs a cluster" and "does not extend" not in reason}


@pytest.mark.parametrize(
    ("body", "skipped"),
    [
        (ALL, ""),
        (ALL + "replicas = 1", NEED_A_REPLICA),
        (
            ALL + "scalable = False",
            "scale_out_and_in scheduler_down operator_cut_off crash_points[scale] operator_upgrade_in_scaling",
        ),
        (ALL + "versions = ('1',)", "force_upgrade rolling_upgrade operator_killed_in_upgrade crash_points[upgrade]"),
        (
            "replicas, promises = 1, Promises(rollback_needs_force=True)",
            f"force_upgrade bad_spec_rolled_back operator_upgrade operator_upgrade_in_scaling {NEED_A_REPLICA}",
        ),
    ],
)
def test_just_what_the_profile_cannot_do_is_skipped(run, body, skipped):
    assert set(skipped_at_collection(run(body, "Resilience"))) == set(skipped.split())


def test_a_skip_says_what_is_lacking(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert skipped_at_collection(run("versions, scalable = ('1',), False")) == {
        "force_upgrade": "the profile Acme has no force()",
        "node_reboot": "the profile Acme has no primary()",
        "api_server_outage": "the profile Acme names only one version",
    }


def test_an_option_can_supply_the_previous_release(run):
    result = run("pass", "Lifecycle", options=["--seatrial-source=previous=."])
    assert "operator_upgrade" not in skipped_at_collection(result)


def test_a_profile_that_breaks_on_another_size_leaves_that_to_its_tests(run):
    result = run(ALL + "def resource(self, spec): return {3: super().resource(spec)}[spec.replicas]", "Lifecycle")
    assert skipped_at_collection(result) == {}


def test_a_likely_mistake_is_found_where_a_parent_has_the_right_name():
    class Mine(CloudNativePG):
        def is_ready(self, state):
            return all(member.is_ready for member in state.members)

    assert [text for _, text in likely_mistakes(Mine())] == ["Nothing uses Mine.is_ready. Did you mean ready?"]


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"with_backup": lambda self, bucket: {}}, "Nothing uses Mine.with_backup. Did you mean with_backups?"),
        (
            {"with_backups": lambda self: {}},
            "Scenarios will be skipped: Mine.with_backups cannot be called. Write def with_backups(self, bucket).",
        ),
        (
            {"restore_backup": Backups.restore_backup},
            "Scenarios will be skipped: the profile Mine has no restore_backup().",
        ),
    ],
)
def test_a_likely_mistake_is_found_in_the_methods_of_a_named_base_class(members, said):
    assert [text for _, text in likely_mistakes(type("Mine", (CloudNativePG,), members)())] == [said]


def test_an_unknown_capability_is_a_usage_error(run):
    result = run("pass", tests="@pytest.mark.seatrial_needs('scale')\n    def test_own(self, database): pass")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*no capability 'scale'. There are: *scaling*"])


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            "def primay(self, state): pass",
            "test_it.py:16: PytestCollectionWarning: Nothing uses Acme.primay. Did you mean primary?",
        ),
        ("def is_ready(self, state): pass", "Acme.is_ready. Did you mean ready?"),
        ("def force_upgrade(self, database): pass", "Acme.force_upgrade. Did you mean force?"),
        ("promise = Promises()", "Acme.promise. Did you mean promises?"),
    ],
)
def test_a_likely_mistake_is_a_warning_with_the_right_name(run, body, said):
    result = run(body)
    assert (result.ret, result.parseoutcomes()["warnings"]) == (pytest.ExitCode.OK, 1)
    assert said in result.stdout.str()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("def ready(self): pass", "Write def ready(self, state)."),
        ("services = ['db']", "Write def services(self, spec)."),
    ],
)
def test_what_every_test_would_trip_over_ends_the_run(run, body, said):
    result = run(body)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert said in result.stderr.str()


def test_a_name_that_the_profile_uses_is_meant(run):
    assert "warnings" not in run("ready_phase = 'Up'\n    def runs(self, a, b, c=0): self.ready_phase").parseoutcomes()
    shipped = (Sample, TiDB, KubeBlocks, CloudNativePG, MariaDB, MariaDBGalera)
    assert [mistake for cls in shipped for mistake in likely_mistakes(cls())] == []
