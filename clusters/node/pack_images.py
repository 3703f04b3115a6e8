"""Runs during the image build: cuts small images out of the Debian root around it."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

REPOSITORY = "seatrial.local/kubernetes"
BUILD = Path(__file__).parent
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def skeleton(root: Path) -> None:
    """A shell and the C library, which even the "static" Kubernetes servers load."""
    for folder in ("usr/bin", "usr/sbin", "usr/lib", "usr/lib64", "etc", "tmp"):
        (root / folder).mkdir(parents=True)
    for link in ("bin", "sbin", "lib", "lib64"):
        (root / link).symlink_to(f"usr/{link}")
    (root / "tmp").chmod(0o1777)
    stubs = [LIBRARIES / name for name in ("libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1", "libm.so.6")]
    add(root, [Path("/usr/bin/busybox"), Path("/etc/passwd"), Path("/etc/group"), *stubs])
    for applet in subprocess.check_output(["busybox", "--list"], text=True).split():
        if applet != "busybox":
            (root / "usr/bin" / applet).symlink_to("busybox")


def add(root: Path, files: Iterable[Path]) -> None:
    """Copy files to the same place under `root`, with the libraries that they load."""
    wanted = [str(file) for file in files]
    linked = subprocess.run(["ldd", *wanted], capture_output=True, text=True, check=False).stdout
    for file in {*wanted, *re.findall(r"(/\S+) \(0x", linked)}:
        target = root / file.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copy(file, target)


def add_python(root: Path) -> None:
    for folder in (f"usr/lib/python3.{sys.version_info.minor}", "usr/lib/locale"):
        shutil.copytree(f"/{folder}", root / folder, ignore_dangling_symlinks=True)
    modules = Path(f"/usr/lib/python3.{sys.version_info.minor}/lib-dynload").glob("*.so")
    add(root, [Path("/usr/bin/python3"), LIBRARIES / "libgcc_s.so.1", *modules])


def add_iptables(root: Path) -> None:
    add(root, [Path("/usr/sbin/xtables-nft-multi"), Path("/usr/sbin/nft"), *(LIBRARIES / "xtables").glob("*.so")])
    for name in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            (root / f"usr/sbin/{name}{suffix}").symlink_to("xtables-nft-multi")


def write_image(name: str, root: Path, entrypoint: list[str], out: Path) -> None:
    """One layer, in the format of `docker save`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with tarfile.open(folder / "layer.tar", "w") as layer:
            layer.add(root, ".")
        with (folder / "layer.tar").open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": ["PATH=/usr/sbin:/usr/bin"], "Entrypoint": entrypoint},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        (folder / "config.json").write_text(json.dumps(config))
        manifest = [{"Config": "config.json", "RepoTags": [f"{REPOSITORY}/{name}"], "Layers": ["layer.tar"]}]
        (folder / "manifest.json").write_text(json.dumps(manifest))
        out.mkdir(parents=True, exist_ok=True)
        with tarfile.open(out / f"{name.partition(':')[0]}.tar", "w") as archive:
            for part in folder.iterdir():
                archive.add(part, part.name)


def pack_node_images(version: str, out: Path) -> None:
    def fresh(*programs: str) -> Path:
        root = Path(tempfile.mkdtemp())
        root.chmod(0o755)
        skeleton(root)
        for program in programs:
            shutil.copy(BUILD / "bin" / program, root / "usr/bin")
        return root

    for server in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        write_image(f"{server}:v{version}", fresh(server), [], out / "control-plane")
    add(root := fresh(), [Path("/usr/bin/etcd")])
    write_image("etcd:3.5.16-0", root, [], out / "control-plane")

    add_iptables(root := fresh("kube-proxy"))
    (root / "usr/local").mkdir()
    (root / "usr/local/bin").symlink_to("../bin")  # where kubeadm's manifest looks for it
    write_image(f"kube-proxy:v{version}", root, [], out / "every-node")
    shutil.copy(BUILD / "Corefile", root := fresh("coredns"))
    write_image("coredns:packaged", root, ["sh", "-c", "exec coredns -conf /Corefile", "--"], out / "every-node")
    write_image("pause:packaged", fresh(), ["sleep", "inf"], out / "every-node")
    add_python(root := fresh())
    shutil.copy(BUILD / "provisioner.py", root)
    write_image("provisioner:packaged", root, ["python3", "-u", "/provisioner.py"], out / "every-node")


if __name__ == "__main__":
    if sys.argv[1] == "python":
        skeleton(Path(sys.argv[2]))
        add_python(Path(sys.argv[2]))
    else:
        pack_node_images(sys.argv[2], Path(sys.argv[3]))
