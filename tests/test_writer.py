"""The writer's script and its clients, as they run in the pod, against real PostgreSQL and MySQL servers."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pg8000.native
import psutil
import pymysql
import pytest

from seatrial.workload.drivers import drivers_zip
from seatrial.workload.ledger import Ledger
from seatrial.workload.pod import writer
from tests.support.needs import eventually, free_port, programs

PASSWORD = "p$(a)ss'word"


class Server:
    def __init__(self, command, **options):
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True, **options
        )
        eventually(self._answers)

    def _answers(self):
        with contextlib.suppress(Exception):
            self.run("select 1")
            return True

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Postgres(Server):
    protocol, user, table, version = "postgres", "postgres", "t", "17.5"
    read_only = ("alter system set default_transaction_read_only = on", "select pg_reload_conf()")

    def __init__(self, folder):
        self.port = free_port()
        prefix, as_user = Path(tempfile.gettempdir(), "seatrial-test-postgres"), {}
        if os.geteuid() != 0:
            prefix = programs("postgresql==17.5").parent
        else:  # it refuses root, and nobody else may enter root's cache
            shutil.rmtree(prefix, ignore_errors=True)
            shutil.copytree(programs("postgresql==17.5", runs_at=str(prefix)).parent, prefix, symlinks=True)
            as_user = {"user": 65534, "cwd": folder}
            folder.chmod(0o777)
        (folder / "password").write_text(PASSWORD)
        initdb = [prefix / "bin/initdb", "-D", folder / "data", "-U", "postgres", "-A", "scram-sha-256", "--no-sync"]
        subprocess.run([*initdb, "--pwfile", folder / "password"], check=True, **as_user)
        super().__init__(
            [prefix / "bin/postgres", "-D", folder / "data", "-p", str(self.port), "-k", "", "-F"], **as_user
        )

    def run(self, statement):
        with pg8000.native.Connection("postgres", host="127.0.0.1", port=self.port, password=PASSWORD) as connection:
            connection.run(statement)


class MySql(Server):
    protocol, user, table, version = "mysql", "app", "seatrial.t", "8.0.33"
    read_only = ("set global super_read_only = 1",)

    def __init__(self, folder):
        self.port = free_port()
        mysqld = [programs("mysql-server==8.0.33") / "mysqld", "--no-defaults", f"--datadir={folder}/data"]
        mysqld += ["--user=root"] * (os.geteuid() == 0) + [
            "--innodb-redo-log-capacity=8M",
            "--innodb-flush-method=nosync",
        ]
        subprocess.run([*mysqld, "--initialize-insecure"], check=True, capture_output=True)
        super().__init__(
            [*mysqld, f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={folder}/s", "--mysqlx=off"]
        )
        self.run("create user app identified by %s", PASSWORD)
        self.run("grant all on *.* to app")

    def run(self, statement, *values):
        with pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True) as connection:
            connection.cursor().execute(statement, values or None)


class Pod:
    def __init__(self, folder, server):
        shutil.copy(writer.__file__, folder)
        shutil.copy(Path(writer.__file__).with_name(f"{server.protocol}.py"), folder / "client.py")
        (folder / "drivers.zip").write_bytes(drivers_zip(server.protocol))
        assert (folder / "drivers.zip").stat().st_size < 700_000, "in base64 it must fit in a ConfigMap"
        target = {
            "host": "127.0.0.1",
            "port": server.port,
            "database": "",
            "table": "t",
            "timeout": 3,
            "interval": 0.01,
            "connection": None,
        }
        self._env = {
            "LEDGERS": str(folder),
            "TARGET": json.dumps(target),
            "DB_USER": server.user,
            "DB_PASSWORD": PASSWORD,
            "WRITE": "yes",
        }
        self._command = [sys.executable, "-S", folder / "writer.py"]  # -S: the zip alone must supply the drivers
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._env)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *question):
        return json.loads(subprocess.check_output([*self._command, *question], env=self._env))

    def ledger(self):
        ledger = Ledger(6)
        ledger.extend(self.ask("ledger", "0")["text"])
        return ledger


@pytest.mark.parametrize("kind", [Postgres, MySql])
def test_each_outcome_is_told_apart_and_a_loss_is_found(kind, tmp_path):
    with tempfile.TemporaryDirectory() as data, contextlib.closing(kind(Path(data))) as server:
        pod = Pod(tmp_path, server)
        try:
            eventually(lambda: len(pod.ledger().acknowledged) >= 5)
            assert pod.ask("version").startswith(server.version)

            pod.kill()
            pod.start()
            eventually(lambda: pod.ledger().acknowledged[-1] > writer.IDS_PER_LIFE)
            assert pod.ledger().lost(pod.ask("ids")) == []

            everyone = [server.process.pid, *(child.pid for child in psutil.Process(server.process.pid).children())]
            for pid in everyone:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            eventually(lambda: pod.ledger().unknown)
            for pid in everyone:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

            server.run(f"delete from {server.table} where id in (2, 3)")
            assert pod.ledger().lost(pod.ask("ids")) == [2, 3]

            for statement in server.read_only:
                server.run(statement)
            eventually(lambda: "only" in pod.ledger().last_error)
            assert pod.ledger().last_error.startswith("Rejected")
        finally:
            pod.kill()
