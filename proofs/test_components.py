"""The scenarios of `Components` pass on healthy relays, and catch flawed ones."""

import re

from proofs.runs import PytestRun

REASONS = {
    "test_flawed_member": r"Gave up .* to be ready[\s\S]*db-relay-[\s\S]*FileExistsError",
    "test_flawed_node": r"Gave up .* to be ready[\s\S]*db-relay-[\s\S]*FileExistsError",
    "test_flawed_scale": r".* to be ready\n.*5 of 6 members ready",
}


def test_each_scenario_tells_healthy_from_flawed(kept, tmp_path):
    arguments = ["-n2", "--maxschedchunk=1", "--seatrial-timeout-scale=0.3"]
    run = PytestRun(tmp_path, "proofs/variants/components_suite.py", *arguments).finished()
    healthy = dict.fromkeys(["test_member", "test_node", "test_scale"], "passed")
    assert run.statuses() == healthy | dict.fromkeys(REASONS, "failed")
    assert {test: run.message(test) for test in REASONS if not re.match(REASONS[test], run.message(test))} == {}
    assert re.search(r"passed +writes without the node of db-relay-", run.output)
