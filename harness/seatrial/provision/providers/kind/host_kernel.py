"""Keeps the nodes from changing the settings of the kernel, which they share with the machine.

A kubelet sets `kernel.panic_on_oops`, among others, after which any oops would reboot the user's workstation. So in
each node, a plain file is mounted over each such setting before the kubelet starts.
"""

import tempfile
from pathlib import Path

from seatrial.host.engine import Engine
from seatrial.host.stored import fingerprint

SETTINGS = (
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
)
# A rootless engine's nodes cannot write the settings anyway.
_FILES = {
    "cover-settings": f"""\
for name in {" ".join(SETTINGS)}; do
  cover=/run/covered/$name
  if [ -w /proc/sys/$name ] && [ ! -f $cover ]; then
    mkdir -p ${{cover%/*}} && cat /proc/sys/$name > $cover && mount --bind $cover /proc/sys/$name || exit
  fi
done
""",
    "cover-settings.conf": "[Service]\nExecStartPre=/bin/sh /kind/cover-settings\n",
    # Upstream's image boots with Debian's settings, such as kernel.pid_max. Only those of the network are a node's own.
    "only-network.conf": "[Service]\nExecStart=\nExecStart=/lib/systemd/systemd-sysctl --prefix=/net\n",
    "Dockerfile": """\
ARG NODE
FROM $NODE
COPY cover-settings /kind/
COPY cover-settings.conf /etc/systemd/system/kubelet.service.d/
COPY only-network.conf /etc/systemd/system/systemd-sysctl.service.d/
""",
}


def sparing_the_host(engine: Engine, node_image: str) -> str:
    """The name of an image that adds that to a node image."""
    tag = f"seatrial/covered-node:{fingerprint(engine.find(node_image), _FILES)}"
    if not engine.find(tag):
        with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
            for name, text in _FILES.items():
                Path(scratch, name).write_text(text)
            engine.build(Path(scratch), tag, {"NODE": node_image}, engine.architecture)
    return tag
