"""Every finding of a search has a command that replays it. Whole pytest runs, on a real API server."""

import os
import re
import shlex

import pytest

from benchmarks.rig.kubelet import NODE, kubelet
from seatrial.model import kinds
from tests.support.api_server import WITHOUT_NODES
from tests.support.needs import ROOT

SUITE = """
import pytest
from seatrial.handles.cluster import scope_of
from seatrial.search.kernel.failures import Failure
from seatrial.search.kernel.options import replay_for
from tests.search.test_changes import failure_of, switches

class TestIt:
    @pytest.mark.search
    @pytest.mark.parametrize("size", ["it's big", "small"])
    def test_finds_much(self, cluster, size):
        settings = scope_of(cluster).settings
        if replay := replay_for("changes", settings):
            pytest.fail(f"replayed {replay} at {size}, scale {settings.timeout_scale}, {settings.set}")
        raise failure_of(switches(12), lambda _: Failure(("why",) * 8), scope_of(cluster).command)
"""


@pytest.fixture
def node(api, kube):
    with kubelet(api, lambda _: []):
        yield
    kube.delete(kinds.NODE, "", NODE)


def test_each_of_many_findings_replays_from_where_pytest_was_started(pytester, api, node, monkeypatch):
    suite = pytester.mkdir("e2e")
    (suite / "pytest.ini").write_text("[pytest]\naddopts = -m 'not search'\nseatrial_timeout_scale = 3")
    (suite / "conftest.py").write_text(WITHOUT_NODES)
    (suite / "test_it.py").write_text(SUITE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    options = [f"--seatrial-kubeconfig={api.kubeconfig}", "--seatrial-set=a=b c", "--seatrial-seed=1"]
    found = pytester.runpytest_subprocess("e2e", "-m", "search", "-k", "big", "-n1", *options)
    replays = list(dict.fromkeys(re.findall(r"^  replay: pytest (.*)", found.stdout.str(), re.M)))
    assert [shlex.split(replay)[-1] for replay in replays] == [f'changes:{{"spec.s{n:02}":true}}' for n in range(12)]
    again = pytester.runpytest_subprocess(*shlex.split(replays[-1]))
    again.assert_outcomes(failed=1)
    assert """replayed {"spec.s11":true} at it's big, scale 3.0, ('a=b c',)""" in again.stdout.str()
