"""The nodes' program for disks, in a container of its own: on ext4 as on upstream's image, and on XFS as on ours."""

import contextlib
from pathlib import Path

import pytest

from proofs.loop_devices import attached
from seatrial.host.process import CommandError
from seatrial.offline import debian, images
from seatrial.provision.disks import provisioner, storage_class
from tests.support.needs import eventually

PACKAGES = {"ext4": ("e2fsprogs", "libext2fs2t64", "libcom-err2"), "xfs": storage_class.XFS_PACKAGES}
VOLUMES = "/var/lib/seatrial-disks/volumes"
MIB = 2**20


class Node:
    def __init__(self, engine, name):
        self.engine, self.name = engine, name

    def run(self, script):
        return self.engine.run_in(self.name, ["bash", "-euc", script]).strip()

    def set_up(self, pool_size):
        free = int(self.run("df --output=avail -B1 /var").split()[-1])
        return self.run(f"seatrial-disk setup {free // 2 // pool_size}")


@contextlib.contextmanager
def bare_node(kept, file_system, *options):
    engine = kept.engine
    image = images.node_image(engine, "1.34", kept.steps)
    started = ["--detach", "--network=none", "--volume=/var", "--tmpfs=/run", "--entrypoint=sleep", *options]
    node = Node(engine, engine.cli("run", *started, image, "600").strip())
    try:
        for package in debian.packages(PACKAGES[file_system]):
            with package.open("rb") as file:
                engine.cli("exec", "--interactive", node.name, "dpkg-deb", "--extract", "-", "/", stdin=file)
        program = Path(provisioner.__file__).with_name("seatrial-disk.sh")
        engine.cli("cp", program, f"{node.name}:{provisioner.PROGRAM}")
        node.run(f"chmod 755 {provisioner.PROGRAM}")
        yield node
    finally:
        engine.cli("rm", "--force", "--volumes", node.name)


@pytest.fixture(params=PACKAGES)
def node(kept, request):
    with bare_node(kept, request.param, "--privileged") as made:
        made.expands = made.set_up(300 * MIB) == "expandable"
        yield made
        ours = {device for device in attached() if device.name in made.run("findmnt -lno source").split()}
        assert ours
    eventually(lambda: not ours & attached())


def test_a_power_cut_keeps_only_what_was_synced(node):
    node.run(f"seatrial-disk create a {64 * MIB}; cd {VOLUMES}/a/data; printf synced > f; sync f .; printf more >> f")
    node.run("seatrial-disk cut_power")
    node.engine.cli("kill", node.name)
    node.engine.cli("start", node.name)
    assert node.run(f"test -e {VOLUMES}/a/data || echo absent") == "absent"
    assert node.run(f"seatrial-disk boot; cat {VOLUMES}/a/data/f") == "synced"


def test_a_volume_is_filled_replaced_and_removed(node):
    write = f"head -c 1M /dev/zero > {VOLUMES}/a/data/f"
    assert int(node.run(f"seatrial-disk create a {1024 * MIB}; seatrial-disk fill a")) < MIB // 4
    with pytest.raises(CommandError, match="No space left"):
        node.run(write)
    assert node.run(f"seatrial-disk unfill a; {write}; seatrial-disk replace a; ls -A {VOLUMES}/a/data") == ""
    assert node.run(f"{write}; seatrial-disk remove a; seatrial-disk remove a; ls {VOLUMES}") == ""


def test_a_node_says_truly_whether_it_can_grow_a_volume(node):
    node.run(f"seatrial-disk create a {256 * MIB}; seatrial-disk grow a {512 * MIB} || true")
    assert (int(node.run(f"df --output=size -BM {VOLUMES}/a").split()[-1][:-1]) > 400) == node.expands


def test_the_volumes_together_take_no_more_than_the_pool(node):
    node.run(f"seatrial-disk create a {2**40}")
    with pytest.raises(CommandError):
        node.run(f"dd if=/dev/zero of={VOLUMES}/a/data/f bs=1M count=400 conv=fsync")
    assert int(node.run("du -m /var/lib/seatrial-disks/pool.img").split()[0]) <= 305
    with pytest.raises(CommandError, match=r"have used up their 30\d MiB of the host"):
        node.run(f"seatrial-disk create b {64 * MIB}")
    node.run("seatrial-disk remove a")
    eventually(lambda: node.run(f"seatrial-disk create b {64 * MIB} && echo made || true") == "made")


def test_a_node_without_loop_devices_says_so(kept):
    with bare_node(kept, "ext4") as node, pytest.raises(CommandError, match="no loop devices"):
        node.set_up(300 * MIB)
