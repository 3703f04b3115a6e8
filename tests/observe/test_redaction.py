import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.model.snapshot import LogSource
from seatrial.observe.record.files import RecordingFiles
from seatrial.observe.record.redaction import LAST_APPLIED, MASK, Redactor
from seatrial.observe.record.segments import read_segments
from tests.support.objects import config_map, secret


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def taught(**values):
    redactor = Redactor()
    redactor.learn(secret("login", **values))
    return redactor


@given(
    password=st.text(
        st.characters(min_codepoint=33, max_codepoint=0x17F, exclude_categories=["C", "Z"]), min_size=4, max_size=30
    ).map("Zq7{}!w".format),
    before=st.text("abc: ", max_size=5),
)
def test_a_learned_password_is_masked_in_every_encoding(password, before):
    redactor = taught(password=password)
    for form in (
        password,
        quote(password, safe=""),
        json.dumps(password)[1:-1],
        ascii(password)[1:-1],
        encoded(password),
    ):
        assert form not in redactor.text(f"saw {before}{form} there")
    assert MASK in redactor.text(encoded(f"{before}{password} and more"))


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("postgresql://alice:s3cr3t@db.example:5432/app", "postgresql://alice:[redacted]@db.example:5432/app"),
        (
            "host=db port=5432 user=alice password=s3cr3t sslmode=off",
            "host=db port=5432 user=alice password=[redacted] sslmode=off",
        ),
        ("dsn alice:s3cr3t@tcp(db:3306)/app", "dsn alice:[redacted]@tcp(db:3306)/app"),
        ('{"user":"alice","password":"s3cr3t two"}', '{"user":"alice","password":"[redacted]"}'),
        (r'msg="{\"api_key\": \"s3cr3t\"}"', r'msg="{\"api_key\": \"[redacted]\"}"'),
        ("Authorization: Bearer s3cr3t.s3cr3t", "Authorization: Bearer [redacted]"),
        ("CREATE USER alice IDENTIFIED BY 's3cr3t';", "CREATE USER alice IDENTIFIED BY '[redacted]';"),
        ("ALTER ROLE alice PASSWORD 's3cr3t'", "ALTER ROLE alice PASSWORD '[redacted]'"),
        ("+ mysql -ualice -ps3cr3t -hdb", "+ mysql -ualice -p[redacted] -hdb"),
        ("run --password s3cr3t --port 1", "run --password [redacted] --port 1"),
        ("requirepass s3cr3t", "requirepass [redacted]"),
        ('masterauth "s3cr3t two"', 'masterauth "[redacted]"'),
        ("redis-server --requirepass s3cr3t --port 1", "redis-server --requirepass [redacted] --port 1"),
        ('"CONFIG" "SET" "requirepass" "s3cr3t"', '"CONFIG" "SET" "requirepass" "[redacted]"'),
        ("<user>alice</user><password>s3cr3t</password>", "<user>alice</user><password>[redacted]</password>"),
        ("PGPASSWORD_SUPERUSER=s3cr3t", "PGPASSWORD_SUPERUSER=[redacted]"),
        ("\x1b[36mpassword\x1b[0m=\x1b[1ms3cr3t\x1b[0m", "password=[redacted]"),
        (r'{"msg":"\u001b[36mpassword=\u001b[0ms3cr3t"}', '{"msg":"password=[redacted]"}'),
        ("s3cr3t is wrong for redis://:s3cr3t@db", "[redacted] is wrong for redis://:[redacted]@db"),
        ("postgres://postgres:postgres@db", "postgres://postgres:[redacted]@db"),
        ("write password as in db://user:password@db", "write password as in db://user:[redacted]@db"),
        ("password=ab,s3cr3t user=alice", "password=[redacted] user=alice"),
        ("password=s3cr3t,user=alice", "password=[redacted],user=alice"),
        ('{"dsn":"password=s3cr3t","n":1}', '{"dsn":"password=[redacted]","n":1}'),
        ("login failed (password=1234)", "login failed (password=[redacted])"),
        ("redis-cli -h db -a s3cr3t ping", "redis-cli -h db -a [redacted] ping"),
        ("curl -u alice:s3cr3t http://db", "curl -u alice:[redacted] http://db"),
        ("ACL SETUSER alice on >s3cr3t ~*", "ACL SETUSER alice on >[redacted] ~*"),
        ("GET /o?sig=s3cr3t&se=2027", "GET /o?sig=[redacted]&se=2027"),
        ("MYSQL_ROOT_PASSWORD: s3cr3t", "MYSQL_ROOT_PASSWORD: [redacted]"),
    ],
)
def test_one_that_no_secret_holds_is_masked_by_its_shape(line, kept):
    assert Redactor().text(line) == kept


@pytest.mark.parametrize(
    "line",
    [
        "couldn't find key root-password in Secret ns/login",
        "reading password: permission denied",
        "Access denied for user 'alice'@'10.0.0.1' (using password: YES)",
        'FATAL: password authentication failed for user "alice"',
        "pull registry.example:5000/db@sha256:0123",
        '{"secret":"login"}',
        "requirepass is not set",
        'password = os.environ["LOGIN"]',
        "mysql -h db -P3306 -p -e status; mkdir -p /data; find /var/lib/mysql -print",
        "test_login.py::TestPassword::test_token PASSED",
        "--- PASS: TestRotation (0.10s)",
        "Basic authentication is off; duplicate key=shop/db-0, lockKey=shop/db sig=terminated",
        "password: permission denied",
        "invalid token: expired at noon",
        "Using a password on the command line interface can be insecure.",
        "POSTGRES_PASSWORD_FILE=/run/login PASSWORD_ENCRYPTION=scram-sha-256 password_encryption=scram-sha-256",
        "docker-pullable://postgres:17.5-bookworm@sha256:0123",
        "\x1b[32mstarting...\x1b[0m done",
        "alice connects to db-rw.example:5432, database orders",
    ],
)
def test_what_helps_a_diagnosis_stays(line):
    uri = "postgresql://alice:s3cr3t-s3cr3t@db-rw.example:5432/orders"
    redactor = taught(username="alice", host="db-rw.example", port="5432", dbname="orders", uri=uri)
    assert redactor.text(line) == line


def test_a_password_inside_a_secret_value_is_learned_and_the_rest_stays():
    redactor = taught(uri="postgresql://alice:one-s3cr3t@db:5432/app", pgpass="db:5432:app:alice:two-s3cr3t")
    assert redactor.text("one-s3cr3t two-s3cr3t db:5432 alice") == f"{MASK} {MASK} db:5432 alice"


def test_a_secret_whose_last_applied_annotation_is_null_is_still_learned():
    redactor = Redactor()
    redactor.learn(secret("login", password="s3cr3t-now") | {"metadata": {"annotations": {LAST_APPLIED: None}}})
    assert redactor.text("s3cr3t-now") == MASK


def test_a_short_password_is_masked_only_as_a_word():
    assert taught(password="abcd").text("abcd abcdef") == f"{MASK} abcdef"


@pytest.mark.parametrize("others", [0, 200])
def test_few_and_many_secrets_are_masked_alike(others):
    redactor = taught(
        password="abcd", token="one-s3cr3t", key="s3cr3t-two", **{f"k{n}": f"value-{n:04}" for n in range(others)}
    )
    assert redactor.text("abcd abcde one-s3cr3t-two, one-s...3t-two") == f"{MASK} abcde {MASK}, {MASK}...{MASK}"


def test_a_late_secret_is_taken_out_of_every_segment_and_the_recording_still_reads(tmp_path):
    redactor = Redactor()
    files = RecordingFiles(tmp_path, {}, redactor, segment_bytes=100)
    for number in range(4):
        files.log(LogSource("ns", "time", "db"), [f"2026-01-01T00:00:0{number}Z it is late-s3cr3t"])
        files.change(config_map(f"c{number}", note="late-s3cr3t"), deleted=False)
    files.document("nodes/a.log", "late-s3cr3t")
    files.flush()
    assert "late-s3cr3t" in (tmp_path / "logs.0000.txt").read_text()
    redactor.learn(secret("login", password="late-s3cr3t", token="time"))
    files.step("note", text="next")
    files.flush()
    files.log(LogSource("ns", "time", "db"), ["2026-01-01T00:00:09Z the end"])
    files.change(config_map("last"), deleted=False)
    files.close()
    assert not files.error
    assert not [file for file in tmp_path.rglob("*.*") if "s3cr3t" in file.read_text()]
    assert list(read_segments(tmp_path / "logs.txt"))[-2:] == [
        f"2026-01-01T00:00:03Z ns/time/db it is {MASK}",
        "2026-01-01T00:00:09Z ns/time/db the end",
    ]
    records = [json.loads(line) for line in read_segments(tmp_path / "objects.jsonl") if line]
    assert {record["object"]["metadata"]["name"] for record in records if record["time"]} == {
        "c0",
        "c1",
        "c2",
        "c3",
        "last",
    }


def test_a_private_key_goes_and_the_lines_stay():
    text = f"t1 -----BEGIN EC PRIVATE KEY-----\nt2 {'A' * 64}\nt3 QUJD==\nt4 -----END EC PRIVATE KEY-----"
    assert Redactor().text(text).splitlines()[1:3] == [f"t2 {MASK}", f"t3 {MASK}"]


def test_objects_lose_their_secrets_and_keep_their_references():
    login = {"kind": "Secret", "data": {"username": encoded("alice"), "password": encoded("s3cr3t-now")}}
    login["metadata"] = {
        "name": "login",
        "annotations": {LAST_APPLIED: json.dumps({"stringData": {"password": "s3cr3t-old"}})},
    }
    container = {
        "args": ["--token", "s3cr3t-arg", "was s3cr3t-old"],
        "env": [
            {"name": "DB_PASSWORD", "value": "s3cr3t-env"},
            {"name": "PW", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}},
        ],
    }
    pod = {"kind": "Pod", "spec": {"containers": [container], "rootPassword": "s3cr3t-spec", "passwordSecret": "other"}}
    redactor = Redactor()
    redactor.learn(login)
    safe_login, safe_pod = redactor.object(login), redactor.object(pod)
    assert "s3cr3t" not in json.dumps([safe_login, safe_pod])
    assert safe_login["data"] == {"username": encoded("alice"), "password": MASK}
    assert safe_pod["spec"]["containers"][0]["env"][1] == container["env"][1]
    assert safe_pod["spec"]["passwordSecret"] == "other"
    assert redactor.text("it printed s3cr3t-env") == f"it printed {MASK}"
