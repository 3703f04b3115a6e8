"""A test that fails in another namespace has the evidence of that one, though it is gone by then."""

import json
import re

import pytest

from seatrial.model import kinds
from seatrial.model.objects import is_terminating, name_of
from tests.report.test_report import node
from tests.support.api_server import WITHOUT_NODES

SUITE = """
import contextlib
from seatrial import OperatorFailure

def fail_in(cluster, title):
    with cluster.another_namespace(title) as other:
        other.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"in-{title}"}})
        other.wait("ConfigMap", f"in-{title}", bool)
        raise OperatorFailure(f"{title} is broken")

def test_directly(cluster):
    fail_in(cluster, "try-1")

def test_by_a_verdict(cluster):
    for title in ("try-1", "try-10", "try-2"):
        with contextlib.suppress(OperatorFailure):
            fail_in(cluster, title)
    runs = cluster._access.recorder.folder.parent
    error = OperatorFailure("two have failed")
    error.recordings = str(runs / "try-10"), str(runs / "try-2")
    raise error

def test_for_another_reason(cluster):
    with contextlib.suppress(OperatorFailure):
        fail_in(cluster, "try-1")
    raise OperatorFailure("something else")
"""


@pytest.fixture
def attached_to(api, kube, pytester):
    kube.request("POST", "/api/v1/nodes", node("1.34"))
    pytester.makeconftest(WITHOUT_NODES)
    pytester.makepyfile(test_suite=SUITE)

    def run(test):
        options = [f"--seatrial-kubeconfig={api.kubeconfig}", "--alluredir=results", "-k", test]
        pytester.runpytest_subprocess("-p", "no:hypothesispytest", *options).assert_outcomes(failed=1, deselected=2)
        [file] = pytester.path.glob("results/*-result.json")
        entries = json.loads(file.read_text())["attachments"]
        return {entry["name"]: (file.parent / entry["source"]).read_text() for entry in entries}

    yield run
    kube.delete(kinds.NODE, "", "worker")


@pytest.mark.parametrize(("test", "titles"), [("test_directly", ["try-1"]), ("test_by_a_verdict", ["try-10", "try-2"])])
def test_the_attachments_are_of_the_namespaces_that_failed(attached_to, pytester, test, titles):
    attached = attached_to(test)
    for sort in ("Objects", "Timeline"):
        assert [name for name in attached if name.startswith(sort)] == [f"{sort} ({title})" for title in titles]
    for title in titles:
        assert f"name: in-{title}\n" in attached[f"Objects ({title})"]
        [file] = pytester.path.glob(f"**/{title}/failure.txt")
        assert attached[f"Failure ({title})"] == file.read_text() == f"{title} is broken"


def test_a_failure_that_was_caught_is_not_blamed(attached_to):
    assert [name for name in attached_to("test_for_another_reason") if "try-1" in name] == []


def test_keep_failed_keeps_the_first_namespace_that_failed(on_api_server, pytester, kube):
    pytester.makepyfile(test_suite=SUITE)
    shown = on_api_server("-k", "by_a_verdict", "--seatrial-keep-failed").stdout.str()
    kept = re.findall(r"its namespace is kept: .* -n (\S+) get all", shown)
    assert [list(map(name_of, kube.list(kinds.CONFIG_MAP, namespace))) for namespace in kept] == [["in-try-1"], []]
    assert not any(is_terminating(kube.get(kinds.NAMESPACE, "", namespace)) for namespace in kept)
