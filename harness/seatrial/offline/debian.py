"""One Debian root serves as the node's system, the source of the small images, and the private engine."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from seatrial.host import process
from seatrial.host.locks import filled_once
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.host.tools import this_platform
from seatrial.model.errors import InfrastructureError
from seatrial.model.steps import Steps

# Debian 13 has etcd 3.5, and a Docker that starts privileged containers even if the host lacks a capability.
SUITE = "trixie"
PACKAGES = (
    "busybox,ca-certificates,conntrack,containerd,containernetworking-plugins,curl,dbus,docker-cli,docker.io,"
    "etcd-server,iproute2,iptables,kmod,mount,nftables,procps,python3,python3-yaml,runc,systemd,systemd-sysv"
)
ROOT_ID = fingerprint(SUITE, PACKAGES)
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_RELEASES = {"bookworm", "trixie", "forky", "stable", "oldstable", "testing", "sid", "unstable"}


def obstacle() -> str:
    """Why this machine cannot build from packages; empty if it can."""
    if this_platform() != ("linux", "amd64"):
        return "it needs Linux on x86-64"
    if not shutil.which("apt-get") or not shutil.which("perl") or not _KEYRING.exists():
        return "it needs apt, perl and debian-archive-keyring"
    if os.geteuid() != 0 and not shutil.which("newuidmap"):
        return "it needs root, or the uidmap package"
    if not _mirror():
        return "apt's settings name no Debian mirror; set SEATRIAL_DEBIAN_MIRROR"
    return ""


def root_archive(steps: Steps) -> Path:
    def fill(folder: Path) -> None:
        with steps.step("Download Debian packages (once)", "phase"):
            source, programs = _source(), _unpack_mmdebstrap(folder / "mmdebstrap")
            search_path = {"PATH": f"{programs}:/usr/sbin:/usr/bin:/sbin:/bin"}
            command: list[str | Path] = [
                programs / "mmdebstrap",
                "--variant=apt",
                f"--include={PACKAGES}",
                "--dpkgopt=path-exclude=/usr/share/locale/*",
                "--dpkgopt=path-exclude=/usr/share/man/*",
                '--customize-hook=rm -f "$1"/etc/apt/sources.list',
            ]
            try:
                process.run([*command, SUITE, folder / "root.tar", source], env=search_path, timeout=1800)
            except process.CommandError as error:
                raise InfrastructureError(f"Cannot assemble a Debian {SUITE} root from packages.\n{error}") from None

    return filled_once(cache_folder() / "debian" / ROOT_ID, fill) / "root.tar"


def packages(names: Sequence[str]) -> list[Path]:
    """The files of packages that the root lacks, without their dependencies."""
    folder = filled_once(cache_folder() / "debian" / fingerprint(SUITE, names), lambda empty: _download(names, empty))
    return sorted(folder.glob("*.deb"))


def _source() -> str:
    return f"deb [signed-by={_KEYRING}] {_mirror()} {SUITE} main"


def _mirror() -> str:
    if chosen := os.environ.get("SEATRIAL_DEBIAN_MIRROR"):
        return chosen
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    sources = [line.split() for line in process.run(command, timeout=30).splitlines()]
    mirrors = [source[1] for source in sources if len(source) == 2 and source[0] in _RELEASES]
    return next((mirror for mirror in mirrors if mirror.rstrip("/").endswith("debian")), "")


def _unpack_mmdebstrap(folder: Path) -> Path:
    _download(["mmdebstrap"], folder)
    process.run(["dpkg", "--extract", next(folder.glob("mmdebstrap_*.deb")), folder], timeout=60)
    return folder / "usr/bin"


def _download(names: Sequence[str], folder: Path) -> None:
    """With package lists of its own, so that nothing changes on the machine."""
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "sources.list").write_text(_source() + "\n")
    places = {"Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-", "State::Lists": folder / "lists"}
    apt = ["apt-get", "-qq", f"-oDir::Cache={folder}", *(f"-oDir::{key}={value}" for key, value in places.items())]
    process.run([*apt, "update", "--error-on=any"], timeout=600)
    process.run([*apt, "download", *names], cwd=folder, timeout=600)
    shutil.rmtree(folder / "lists")
