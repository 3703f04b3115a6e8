"""The files that `seatrial init` writes. Collecting a suite also checks its profile."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.projects import OWN, contents, widget, write

pytestmark = pytest.mark.usefixtures("project")

EVERYTHING = ("--make", "--tox", "--nightly")


@pytest.mark.parametrize(
    ("options", "suite"),
    [
        ([], "TestSample"),
        (["--operator=tidb"], "TestTiDB"),
        (["--operator=kubeblocks"], "TestKubeBlocks"),
        (["--operator=cnpg"], "TestCloudNativePG"),
        (["--operator=mariadb"], "TestMariaDB"),
        ([*OWN, "--install=operator.yaml"], "TestWidget"),
    ],
)
def test_the_suite_collects(seatrial, collected, options, suite):
    code, output, _ = seatrial("init", *options, *EVERYTHING)
    assert (code, output.splitlines()[-1].endswith(": pytest e2e")) == (0, True)
    items = collected()
    assert [item.cls.__name__ for item in items] == [suite] * 4
    skipped = [item.name for item in items if item.get_closest_marker("skip")]
    # A skeleton has neither force() nor primary().
    assert skipped == (["test_force_upgrade", "test_node_reboot"] if suite == "TestWidget" else [])


def dry_run_of_make():
    command = ["make", "--dry-run", "e2e", "ARGS=-x"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_make_and_tox_run_the_suite(seatrial):
    seatrial("init", Path("tests/e2e").resolve(), *EVERYTHING)
    command = "pytest tests/e2e --alluredir reports/allure-results --junitxml reports/junit.xml"
    assert f"{command} -x" in dry_run_of_make()
    tox = [sys.executable, "-m", "tox", "config", "-e", "e2e", "-k", "commands", "deps", "skip_install"]
    shown = subprocess.run(tox, capture_output=True, text=True, check=True).stdout
    assert [text for text in (command, "tests/e2e/requirements.txt", "= True") if text not in shown] == []
    assert Path("tests/e2e/requirements.txt").read_text().startswith("pytest-seatrial")


@pytest.mark.parametrize("makefile", ["Makefile", "GNUmakefile"])
def test_beside_the_projects_own_files_it_says_what_to_add(seatrial, makefile):
    Path(makefile).write_text("build:\n\ttrue\ninclude seatrial.mk\n")
    Path("tox.ini").write_text("[tox]\n")
    before = contents()
    output = seatrial("init", *EVERYTHING)[1]
    assert "add `include seatrial.mk`" in output
    assert "kept   tox.ini (it exists); add this to it:\n\n[testenv:e2e]" in output
    assert before.items() <= contents().items()
    assert "pytest e2e" in dry_run_of_make()


@pytest.mark.parametrize("options", [(), OWN])
def test_it_overwrites_nothing(seatrial, options):
    write("example.yaml", widget())
    given = contents()
    seatrial("init", *options, *EVERYTHING)
    for path in contents().keys() - given.keys() - {"Makefile"}:
        Path(path).write_text("mine")
    before = contents()
    code, output, _ = seatrial("init", *options, *EVERYTHING)
    assert (code, "wrote" in output, contents()) == (0, False, before)


@pytest.mark.parametrize(
    ("options", "example", "said"),
    [
        (OWN[:2], "", "pass both --crd and --example"),
        (["--install=operator.yaml"], "", "pass both --crd and --example"),
        ([*OWN, "--operator=tidb"], "", "--operator alone"),
        (["--crd=absent.yaml", *OWN[2:]], "", "Cannot read absent.yaml: No such file"),
        (["--crd=operator.yaml", *OWN[2:]], "", "operator.yaml holds no CustomResourceDefinition"),
        ([*OWN, "--install=absent"], "", "--install: there is no absent"),
        (OWN, "# nothing", "holds no Widget.example.com, which crd.yaml defines"),
        (OWN, "a: b\n c: d", "example.yaml:2: not valid YAML"),
        (OWN, "a:\n\tb: c", "Line 2 is indented with a tab"),
        (OWN, "a:\xa0b\nc: d", "Line 1 has a no-break space"),
        (OWN, "```yaml\na: b\n```", "Line 1 is a Markdown fence"),
        (OWN, '// mine\n{\n "a": 1\n}', "Line 1 is a // comment"),
        (OWN, "kind: Widget", "document 1 needs apiVersion and metadata.name"),
        (OWN, json.dumps(widget()) * 2, "more than one Widget"),
        (["crd.yaml/e2e"], "", "crd.yaml is a file"),
        (["end to end", "--make"], "", "--make needs a folder whose path has only"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(seatrial, options, example, said):
    if example:
        Path("example.yaml").write_text(example, encoding="utf-8")
    before = contents()
    code, output, errors = seatrial("init", *options)
    assert (code, output, errors.count("\n"), contents()) == (2, "", 1, before)
    assert said in errors
