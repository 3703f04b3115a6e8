"""The operator is moved off a node that is about to go down."""

from unittest.mock import MagicMock

import pytest

from seatrial.faults import sparing


@pytest.mark.parametrize(("names", "cordoned"), [(["drained", "open"], [["open"]]), (["drained"], [])])
def test_a_node_that_was_cordoned_before_is_left_so(monkeypatch, names, cordoned):
    monkeypatch.setattr(sparing, "injected", injected := MagicMock())
    site = MagicMock()
    site.access.kube.get = lambda _kind, _namespace, name: {"spec": {"unschedulable": name == "drained"}}
    site.installation.pods.return_value = [{"spec": {"nodeName": "drained"}}]
    sparing._move_operator_off(names, site, MagicMock())
    assert [call.args[0].nodes for call in injected.call_args_list] == cordoned
    site.installation.replace_pods.assert_called_once()
