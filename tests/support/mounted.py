"""The client pod's ConfigMap, in a folder."""

import base64
import sys

from seatrial import Connection
from seatrial.workload.drivers import PROGRAM, pod_code


def mounted(folder, protocol):
    """Lays it out as the kubelet does, behind two links. Returns the command that runs its program."""
    code = pod_code(Connection(protocol=protocol, service="db", port=1))
    files = {name: text.encode() for name, text in code["data"].items()}
    files |= {name: base64.b64decode(text) for name, text in code["binaryData"].items()}
    assert sum(map(len, files.values())) < 700_000, "in base64 it must fit in a ConfigMap"
    volume = folder / "volume"
    (volume / "..stamp").mkdir(parents=True)
    (volume / "..data").symlink_to("..stamp")
    for name, content in files.items():
        (volume / "..stamp" / name).write_bytes(content)
        (volume / name).symlink_to(f"..data/{name}")
    return [sys.executable, "-S", volume / PROGRAM]  # -S: nothing but the standard library is installed there
