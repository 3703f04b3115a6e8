"""The GitHub Actions workflows, as far as they can be checked without GitHub."""

import itertools
import re
import subprocess

import pytest
import yaml
from _pytest.mark.expression import Expression

from seatrial import Lifecycle
from seatrial.provision.providers.base import Capability
from seatrial.provision.providers.kind.provider import NODE_IMAGES
from tests.support.needs import ROOT, programs

WORKFLOWS = ROOT / ".github/workflows"


def jobs_of(name):
    return yaml.safe_load((WORKFLOWS / name).read_text())["jobs"]


def actionlint(folder, *files):
    tools = programs("actionlint==1.7.12", "shellcheck")
    command = [tools / "actionlint", "-oneline", f"-shellcheck={tools / 'shellcheck'}", "-pyflakes=", *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, timeout=120)
    return done.returncode, done.stdout + done.stderr


def test_our_workflows_pass_actionlint():
    files = sorted(WORKFLOWS.iterdir())
    assert len(files) == 3
    assert actionlint(ROOT, *files) == (0, "")


def test_the_workflow_that_init_writes_passes_actionlint(seatrial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seatrial("init", "--nightly")
    [workflow] = tmp_path.glob(".github/workflows/*")
    assert actionlint(tmp_path, workflow) == (0, "")


def test_the_nightly_covers_every_suite_and_kubernetes_version():
    matrix = jobs_of("nightly.yml")["kind"]["strategy"]["matrix"]
    assert matrix["kubernetes"] == list(NODE_IMAGES)
    assert {f"test_{suite}.py" for suite in matrix["suite"]} == {file.name for file in ROOT.glob("suites/test_*.py")}
    run = [
        shard
        for shard, version in itertools.product(matrix["shard"], matrix["kubernetes"])
        if {"shard": shard, "kubernetes": version} not in matrix["exclude"]
    ]
    assert set(run) == {entry["shard"] for entry in matrix["include"]}


@pytest.mark.parametrize("scenario", [name for name in dir(Lifecycle) if name.startswith("test_")])
def test_each_scenario_is_in_exactly_one_shard(scenario):
    marks = {mark.name for mark in getattr(Lifecycle, scenario).pytestmark}
    shards = jobs_of("nightly.yml")["kind"]["strategy"]["matrix"]["include"]
    assert sum(Expression.compile(shard["marks"]).evaluate(marks.__contains__) for shard in shards) == 1


def test_a_shard_names_its_variant_refuses_unexpected_skips_and_always_cleans_up():
    job = jobs_of("suite.yml")["run"]
    assert re.findall(r"inputs\.(\w+)", job["env"]["SEATRIAL_VARIANT"]) == ["cluster", "kubernetes"]
    steps = {step.get("name"): step for step in job["steps"]}
    assert "--seatrial-quarantine=quarantine.yaml --seatrial-strict-skips" in steps["Test"]["env"]["ARGS"]
    assert steps["Test"]["timeout-minutes"] < job["timeout-minutes"]
    assert [step["if"] for step in job["steps"] if step.get("run", "").endswith("seatrial gc")] == ["always()"]


def test_what_gke_skips_is_expected_there_and_nowhere_else(pytester):
    lacks = {
        "test_node_fault": [Capability.POWER.value, Capability.NODE_SHELL.value],
        "test_api_server_fault": [Capability.CONTROL_PLANE.value],
        "test_scheduler_down": [Capability.CONTROL_PLANE.value],
    }
    assert {entry["test"] for entry in yaml.safe_load((ROOT / "quarantine.yaml").read_text())["skips"]} == set(lacks)
    assert set(lacks) <= set(dir(Lifecycle))
    tests = (
        f"@pytest.mark.parametrize('what', {what!r})\n@pytest.mark.parametrize('provider', ['gke', 'kind'])\n"
        f"def {name}(provider, what): pytest.skip(f'the {{provider}} provider cannot {{what}}')"
        for name, what in lacks.items()
    )
    pytester.makepyfile("\n".join(["import pytest", *tests]))
    run = pytester.inline_run(f"--seatrial-quarantine={ROOT / 'quarantine.yaml'}", "--seatrial-strict-skips")
    _, skipped, failed = run.listoutcomes()
    assert ["[gke-" in report.nodeid for report in skipped] == [True] * 4
    assert ["[kind-" in report.nodeid for report in failed] == [True] * 4
