"""Claims of seatrial's storage class, in pods that only sleep. proofs/test_disks.py runs these."""

import pytest

from proofs.inner.objects import SLEEP, python_pod
from seatrial import Member, Unsupported, VolumeFull, VolumeLost, deleted, has_condition, has_field

WRITE = """
import os
with open("/data/file", "wb", buffering=0) as file:
    file.write(b"synced;")
    os.fsync(file.fileno())
    os.fsync(os.open("/data", os.O_RDONLY))
    file.write(b"unsynced")
"""


def holder(cluster, name, size="1Gi", storage_class="seatrial", node=None, wait=True):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
    pod = python_pod(cluster, name, SLEEP)
    pod["spec"]["nodeSelector"] = {"kubernetes.io/hostname": node or cluster.workers()[0]}
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    cluster.apply([claim | {"spec": spec | {"storageClassName": storage_class}}, pod])
    pod = cluster.wait("Pod", name, has_condition("Ready")) if wait else pod
    return Member(name, pod["spec"].get("nodeName", ""), "", pod)


def python(cluster, pod, code):
    return cluster.exec(pod, ["python3", "-Sc", code])


def mebibytes(cluster, pod):
    return int(python(cluster, pod, "import shutil; print(shutil.disk_usage('/data').total >> 20)").output)


def write_zeros(cluster, pod, count):
    return python(cluster, pod, f"open('/data/zeros', 'wb').write(bytes({count} << 20))").errors


def content(cluster, pod):
    cluster.wait("Pod", pod, has_condition("Ready"))
    return cluster.exec(pod, ["cat", "/data/file"]).output


def test_a_volume_has_its_claims_size_grows_with_it_and_goes_with_it(cluster):
    member = holder(cluster, "it", "64Mi")
    assert 55 <= mebibytes(cluster, "it") <= 64
    assert "No space left" in write_zeros(cluster, "it", 70)
    cluster.patch("PersistentVolumeClaim", "it", {"spec": {"resources": {"requests": {"storage": "128Mi"}}}})
    claim = cluster.wait("PersistentVolumeClaim", "it", has_field("status.capacity.storage", "128Mi"))
    assert "conditions" not in claim["status"]
    volume = claim["spec"]["volumeName"]
    assert cluster.get("PersistentVolume", volume)["spec"]["capacity"] == {"storage": "128Mi"}
    assert 115 <= mebibytes(cluster, "it") <= 128
    assert write_zeros(cluster, "it", 70) == ""
    cluster.delete("Pod", "it")
    cluster.delete("PersistentVolumeClaim", "it")
    cluster.wait("PersistentVolume", volume, deleted)
    assert volume not in cluster._access.provider.run_on(member.node, "losetup --list; ls /var/lib/seatrial-disks/*/")


def test_a_huge_claim_is_sparse_and_a_larger_one_is_refused(cluster):
    holder(cluster, "too-large", "2Ti", wait=False)
    member = holder(cluster, "huge", "1Ti")
    assert mebibytes(cluster, "huge") > 1_000_000
    volume = cluster.get("PersistentVolumeClaim", "huge")["spec"]["volumeName"]
    taken = cluster._access.provider.run_on(member.node, f"du -m /var/lib/seatrial-disks/pool/{volume}.img")
    assert int(taken.split()[0]) < 100

    def refusals():
        return [event for event in cluster.list("Event") if event["reason"] == "ProvisioningFailed"]

    cluster.wait_for("the refusal", lambda: bool(refusals()))
    assert "2Ti is more than the 1Ti" in refusals()[0]["message"]


@pytest.mark.disruptive
def test_a_power_cut_drops_what_was_not_synced_and_a_reboot_does_not(cluster):
    node = holder(cluster, "disk").node
    holder(cluster, "plain", storage_class="standard")
    for how, kept in (("power-cut", "synced;"), ("reboot", "synced;unsynced")):
        assert [python(cluster, pod, WRITE).code for pod in ("disk", "plain")] == [0, 0]
        with cluster.node_down(node, how=how, brief=True):
            pass
        assert (content(cluster, "disk"), content(cluster, "plain")) == (kept, "synced;unsynced")


@pytest.mark.disruptive
def test_a_volume_is_full_for_a_while_and_then_lost(cluster):
    member, plain = holder(cluster, "it"), holder(cluster, "plain", storage_class="standard")
    assert python(cluster, "it", WRITE).code == 0
    with cluster.inject(VolumeFull(member)):
        assert "No space left" in write_zeros(cluster, "it", 1)
    assert write_zeros(cluster, "it", 1) == ""
    assert content(cluster, "it") == "synced;unsynced"

    before = cluster.get("PersistentVolumeClaim", "it")["metadata"]["uid"]
    with cluster.inject(VolumeLost(member, keep_claims=True)):
        holder(cluster, "it")
    assert cluster.get("PersistentVolumeClaim", "it")["metadata"]["uid"] == before
    assert python(cluster, "it", "import os; print(os.listdir('/data'))").output == "[]\n"

    for fault in (VolumeFull(plain), VolumeLost(plain, keep_claims=True)):
        with pytest.raises(Unsupported, match="not of the storage class seatrial"), cluster.inject(fault):
            pass
    with cluster.inject(VolumeLost(plain)):
        assert cluster.get("PersistentVolumeClaim", "plain") is None
