"""The client pod's ConfigMap in a folder, and its program as processes of this machine."""

import base64
import json
import os
import signal
import subprocess
import sys
import zlib

from seatrial import Connection, Promises
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Case
from seatrial.workload.drivers import PROGRAM, pod_code
from seatrial.workload.history import History
from seatrial.workload.ledger import add_line
from tests.support import cluster_dns
from tests.support.needs import eventually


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


class Pod:
    """Its Service is headless, and names every one of the servers."""

    def __init__(self, folder, server, *others):
        self.password = folder / "password"
        self.password.write_text(server.password)
        self._command, host = mounted(folder, server.protocol), server.host
        self.members, self.writers, self.has_schema = {"db-0": host}, 4, False
        if others:
            ports = {f"db-{index}": [each.port] for index, each in enumerate((server, *others))}
            self.members, host = {name: name for name in ports}, "db"
            (folder / "names").write_text(json.dumps(ports | {host: [port for [port] in ports.values()]}))
            self._command[-1:-1] = ["-P", cluster_dns.__file__, folder / "names"]
        target = {"host": host, "port": server.port, "database": server.database, "table": "t"}
        self._env = {"LEDGERS": str(folder), "TARGET": json.dumps(target | {"timeout": 3, "scale": 1})}
        self._env |= {"DB_USER": server.user, "DB_PASSWORD_FILE": str(self.password)}
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._env, start_new_session=True)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def ask(self, *question):
        return json.loads(subprocess.check_output([*self._command, *question], env=self._env))

    def order(self):
        order = {"writers": self.writers, "members": self.members, "burst": 5, "interval": 0.05, "shift": 0}
        return self.ask("order", json.dumps(order | {"has_schema": self.has_schema}), "0")

    def history(self):
        history = History(9)
        for line in zlib.decompress(base64.b64decode(self.order()["packed"])).decode().split("\n"):
            add_line(history, line)
        return history

    def case(self, **known):
        """Stops the clients, and reads every member."""
        self.writers = 0
        eventually(lambda: not self.order()["busy"])
        self.ask("survey", json.dumps(self.members))
        return Case(subject="db", history=self.history(), promises=Promises(), **known)

    def checks(self):
        return check_history(self.case())
