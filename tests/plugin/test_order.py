from unittest.mock import Mock

import pytest

from seatrial.plugin.order import claim_of, dealt


@pytest.mark.parametrize(("workers", "order"), [(2, "adbcefg"), (3, "afbecdg"), (4, "abcdefg")])
def test_each_worker_begins_with_one_of_the_first_tests(workers, order):
    assert "".join(dealt(list("abcdefg"), workers)) == order


@pytest.mark.parametrize(
    ("marks", "is_exclusive", "lane"),
    [
        ([], False, None),
        ([{}], True, None),
        ([{"alone": False}], False, None),
        ([{"lane": "nodes"}], False, "nodes"),
        ([{"lane": "operator"}, {"alone": False}], False, "operator"),
        ([{"lane": "operator"}, {}], True, None),
        ([{"lane": "operator", "alone": True}], True, None),
        ([{"lane": "operator"}, {"lane": "nodes"}], True, None),
    ],
)
def test_the_mark_that_asks_for_most_counts(marks, is_exclusive, lane):
    claim = claim_of(Mock(iter_markers=lambda _: [Mock(kwargs=each) for each in marks]))
    assert (claim.is_exclusive, claim.lane) == (is_exclusive, lane)


ONE_OF_EACH = """
import pytest

@pytest.mark.disruptive
def test_alone(cluster): ...

@pytest.mark.disruptive(lane="operator")
def test_operator(cluster): ...

def test_shares(cluster): ...
"""
KUBECONFIG = """
current-context: it
contexts: [{name: it, context: {cluster: it, user: it}}]
clusters: [{name: it, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: it, user: {token: none}}]
"""
TELLS_THE_ORDER = """
def pytest_xdist_node_collection_finished(ids):
    print("\\norder:", *(each.partition("::test_")[2] for each in ids))
"""


@pytest.mark.parametrize(
    ("option", "order"),
    [
        ("cluster=kind", "operator shares alone"),
        ("cluster=bare.yaml", "operator shares alone"),
        ("cluster=gke", "operator shares alone"),
        ("kubeconfig=kubeconfig", "shares alone operator"),
        ("no-lanes", "shares alone operator"),
    ],
)
def test_workers_put_last_what_takes_this_kind_of_cluster_alone(pytester, monkeypatch, option, order):
    monkeypatch.setenv("SEATRIAL_GKE_PROJECT", "my-project")
    pytester.makepyfile(test_it=ONE_OF_EACH, conftest=TELLS_THE_ORDER)
    pytester.makefile(".yaml", bare="kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes:")
    pytester.makefile("", kubeconfig=KUBECONFIG)
    result = pytester.runpytest_subprocess("-n2", "--setup-plan", f"--seatrial-{option}")
    assert result.ret == 0
    assert f"order: {order}" in result.outlines
