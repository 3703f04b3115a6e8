"""The loop devices of this machine that back seatrial's volumes."""

import contextlib
from pathlib import Path
from typing import NamedTuple


class Device(NamedTuple):
    name: str
    sequence: str
    """The kernel counts it up with each attachment, so it tells a device from a later use of the same name."""


def attached():
    found = set()
    for folder in Path("/sys/block").glob("loop*"):
        with contextlib.suppress(OSError):
            if (folder / "loop/backing_file").read_text().removesuffix(" (deleted)\n").rstrip().endswith(".img"):
                found.add(Device(f"/dev/{folder.name}", (folder / "diskseq").read_text().strip()))
    return found


def mounted_in(provider):
    """Those that the nodes of a cluster have mounted now."""
    nodes = provider.record.details["addresses"]
    names = {name for node in nodes for name in provider.run_on(node, "findmnt -lno source").split()}
    return {device for device in attached() if device.name in names}
