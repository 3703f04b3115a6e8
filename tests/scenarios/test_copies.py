"""A user can copy any shipped scenario or profile into their own project, and change it."""

import ast
import shutil

import pytest

import seatrial
from seatrial.operators import SHIPPED
from tests.support.needs import ROOT

PACKAGE = ROOT / "harness/seatrial"
FILES = [path for folder in ("scenarios", "operators") for path in sorted((PACKAGE / folder).rglob("*.py"))]
SUITE = """
from {origin}.{module} import {name} as Shipped
from {scenarios} import Resilience

class Test{name}(Resilience):
    profile = Shipped()
"""


def test_they_import_only_what_seatrial_exports():
    nodes = [node for path in FILES for node in ast.walk(ast.parse(path.read_text()))]
    imported = {f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    ours = {name for name in imported if name.startswith("seatrial")}
    assert ours and ours <= {f"seatrial.{name}" for name in seatrial.__all__}


def test_the_copies_collect_the_same_tests(pytester):
    for folder in ("scenarios", "operators"):
        shutil.copytree(PACKAGE / folder, pytester.path / f"my_{folder}")

    def collected(origin, scenarios):
        for key, name in SHIPPED.items():
            module = getattr(seatrial, name).__module__.removeprefix("seatrial.operators.")
            text = SUITE.format(origin=origin, module=module, name=name, scenarios=scenarios)
            (pytester.path / f"test_{key}.py").write_text(text)
        result = pytester.runpytest_subprocess("--collect-only", "-q", "-p", "no:hypothesispytest", "-W", "error")
        assert result.ret == pytest.ExitCode.OK
        return [line for line in result.outlines if "::" in line]

    copies = collected("my_operators", "my_scenarios.resilience")
    assert len(copies) > 100
    assert copies == collected("seatrial.operators", "seatrial")
