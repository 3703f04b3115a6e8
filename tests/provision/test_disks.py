"""The sizes of the storage class, and the nodes that cannot have it. proofs/test_disks.py has real volumes."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from seatrial.host.process import CommandError
from seatrial.model.steps import Steps
from seatrial.provision.disks import storage_class
from seatrial.provision.disks.provisioner import Refused, size_for


@pytest.mark.parametrize(
    ("asked", "mebibytes", "capacity"),
    [
        ("1Gi", 1024, "1Gi"),
        ("1G", 954, "1G"),
        ("1e9", 954, "1e9"),
        ("1288490188800m", 1229, "1288490188800m"),
        ("1", 32, "32Mi"),
        ("1Ti", 2**20, "1Ti"),
    ],
)
def test_a_volume_is_never_smaller_than_its_claim(asked, mebibytes, capacity):
    assert size_for(asked) == (mebibytes * 2**20, capacity)


@pytest.mark.parametrize("asked", ["1025Gi", "1E", "1Ei"])
def test_a_huge_claim_is_refused(asked):
    with pytest.raises(Refused, match=f"{asked} is more than the 1Ti"):
        size_for(asked)


def test_without_loop_devices_the_plain_class_stays_and_the_reason_is_kept():
    def run_on(node, script):
        if " setup " in script and script.startswith("/usr"):
            raise CommandError(["setup"], "exited with 2:", "no loop devices: /dev/loop-control: No such file\n")
        return "/usr/sbin/mkfs.ext4"

    provider = Mock(run_on=run_on, record=Mock(details={}))
    kube = Mock(**{"list.return_value": [{"metadata": {"name": "worker"}}]})
    assert storage_class.is_due(provider)
    storage_class.install(SimpleNamespace(provider=provider, kube=kube, steps=Steps()))
    assert (kube.apply.called, kube.patch.called, storage_class.is_due(provider)) == (False, False, False)
    assert "no loop devices" in storage_class.why_plain(provider)
