"""A failure is a passage of a log, and it counts only while nothing has taken it back."""

import pytest

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.logs import ERROR, INFO, WARNING, parse
from seatrial.diagnose.passages import last_words, passages
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from tests.support.operated import NOW, Operated, condition, logged

READY = {"conditions": [condition("Ready", True)]}


def lines_of(text):
    return [LogLine(None, line) for line in text.strip("\n").split("\n")]


ENDINGS = {
    "java": """
10:00:01 ERROR the store did not open
a.b.StartException: a bean is invalid
\tat a.b.Main.run(Main.java:3)
Caused by: a.b.LinkException: the link is down
No packet has come from the server.
\tat a.b.Link.open(Link.java:9)
Caused by: a.b.HostException: THE CAUSE
\t... 12 more
10:00:01 INFO closing the pool
""",
    "python": """
INFO opening the store
Traceback (most recent call last):
  File "/app/main.py", line 3, in <module>
    store.open(path, must_exist=True)
store.FormatError: THE CAUSE
""",
    "python-chain": """
ERROR a query failed
Traceback (most recent call last):
  File "/app/link.py", line 9, in send
OSError: THE CAUSE
During handling of the above exception, another exception occurred:
Traceback (most recent call last):
  File "/app/main.py", line 3, in run
store.RetryError: no more tries
""",
    "list": "ERROR: 1 check failed\n[1]: THE CAUSE is too low\nERROR: the server did not end normally, see its log",
    "banner": "ERROR Reporter:\n*****\nIT FAILED TO START\n*****\nDescription:\nTHE CAUSE is already in use.\nAction:",
    "detail": "2026-01-02 10:00:01 UTC FATAL:  recovery ended\n2026-01-02 10:00:01 UTC DETAIL:  THE CAUSE",
    "cascade": "[ERROR] cannot lock THE CAUSE\n[Note] retrying\n[ERROR] a plugin did not start\n[ERROR] Aborting",
    "usage": "Error: THE CAUSE\nUsage:\n  store [flags]\nFlags:\n  --size int   must be even",
    "go": "panic: THE CAUSE\n\ngoroutine 1 [running]:\nmain.open({0x1, 0x2})\n\t/src/main.go:12 +0x1d",
    "attributes": '{"s":"E","msg":"Engine error","attr":{"error":"THE CAUSE"}}\n{"s":"I","msg":"Now exiting"}',
}


@pytest.mark.parametrize("name", ENDINGS)
def test_the_innermost_reason_comes_first(name):
    log = lines_of(ENDINGS[name])
    assert last_words(passages(log, NOW))[0].message.count("THE CAUSE") == 1
    assert "THE CAUSE" in diagnose(Snapshot(now=NOW, logs={LogSource("", "a.log", ""): log}))[0].summary


def test_the_first_error_is_quoted_though_it_ends_in_a_goodbye():
    first = "ERROR the commit thread has met entry 34, which nothing had prepared, and so it is exiting"
    log = lines_of(f"{first}\nFATAL signal 6\nFATAL a stack trace follows\nFATAL the end of the report")
    assert first in [entry.message for entry in last_words(passages(log, NOW))]


def test_another_programs_error_is_no_part_of_a_warning():
    log = passages(lines_of("WARNING: a flag is old\nchown: /data: Operation not permitted"), NOW)
    assert [entry.level for entry in log] == [WARNING, ERROR]


def test_an_error_long_before_the_end_is_not_its_reason():
    log = [LogLine(NOW - 60, "ERROR an optional file is missing"), LogLine(NOW, "ERROR the peer is gone")]
    assert [entry.message for entry in last_words(passages(log, NOW))] == ["ERROR the peer is gone"]


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("Aug 03 09:19:53 host net[1]: <info> state changed unknown -> bound", INFO),
        ("2026-01-02T10:00:00Z|0001|dns|WARN|Failed to read a file", WARNING),
        ("2026-01-02T10:00:00Z\tinfo\tno errors were found", INFO),
        ("2026.01.02 10:00:00.1 [ 7 ] {} <Error> Application: it is over", ERROR),
    ],
)
def test_a_lines_own_level_outranks_its_words(line, level):
    assert parse(line).level == level


@pytest.mark.parametrize(
    ("later", "causes"),
    [
        ("INFO accepted a client", ["container.log-error"]),
        ("INFO a lock was released", ["container.log-error"]),
        ("INFO the space alarm is disarmed", []),
    ],
)
def test_an_alarm_on_a_ready_pod_stands_until_it_is_cleared(later, causes):
    world = Operated(READY)
    world.log("WARN a space alarm is raised", first=900, last=900, pod=world.pods[0])
    world.log(later, first=800, last=800, pod=world.pods[0])
    assert [(finding.cause, finding.grace) for finding in world.findings()] == [(cause, None) for cause in causes]


@pytest.mark.parametrize(
    ("line", "causes"),
    [
        ('ERROR:  relation "carts" does not exist', []),
        ("[ERROR] the replication thread has met a row that differs", ["container.log-error"]),
        (logged("fatal", "the shard has two owners"), ["container.log-error"]),
    ],
)
def test_a_database_answers_for_its_own_errors_and_not_for_its_clients(line, causes):
    world = Operated(READY)
    assert [finding.cause for finding in world.log(line, pod=world.pods[0]).findings()] == causes


@pytest.mark.parametrize(("others", "causes"), [(0, ["operator.log-error"]), (20, [])])
def test_a_log_that_ends_on_an_error_counts_only_if_somebody_picked_it(others, causes):
    logs = {LogSource("system", f"agent-{number}", "main"): lines_of("INFO at work") for number in range(others)}
    logs[LogSource("system", "proxy-0", "main")] = lines_of("INFO at work\nERROR a socket has closed")
    logs[LogSource("", "node/boot.log", "")] = lines_of("ERROR a link exists\n" * 5 if others else "INFO booted")
    assert [finding.cause for finding in diagnose(Snapshot(now=NOW, logs=logs))] == causes


@pytest.mark.parametrize(
    ("later", "is_found"),
    [
        ("INFO trying again", True),
        ("INFO listening on port 80", False),
        ("INFO started the copy\nERROR the key has expired\nINFO started the copy", True),
    ],
)
def test_an_error_amid_a_short_log_stands_until_a_sign_of_life(later, is_found):
    logs = {LogSource("", "a.log", ""): lines_of(f"INFO opening\nERROR the key has expired\n{later}")}
    assert ["expired" in finding.summary for finding in diagnose(Snapshot(now=NOW, logs=logs))] == [True] * is_found
