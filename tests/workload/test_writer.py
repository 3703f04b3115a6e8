"""The program of the client pod, with each shipped client, against a real server."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from seatrial.workload.pod import writer
from tests.support.databases import Etcd, Mongo, MySql, Postgres, Valkey
from tests.support.mounted import Pod, mounted
from tests.support.needs import eventually


@pytest.mark.parametrize("kind", [Postgres, MySql, Valkey, Etcd, Mongo])
def test_a_sound_server_passes_every_check_though_the_pod_is_killed(kind, tmp_path):
    with contextlib.closing(kind()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        eventually(lambda: len(pod.history().streams) == 4)
        pod.close()
        pod.start()
        eventually(lambda: len((history := pod.history()).streams) == 8 and len(history.reads) > 4)
        assert pod.ask("probe", json.dumps(pod.members)) == [["db-0"]]
        assert pod.ask("version")[0].isdigit()
        in_flight = "the clients were interrupted"  # a write can land without its line in the ledger
        assert [check for check in pod.checks() if check.status != "passed" and in_flight not in check.text] == []


@pytest.mark.parametrize(
    ("kind", "creation"),
    [(Postgres, "create role clerk login password 'right'"), (MySql, "create user clerk identified by 'right'")],
)
def test_another_user_logs_in_and_asks(kind, creation, tmp_path):
    with contextlib.closing(kind()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        server.run(creation)
        right, wrong = ({"user": "clerk", "password": password} for password in ("right", "wrong"))
        assert [bool(error) for error in pod.ask("logins", json.dumps([right, wrong]))] == [False, True]
        assert pod.ask("query", "select current_user", "", json.dumps(right))[0][0].startswith("clerk")


def test_each_outcome_is_told_apart_and_damage_is_found(tmp_path):
    with contextlib.closing(Postgres()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        eventually(lambda: {2, 3, 4} <= set(pod.history().acknowledged()))
        everyone = [server.process.pid, *(child.pid for child in psutil.Process(server.process.pid).children())]
        for sent, letter in ((signal.SIGSTOP, "U"), (signal.SIGCONT, "")):
            for pid in everyone:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, sent)
            eventually(lambda letter=letter: not letter or pod.history().with_outcome(letter))

        server.run("delete from t where id in (2, 3); update t set payload = '' where id = 4")
        server.run("alter system set default_transaction_read_only = on")
        server.run("select pg_reload_conf()")
        eventually(lambda: pod.history().last_error.startswith("Rejected: cannot execute INSERT in a read-only"))
        assert [check.details[0] for check in pod.checks() if check.status == "failed"] == ["ids: 2-3", "ids: 4"]


DAMAGE = {
    Postgres: ["drop index edits_t_payload", "drop role role_t", "delete from edits_t where id % 3 = 0"],
    MySql: [
        "drop index payload on seatrial.edits_t",
        "drop role role_t",
        "delete from seatrial.edits_t where id % 3 = 0",
    ],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_edits_the_schema_and_ballast_are_checked(kind, tmp_path):
    with contextlib.closing(kind()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        if kind is MySql:
            assert [caveat.partition(":")[0] for caveat in pod.ask("furnish")] == ["a second role", "a second database"]
            server.run("grant all on *.* to app")
        assert pod.ask("ballast", "0", "2") is None
        assert [caveat[:20] for caveat in pod.ask("furnish")] == ["a fence by read_only"] * (kind is MySql)
        pod.has_schema = True
        eventually(lambda: len(pod.history().edits) > 6)
        assert [check for check in pod.checks() if check.status != "passed"] == []
        expected = {"role role_t", "database database_t: its row", "table ballast_t with 2048 rows"}
        assert set(pod.history().schema) >= expected | {"unique index on edits_t.id", "check constraint on edits_t"}
        for statement in DAMAGE[kind]:
            server.run(statement)
        edits, schema = [check for check in pod.checks() if check.status == "failed"]
        assert edits.text.startswith("db lost acknowledged edits:")
        assert (schema.text, schema.details[0]) == (
            "db has lost part of the schema: index on edits_t.payload",
            "role role_t",
        )


def test_a_generated_key_that_starts_again_is_found(tmp_path):
    with contextlib.closing(Postgres()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        pod.ask("furnish")
        pod.has_schema = True
        eventually(lambda: len(pod.history().edits) > 3)
        server.run("alter sequence edits_t_serial_seq restart")
        eventually(lambda: any(edits[0].outcome == "K" for edits in pod.history().edits.values()))
        assert "that it had given out already" in next(c.text for c in pod.checks() if c.status == "failed")


def test_the_writers_keep_the_old_password_until_the_database_takes_the_new(tmp_path):
    with contextlib.closing(Postgres()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        eventually(lambda: len(pod.history().streams) == 4)
        pod.password.write_text("new")
        eventually(lambda: pod.history().with_outcome("R"))
        refused = min(write.end for write in pod.history().unacknowledged.values())
        eventually(lambda: pod.history().connected_at[-1] > refused + 2)


def test_the_clients_follow_a_new_password(tmp_path):
    with contextlib.closing(Postgres()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        eventually(lambda: len(pod.history().streams) == 4)
        server.run("alter user postgres password 'new'")
        eventually(lambda: "password authentication failed" in pod.history().last_error)
        assert "password authentication failed" in pod.ask("probe", "{}")["error"]
        refused = max(pod.history().with_outcome("R"))
        pod.password.write_text("new")
        eventually(lambda: max(pod.history().acknowledged()) > refused)


def test_one_process_answers_many_questions_whatever_the_client_file_does(tmp_path):
    client = "import os\ndef version(target): print('noise'); return 7 if target.host == 'a' else os._exit(3)"
    (tmp_path / "client.py").write_text(client)
    target = {"host": "a", "timeout": 3, "scale": 1}
    done = subprocess.run(
        [*mounted(tmp_path, tmp_path / "client.py"), "serve"],
        input='["version"]\n["version", "b"]\n["version"]\n',
        env={"TARGET": json.dumps(target), "LEDGERS": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert list(map(json.loads, done.stdout.splitlines())) == ["7", {"died": 3}, "7"]


def test_a_client_file_that_cannot_be_loaded_is_the_users_mistake(tmp_path):
    (tmp_path / "client.py").write_text("import absent_driver")
    answer = subprocess.check_output([*mounted(tmp_path, tmp_path / "client.py"), "probe", "{}"])
    assert json.loads(answer) == {"mistake": "ModuleNotFoundError: No module named 'absent_driver'"}


def test_the_program_hides_no_module_of_the_image_from_a_client_file(tmp_path):
    names = [script.stem for script in Path(writer.__file__).parent.glob("[a-z]*.py")]
    (image := tmp_path / "image").mkdir()
    for name in [*names, "client"]:
        (image / f"{name}.py").write_text("ORIGIN = 'image'")
    origins = ", ".join(f"{name}.ORIGIN" for name in names)
    (tmp_path / "mine.py").write_text(f"import {', '.join(names)}\ndef version(target): return {{{origins}}}")
    variables = {"TARGET": json.dumps({"host": "a", "timeout": 3}), "LEDGERS": str(tmp_path), "PYTHONPATH": str(image)}
    answer = subprocess.check_output([*mounted(tmp_path, tmp_path / "mine.py"), "version"], env=variables)
    assert json.loads(answer) == "{'image'}"


def test_damage_to_the_documents_edits_and_schema_of_mongodb_is_found(tmp_path):
    with contextlib.closing(Mongo()) as server, contextlib.closing(Pod(tmp_path, server)) as pod:
        assert [pod.ask("ballast", "0", "2"), pod.ask("ballast", "1", "1")] == [None, None]
        assert [pod.ask("furnish"), pod.ask("furnish")] == [[], []]
        eventually(lambda: {2, 3, 4} <= set(pod.history().acknowledged()))
        pod.has_schema = True
        eventually(lambda: len(pod.history().edits) > 6)
        assert [check for check in pod.checks() if check.status != "passed"] == []
        assert pod.history().schema == [
            *("collection ballast_t with 2048 rows", "collection edits_t", "database database_t: its row"),
            *("index on ballast_t._id", "index on edits_t._id", "index on edits_t.payload", "role role_t"),
            *("unique index on edits_t.id", "validator on edits_t"),
        ]
        for command in (
            {"delete": "t", "deletes": [{"q": {"_id": {"$in": [2, 3]}}, "limit": 0}]},
            {"update": "t", "updates": [{"q": {"_id": 4}, "u": {"$unset": {"payload": 1}}}]},
            {"delete": "edits_t", "deletes": [{"q": {"id": {"$mod": [3, 0]}}, "limit": 0}]},
            {"dropIndexes": "edits_t", "index": "payload"},
            {"dropRole": "role_t"},
        ):
            server.run(command, "seatrial")
        found = {check.text.partition(":")[0]: check for check in pod.checks() if check.status == "failed"}
        schema, _ = found.pop("db has lost part of the schema"), found.pop("db lost acknowledged edits")
        assert (schema.text.endswith("index on edits_t.payload"), schema.details[0]) == (True, "role role_t")
        assert [check.details[0] for check in found.values()] == ["ids: 2-3", "ids: 4"]
