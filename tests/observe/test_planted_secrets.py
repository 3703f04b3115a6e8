"""Secrets in every place that we know reach no output, and change no diagnosis."""

import base64
import json
import string
import tarfile
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from seatrial.explain.explanation import explain_paths, explain_snapshot
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from seatrial.observe.record.files import RecordingFiles
from seatrial.observe.record.redaction import MASK, Redactor
from seatrial.observe.record.segments import read_segments
from tests.support import cases, planted
from tests.support.objects import config_map, pod, secret
from tests.support.planted import Planter

SEEDS = st.integers().map(Random)
ALPHABETS = st.sampled_from([string.ascii_letters + string.digits, string.ascii_lowercase, "0123456789abcdef-"])
LAST_WORDS = 'initdb: error: could not change permissions of directory "/var/lib/postgresql/data": Permission denied'
SOURCE = LogSource("shop", "postgres-0", "db")


def crashing(**container):
    made = pod("postgres-0", containers=[{"name": "db", "image": "postgres:17", **container}], nodeName="worker")
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}}
    made["status"] = {"phase": "Running", "containerStatuses": [{"name": "db", "restartCount": 4, **state}]}
    return made


def in_shop(objects):
    return [obj | {"metadata": obj["metadata"] | {"namespace": "shop"}} for obj in objects]


def explained(objects, lines):
    logs = {SOURCE: [LogLine(None, line) for line in lines]}
    return explain_snapshot(Snapshot(now=0, objects=in_shop(objects), logs=logs), None, ())


def record(folder, objects, lines):
    """One line at a time, as a slow pod logs them."""
    files = RecordingFiles(folder, {"began": format_time(0)}, Redactor())
    for obj in in_shop(objects):
        files.change(obj, deleted=False)
    for line in lines:
        files.log(SOURCE, [f"{format_time(0)} {line}"])
    files.close()
    assert not files.error
    return "".join(file.read_text() for file in folder.iterdir())


@settings(max_examples=12)
@given(random=SEEDS, alphabet=ALPHABETS)
def test_each_shape_alone_gives_its_secret_away(random, alphabet):
    planter, shown = Planter(random), []
    for template in planted.LINES:
        line = planter.fill(template, alphabet)
        shown.append(Redactor().text(line))
    containers = [{"containers": [each]} for each in planted.CONTAINERS]
    objects = [{"kind": "Widget", "spec": spec} for spec in (*containers, *planted.SPECS)]
    for obj in (*objects, *(config_map("c", **data) for data in planted.CONFIGS)):
        shown.append(json.dumps(Redactor().object(planter.fill(obj, alphabet))))
    assert planter.leaks("\n".join(shown), piece=8) == []


@settings(max_examples=4, phases=[Phase.generate])
@given(random=SEEDS)
def test_none_is_recorded_or_explained_and_the_diagnosis_is_as_without_them(tmp_path_factory, random):
    planter, folder = Planter(random), tmp_path_factory.mktemp("recording")
    objects, lines = planter.everything()
    lines = [line for line in lines if "failed" not in line]  # that one would rightly be quoted
    result = explained([crashing(), *objects], [*lines, LAST_WORDS])
    recorded = record(folder, [crashing(), *objects], [*lines, LAST_WORDS])
    assert planter.leaks(repr(result) + recorded) == []
    without = explained([crashing()], [LAST_WORDS]).findings
    assert "Permission denied" in str(without)
    for findings in (result.findings, explain_paths([str(folder)]).findings):
        assert [finding for finding in findings if finding.object.name != "planted"] == without


@pytest.mark.parametrize(
    "password", ["postgres", "postgres-0", "shop", "denied", "Running", "CrashLoopBackOff", "perm"]
)
@pytest.mark.parametrize("is_in_a_secret", [False, True])
def test_a_password_that_is_also_a_name_or_a_word_changes_no_diagnosis(tmp_path, password, is_in_a_secret):
    variable = {"name": "POSTGRES_PASSWORD", "value": password}
    objects = [secret("login", password=password), crashing()] if is_in_a_secret else [crashing(env=[variable])]
    without = explained([crashing()], [LAST_WORDS]).findings
    recorded = record(tmp_path, objects, [f"password={password}", LAST_WORDS])
    assert explain_paths([str(tmp_path)]).findings == without
    assert [(found.cause, found.object) for found in explained(objects, [LAST_WORDS]).findings] == [
        (found.cause, found.object) for found in without
    ]
    assert f"password={MASK}" in recorded
    assert f'"value":"{password}"' not in recorded


@pytest.mark.parametrize("name", [name for name in cases.CASES if cases.dump_of(name).exists()])
def test_masking_takes_nothing_from_the_findings_of_a_case(name, tmp_path, monkeypatch):
    with tarfile.open(cases.dump_of(name)) as archive:
        archive.extractall(tmp_path, filter="data")
    masked = explain_paths([str(tmp_path)])
    assert explain_snapshot(masked.snapshot, None, ()).findings == masked.findings  # as from a recording
    monkeypatch.setattr(Redactor, "shown", lambda _, *original: original)
    assert explain_paths([str(tmp_path)]).findings == masked.findings


@settings(max_examples=20)
@given(random=SEEDS, before=st.integers(1150, 1210))
def test_a_finding_that_clips_a_line_shows_no_piece_of_its_secret(random, before):
    planter = Planter(random)
    tokens = [planter.fill("token=§") for _ in range(120)]  # more than are remembered
    line = planter.fill(f"FATAL: {'a' * before} {'b ' * 900}password=§§§ {'c' * (before - 410)}")
    result = explained([crashing()], [*tokens, line])
    assert "FATAL" in str(result.findings)
    assert planter.leaks(repr(result), piece=6) == []


def test_a_log_that_begins_inside_a_key_shows_none_of_it():
    planter = Planter(Random(1))
    shown = Redactor().text("\n".join([*planter.private_key()[2:], "write=6.2 s, on AZ1b"]))
    assert shown.splitlines() == [MASK] * 4 + ["-----END PRIVATE KEY-----", "write=6.2 s, on AZ1b"]


def test_a_command_keeps_its_other_arguments():
    def shown(*command):
        return Redactor().object({"command": command})["command"]

    assert shown("sh", "-c", "curl -u alice:s3cr3t http://db") == ["sh", "-c", f"curl -u alice:{MASK} http://db"]
    assert shown("sh", "-c", 'mysql -p"s3cr3t', "next") == ["sh", "-c", f'mysql -p"{MASK}', "next"]


def test_a_certificate_stays():
    certificate = "\n".join(Planter(Random(1)).private_key()).replace("PRIVATE KEY", "CERTIFICATE")
    assert Redactor().text(certificate) == certificate


def test_a_variable_is_masked_if_it_looks_generated_whatever_its_name():
    harmless = {
        "PGDATA": "/var/lib/postgresql/data",
        "PEERS": "db-7f9c4b5d8e-0.db:2380",
        "CHARSET": "utf8mb4",
        "OPERAND": "example.com/db@sha256:0a1b2c3d4e5f",
        "GIT_COMMIT": "0a1b2c3d4e5f",
        "TLS_KEY": "/etc/tls/tls.key",
        "PASSWORD_ENCRYPTION": "scram-sha-256",
        "STRATEGY": "RollingUpdateOnDelete",
    }
    variables = [{"name": name, "value": value} for name, value in (harmless | {"MAGIC": "x7Kq2mVd91Lp"}).items()]
    [container] = Redactor().object(crashing(env=variables))["spec"]["containers"]
    assert {each["name"]: each["value"] for each in container["env"]} == harmless | {"MAGIC": MASK}


@pytest.mark.parametrize(
    "spec",
    [
        {"password": {"secretKeyRef": {"name": "login", "key": "root"}}, "clientCASecret": "db-ca"},
        {"auth": {"existingSecret": "login", "secretKey": "root", "mechanism": "SCRAM-SHA-256"}},
        {"passwordConfig": {"length": 16}, "passwordSecret": {"name": "login"}, "secrets": {"users": "db-users"}},
        {"topologyKey": "kubernetes.io/hostname", "tolerations": [{"key": "dedicated", "value": "db"}]},
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}, "automountServiceAccountToken": False},
        {"command": ["mysql", "-P3306", "-p$(PASSWORD)", "-h", "db"], "args": ["--tls-key", "/etc/tls/tls.key"]},
    ],
)
def test_references_and_settings_stay(spec):
    assert Redactor().object({"kind": "Widget", "spec": spec})["spec"] == spec


def test_a_file_in_a_secret_does_not_hide_what_logs_print_anyway():
    redactor = Redactor()
    redactor.learn(
        secret("conf", **{"my.cnf": "[mysqldump]\ndatadir=/var/lib/mysql\nhost=db-rw.shop\npassword=s3cr3t"})
    )
    line = "[mysqldump] no space left in /var/lib/mysql on host=db-rw.shop"
    assert redactor.text(line) == line


def test_a_recording_says_which_masked_value_has_changed(tmp_path):
    def login(password):
        return secret("login") | {"data": {"password": base64.b64encode(password).decode(), "token": "dG9rZW4x"}}

    record(tmp_path, [login(b"first-s3cr3t"), login(b"second-s3cr3t")], [])
    records = map(json.loads, read_segments(tmp_path / "objects.jsonl"))
    assert [each.get("changed") for each in records] == [None, ["data.password"]]
