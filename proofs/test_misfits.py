"""A mistake in a profile ends its wait early, and the first screen names the method to mend."""

import re

import pytest

from proofs.runs import PytestRun

CAUSES = {
    "test_labels": r"WrongLabels.member_labels\(\) selects app=db, .*\n  Pod/db-0 has .*app.kubernetes.io/instance=db",
    "test_key": r"WrongKey.connection\(\) takes the password from Secret/db, which has no key pass\n.*password",
    "test_password": r"Postgres/db refuses the login that WrongPassword.connection\(\) names\n.*authentication failed",
    "test_primary": r"BlindToFailover.primary\(\) returns None, while db-\d takes writes",
}


@pytest.fixture(scope="module")
def run(kept, tmp_path_factory):
    return PytestRun(tmp_path_factory.mktemp("misfits"), "proofs/inner/misfits.py", "-n", "2").finished()


@pytest.mark.parametrize("test", CAUSES)
def test_the_mistake_is_named(run, test):
    assert "waiting longer would not help" in run.message(test).splitlines()[0]
    assert re.search(f"Likely cause: {CAUSES[test]}", run.message(test))
    assert run.output.index(f"{test} has failed:") < run.output.index("= FAILURES =")


def test_a_sound_profile_passes(run):
    assert run.statuses()["test_patch_at_creation"] == "passed"
