"""A search that finds nothing proves little: each must find known flaws, and leave a healthy operator green."""

import re
import shlex
import time

import pytest

from proofs.runs import IN_PARALLEL, PytestRun
from seatrial import Sample
from seatrial.search.kernel.memory import Memory

SUITE = "proofs/searches/suite.py"
FAULTS, CHANGES = "test_random_faults", "test_generated_changes"
FOUND_BY = {
    "keeps-labels": (CHANGES, r"a change of spec\.podLabels\n[\s\S]*taken back[\s\S]*labels\.tryPodLabels: yes"),
    "keeps-tolerations": (CHANGES, r"a change of spec\.tolerations\n[\s\S]*taken back[\s\S]*tryTolerations"),
    "ignores-env": (CHANGES, r"a change of spec\.env\n[\s\S]*one that was created so[\s\S]*env\[tryEnv\]"),
    "forgets-login": (CHANGES, r"the user postgres with password of Secret/db-admin cannot log in"),
    "bad-failover": (FAULTS, r"does not survive a round of random faults[\s\S]*Service/db"),
}
SETTINGS, RELATED = "test_settings_read_back", "test_related_objects"
FOUND_AT_ONCE = {
    "drops-backslashes": (SETTINGS, r"accepted, and does not hold:\n.*seatrial\.\w*backslash"),
    "needs-owner": (RELATED, r"delete-owner[\s\S]*tell-database"),
}
FOUND_AT = {
    "remembers-early": (
        "scale:update:poddisruptionbudgets/db:spec.minAvailable@refused",
        "minAvailable: 0; undisturbed, 1",
    ),
    "creates-twice": ("create:create:configmaps/db-note-*@unanswered", "db-note-*: 2 exist; undisturbed, 1"),
    "trusts-cache": ("upgrade:update:postgreses/db:status@stale", "ConfigMap/db-ticket-"),
}
CAUGHT_BY = {
    "counts-events": "miss-pods,delete-replica+15",
    "fails-slow-api": "slow-api+30",
    "fails-slow-member": "slow-processor-primary+30",
    "fails-hidden-member": "hide-replica+25",
    "fails-mute-member": "cut-replica+25",
}
SEEDS = ("1", "2", "3")
MINUTES = 20
HOUR = 3600


def search(folder, test, *options):
    return PytestRun(folder, test, *options).finished(timeout=3 * HOUR)


@pytest.mark.parametrize("flaw", FOUND_BY)
def test_the_flaw_is_found_for_two_of_three_seeds_and_replays(flaw, kept, tmp_path):
    name, reason = FOUND_BY[flaw]
    test, options = f"{SUITE}::TestSearches::{name}", [f"--seatrial-set=flaw={flaw}"]
    found = []
    for seed in SEEDS:
        Memory("changes", test, "subtlyflawed", *Sample.kind).file.unlink(
            missing_ok=True
        )  # no seed learns from another
        began = time.monotonic()
        run = search(
            tmp_path / seed, test, *options, f"--seatrial-seed={seed}", f"--seatrial-search-budget={MINUTES * 60}"
        )
        print(f"{flaw}, seed {seed}: {run.statuses()[name]} after {time.monotonic() - began:.0f} s")
        if run.statuses() != {name: "passed"}:
            assert re.search(reason, run.message(name))
            found.append(run.message(name))
        if len(found) == 2:
            break
    assert len(found) == 2
    option = shlex.split(re.search(r"--seatrial-replay .*", found[0])[0])
    assert re.search(reason, search(tmp_path / "replay", test, *options, *option).message(name))


@pytest.mark.parametrize("flaw", FOUND_AT_ONCE)
def test_a_flaw_of_settings_or_related_objects_is_found_and_replays(flaw, kept, tmp_path):
    name, reason = FOUND_AT_ONCE[flaw]
    test, option = f"{SUITE}::TestSearches::{name}", f"--seatrial-set=flaw={flaw}"
    for memory in ("settings", "related"):
        Memory(memory, test, "subtlyflawed", *Sample.kind).file.unlink(missing_ok=True)
    found = search(tmp_path, test, option, f"--seatrial-search-budget={MINUTES * 30}").message(name)
    assert re.search(reason, found)
    replay = shlex.split(re.search(r"--seatrial-replay .*", found)[0])
    assert re.search(reason, search(tmp_path / "replay", test, option, *replay).message(name))


def test_each_way_to_disturb_a_write_finds_a_flaw(kept, tmp_path):
    options = [f"--seatrial-set=flaw={'+'.join(FOUND_AT)}", "--seatrial-set=replicas=1"]
    options += [f"--seatrial-crash-point={point}" for point, _ in FOUND_AT.values()]
    run = PytestRun(tmp_path, f"{SUITE}::TestSearches", "-k", "disturbed_writes", "-n3", *options).finished()
    for point, reason in FOUND_AT.values():
        message = run.message(f"test_disturbed_writes[{point.partition(':')[0]}]")
        assert reason in message
        assert f"--seatrial-crash-point '{point}'" in message


@pytest.mark.parametrize("flaw", CAUGHT_BY)
def test_a_fault_catches_its_flaw(flaw, kept, tmp_path):
    options = [f"--seatrial-set=flaw={flaw}", f"--seatrial-replay=faults:{CAUGHT_BY[flaw]}"]
    options += ["--seatrial-set=replicas=2", "--seatrial-timeout-scale=0.2"]  # the flaw leaves it waiting for ever
    found = search(tmp_path, f"{SUITE}::TestSearches::{FAULTS}", *options).message(FAULTS)
    assert re.search(r"does not survive[\s\S]*of 2 members are healthy", found)


def test_the_healthy_sample_survives_those_faults(kept, tmp_path):
    rounds = "/".join([*CAUGHT_BY.values(), "slow-disk-primary+15"]).replace("miss-pods,", "")  # it watches no pods
    run = search(tmp_path, "suites/searches/sample.py", "-k", FAULTS, f"--seatrial-replay=faults:{rounds}")
    assert run.statuses() == {FAULTS: "passed"}
    assert "the rest of the round" not in run.output


@pytest.mark.parametrize("name", [SETTINGS, RELATED, "test_awkward_texts"])
def test_the_settings_related_objects_and_texts_of_the_healthy_sample_pass(name, kept, tmp_path):
    run = search(tmp_path, "suites/searches/sample.py", "-k", name, f"--seatrial-search-budget={HOUR}")
    assert run.statuses() == {name: "passed"}


def test_a_schedule_is_shrunk_to_a_test_that_fails(kept, tmp_path):
    flaw, schedule = "--seatrial-set=flaw=bad-failover", "faults:kill-operator/kill-replica+3,delete-primary,scale"
    run = search(
        tmp_path, f"{SUITE}::TestSearches::{FAULTS}", flaw, "--seatrial-shrink", f"--seatrial-replay={schedule}"
    )
    assert "--seatrial-replay faults:kill-replica+3,delete-primary\n" in run.message(FAULTS)
    imports, *method = re.search(r"# (import time[\s\S]*timeout=600\))", run.message(FAULTS))[1].splitlines()
    head = [imports, "from proofs.searches.suite import SubtlyFlawed", "class TestIt:", "    profile = SubtlyFlawed()"]
    (file := tmp_path / "test_pasted.py").write_text("\n".join([*head, *(f"    {line}" for line in method)]))
    pasted = PytestRun(tmp_path / "pasted", file, flaw).finished()
    assert "Service/db" in pasted.message("test_found_by_random_faults")


def test_no_fixed_scenario_catches_the_flaws(kept, tmp_path):
    options = [f"--seatrial-set=flaw={'+'.join(FOUND_BY | FOUND_AT | CAUGHT_BY)}", "-m", "not crash_points"]
    run = PytestRun(tmp_path, f"{SUITE}::TestScenarios", *options, *IN_PARALLEL).finished(timeout=3 * HOUR)
    assert set(run.statuses().values()) == {"passed"}


def test_an_hour_of_faults_raises_no_alarm_on_the_healthy_sample(kept, tmp_path):
    run = search(tmp_path, "suites/searches/sample.py", "-k", FAULTS, f"--seatrial-search-budget={HOUR}")
    assert run.statuses() == {FAULTS: "passed"}


def test_every_change_of_the_healthy_sample_passes(kept, tmp_path):
    run = search(tmp_path, "suites/searches/sample.py", "-k", CHANGES, f"--seatrial-search-budget={HOUR}")
    assert run.statuses() == {CHANGES: "passed"}
    assert "left for a later run" not in run.output
    assert "unusable" not in run.output
