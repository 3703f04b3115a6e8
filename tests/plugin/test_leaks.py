"""Generated passwords are planted in every way that we know, in a whole pytest run. None may come out."""

import base64
import json
import os
import re
import string
import subprocess
import sys
from random import Random
from urllib.parse import quote

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.rig.kubelet import NODE, kubelet
from seatrial.model import kinds
from tests.support.api_server import WITHOUT_NODES
from tests.support.needs import ROOT
from tests.support.objects import WIDGETS
from tests.support.planted import Planter

SUITE = """
import base64, json, logging, os, sys, warnings, pytest
from benchmarks.rig.kubelet import NODE, running, set_status
from seatrial import has_field
from tests.support.needs import eventually
from tests.support.objects import config_map, pod, secret

PLANTED = json.loads(os.environ["PLANTED"])
OBJECTS, LINES = json.loads(os.environ["EVERYTHING"])

def hold(cluster, way):
    cluster._access.kube.apply(secret(way, password=PLANTED[way]), cluster.namespace)  # as an operator would
    return base64.b64decode(cluster.get("Secret", way)["data"]["password"]).decode()

def log(cluster, name, **container):
    cluster.apply(pod(name, nodeName=NODE, containers=[{"name": "db", "image": "db:1", **container}]))
    set_status(cluster._access.kube, cluster.namespace, name, running())
    recording = cluster._access.recorder.folder / "logs.0000.txt"
    eventually(lambda: "the last line" in recording.read_text())

def test_compared(cluster):
    assert hold(cluster, "compared") == "other"

def test_compared_inside(cluster):
    assert {"login": hold(cluster, "inside")} == {"login": "other"}

def test_compared_after_a_long_start(cluster):
    start = "long " * 10 + hold(cluster, "long")
    assert start + "!" == start

def test_in_a_title(cluster):
    encoded = base64.b64encode(hold(cluster, "title").encode()).decode()
    cluster.wait("Secret", "title", has_field("data.password", encoded))
    cluster.wait("Secret", "title", has_field("data.other", PLANTED["title"]), timeout=0.1)

def test_skipped(cluster):
    pytest.skip(f"cannot use {hold(cluster, 'skip')}")

def test_expected_to_fail(cluster):
    pytest.xfail(f"cannot use {hold(cluster, 'xfail')}")

def test_printed(cluster, record_property):
    value = hold(cluster, "printed")
    print(value)
    warnings.warn(f"weak: {value}")
    record_property("used", value)

@pytest.mark.parametrize("password, login, size", [(PLANTED["parameter"], {"token": PLANTED["nested"]}, "small")])
def test_parametrized(cluster, password, login, size):
    assert not password

def test_live(cluster):
    value = hold(cluster, "live")
    print("it is", value, file=sys.stderr)
    sys.stdout.buffer.write(f"bytes: {value}".encode())
    logging.warning("it is %s", value)

def test_everything(cluster):
    cluster.apply(OBJECTS)
    for line in LINES:
        print(line)
    for line in LINES:
        logging.warning(line)
    log(cluster, "everything")
    cluster.wait("Pod", "everything", has_field("status.phase", "Succeeded"), timeout=0.1)

def test_logged(cluster):
    hold(cluster, "escaped")
    env = [{"name": "PGPASSWORD_SUPERUSER", "value": PLANTED["env"]}]
    log(cluster, "db", env=env, args=["--requirepass", PLANTED["argument"]])
    cluster.apply(config_map("early", note=PLANTED["early"]))
    cluster._access.recorder.files.flush()
    hold(cluster, "early")
    cluster.wait("Pod", "db", has_field("status.phase", "Succeeded"), timeout=0.1)
"""
IN_SECRETS = ("parameter", "nested", "live")
IN_SECRETS += ("compared", "inside", "long", "title", "skip", "xfail", "printed", "escaped", "early", "env", "argument")
BY_SHAPE = {
    "requirepass": "requirepass {0}",
    "masterauth": "masterauth {0}",
    "flag": "redis-server --requirepass {0}",
    "xml": "<password>{0}</password>",
    "variable": "PGPASSWORD_STANDBY={0}",
    "coloured": "\x1b[36mpassword\x1b[0m=\x1b[1m{0}\x1b[0m",
    "url": "trying {0}\nconnecting to postgres://alice:{0}@db/app\nrefused: {0}",
}
PIECE = 6


@st.composite
def passwords(draw):
    """Random throughout, so that a piece of one in a report is no accident. Without quotes, a shape ends at `&`."""
    random = Random(draw(st.integers()))

    def one(marks):
        runs = ("".join(random.choices(string.ascii_letters + string.digits, k=7)) for _ in range(random.randint(4, 6)))
        return "".join(f"{run}{random.choice(marks)}" for run in runs) + "7"

    planted = {way: one("&<>/+%'\"\\ é@") for way in IN_SECRETS} | {way: one("-_.!*") for way in BY_SHAPE}
    return planted | {"escaped": planted["escaped"] + "&/"}


def stamped(lines):
    return [f"2026-01-01T00:00:00.{n:09}Z {line}\n" for n, line in enumerate([*lines, "the last line"])]


def log_of(planted):
    escaped = planted["escaped"]
    in_go = json.dumps({"got": escaped}, ensure_ascii=False).translate({ord(c): f"\\u{ord(c):04x}" for c in "&<>"})
    lines = [f"GET /login/{quote(escaped)}", in_go, json.dumps({"body": in_go}), f"made {planted['early']}"]
    lines += "\n".join(shape.format(planted[way]) for way, shape in BY_SHAPE.items()).split("\n")
    return stamped(lines)


def pieces_of(password):
    runs = [*re.findall(r"[A-Za-z0-9]+", password), base64.b64encode(password.encode()).decode()]
    return {run[start : start + PIECE] for run in runs for start in range(len(run) - PIECE + 1)}


@pytest.mark.parametrize(
    "options",
    [["-vv", "--showlocals"], ["-n1", "--color=yes"], ["-s", "--log-cli-level=INFO"], ["--capture=tee-sys"]],
    ids=["verbose", "parallel", "live", "tee"],
)
@settings(max_examples=1, phases=[Phase.generate])
@given(planted=passwords())
def test_no_planted_password_reaches_a_report_or_the_terminal(api, kube, tmp_path_factory, planted, options):
    folder = tmp_path_factory.mktemp("leaks")
    planter = Planter(Random(planted["live"] + options[0]))
    objects, lines = planter.everything()
    kube.apply(WIDGETS)
    (folder / "conftest.py").write_text(WITHOUT_NODES)
    (folder / "test_suite.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", f"--seatrial-kubeconfig={api.kubeconfig}", "-rA", "--xfail-tb", *options]
    command += [
        "--alluredir=reports/allure",
        "--junitxml=reports/junit.xml",
        "--log-file=reports/pytest.log",
        "-ojunit_logging=all",
        "-ojunit_family=xunit1",
    ]
    env = os.environ | {"PLANTED": json.dumps(planted), "EVERYTHING": json.dumps([objects, lines]), "CI": ""}
    env["PYTHONPATH"] = os.pathsep.join([*filter(None, [env.get("PYTHONPATH")]), str(ROOT)])
    try:
        with kubelet(api, lambda pod: stamped(lines) if pod == "everything" else log_of(planted)):
            done = subprocess.run(
                command, cwd=folder, env=env, capture_output=True, text=True, check=False, timeout=300
            )
    finally:
        kube.delete(kinds.NODE, "", NODE)
    exits = {str(file): file.read_text() for file in folder.glob("reports/**/*") if file.is_file()}
    exits["the terminal"] = done.stdout + done.stderr
    assert re.search("7 failed.*2 passed.*1 skipped.*1 xfailed", done.stdout), done.stdout
    exits["the names of files"] = "\n".join(exits)
    assert "test_parametrized-password0-login0-small" in exits["the names of files"]
    assert "it is [redacted]" in exits[str(folder / "reports/pytest.log")]
    assert planter.leaks("\n".join(exits.values())) == []
    assert sum("the last line" in text for text in exits.values()) >= 2  # the recording and Allure's attachment
    leaks = {
        way: (place, text[max(text.index(piece) - 60, 0) :][:120])
        for way, password in planted.items()
        for piece in pieces_of(password)
        for place, text in exits.items()
        if piece in text
    }
    assert not leaks, json.dumps(leaks, indent=1)


def test_a_password_that_was_logged_before_its_secret_existed_is_blanked(api, kube, pytester):
    pytester.makeconftest(WITHOUT_NODES)
    pytester.makepyfile("""
        import logging

        def test_early(cluster, caplog):
            logging.warning("é made early-s3cr3t, é")
            login = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
            cluster.apply(login | {"stringData": {"password": "early-s3cr3t"}})
            logging.warning("used early-s3cr3t")
            assert caplog.messages[-1] == "used early-s3cr3t"
    """)
    options = [f"--seatrial-kubeconfig={api.kubeconfig}", "--log-file=log", "--log-file-format=%(message)s"]
    try:
        with kubelet(api, lambda _: []):
            pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)
    finally:
        kube.delete(kinds.NODE, "", NODE)
    assert (pytester.path / "log").read_text() == "é made ************, é\nused [redacted]\n"
