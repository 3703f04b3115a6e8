"""A cordon, against a real API server."""

from types import SimpleNamespace

from seatrial.faults.nodes import Cordon
from seatrial.model import kinds


def test_a_node_that_was_cordoned_before_is_left_so(kube, namespace):
    def cordoned():
        return [name for name in names if kube.get(kinds.NODE, "", name)["spec"].get("unschedulable")]

    names, access = [f"{namespace}-closed", f"{namespace}-open"], SimpleNamespace(kube=kube)
    try:
        for name in names:
            spec = {"unschedulable": name == names[0]}
            kube.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec})
        (cordon := Cordon(names).noting_the_cordoned(access)).inject(access)
        assert cordoned() == names
        cordon.undo(access)
        assert cordoned() == names[:1]
    finally:
        for name in names:
            kube.delete(kinds.NODE, "", name)
