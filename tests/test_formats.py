"""What an earlier seatrial stored still opens whole, and what a later one stores is refused."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from seatrial.faults.journal import Journal
from seatrial.model.errors import UsageError
from seatrial.model.objects import name_of
from seatrial.model.steps import Steps
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording
from seatrial.provision.providers.choice import provider_for
from seatrial.provision.providers.records import ClusterRecord
from seatrial.report.timeline import write_timeline
from seatrial.session.namespaces import abandoned_namespaces
from seatrial.session.runs import Run
from tests.support.histories import read_ledger

KIND, GKE = "seatrial-a1b2c3", "seatrial-d4e5f6"
REFUSAL = "has format version 2; this seatrial reads up to 1. Upgrade seatrial."


@pytest.fixture
def stored(home):
    """A copy, whose `state` is this test's state folder."""
    return shutil.copytree(Path(__file__).parent / "stored/1", home, dirs_exist_ok=True)


def make_newer(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2, "a key of tomorrow": 1}))


def journalled():
    journal = Journal(ClusterRecord.named(KIND).folder / "journal", None)
    return list(map(journal.read, journal.entries()))


def test_a_recording_that_was_rotated_and_cut_short(stored):
    recording = Recording(stored / "recording")
    assert list(recording.records(files.OBJECTS)).count({}) == 1  # where segments were dropped
    snapshot, _ = recording.snapshot()
    versions = {name_of(pod): pod["metadata"]["resourceVersion"] for pod in snapshot.objects}
    assert versions == {"first": "1", "db-0": "13"}  # not the deleted one, nor the version that was cut
    logs = {source.pod: [line.text for line in lines] for source, lines in snapshot.logs.items()}
    assert logs["first"][-1] == "the first words"
    assert logs["db-0"][-31:] == [f"line {number}" for number in range(15, 46)]
    assert [event.message for event in snapshot.events] == ["not found"]
    assert snapshot.complete == {("Pod", recording.header["namespace"])}


def test_that_recording_is_explained_and_drawn(stored, seatrial):
    findings = json.loads(seatrial("explain", stored / "recording", "--json")[1])["findings"]
    assert (findings[0]["cause"], findings[0]["object"]["name"]) == ("image.not-found", "db-0")
    page = write_timeline(stored / "recording").read_text()
    shown = ("Kill a member", "Primary of db", "Pod/db-0 to be Ready", "ErrImagePull")
    assert [text for text in shown if text not in page] == []


def test_a_newer_recording_is_refused(stored, seatrial):
    make_newer(header := stored / "recording/recording.json")
    assert seatrial("explain", header.parent) == (2, "", f"seatrial: {header} {REFUSAL}\n")


def test_a_ledger_of_a_writer_that_was_killed_once(stored):
    history = read_ledger(stored / "recording/ledgers/writer-db.txt", stall=5)
    assert list(history.acknowledged()) == [1, 2, 3, 6, 10_000_001, 10_000_002, 10_000_003]
    assert [list(history.with_outcome(letter)) for letter in "RU"] == [[4], [5]]
    assert history.awake == [[1798185362.772, 1798185363.324], [1798185363.462, 1798185363.613]]
    assert history.last_error == "TimeoutError: no answer"


def test_a_ledger_with_reads_and_several_writers():
    history = read_ledger(Path(__file__).with_name("stored") / "2/ledger.txt", stall=5)
    assert (list(history.acknowledged()), list(history.lost())) == ([1, 2, 10_000_001], [2])
    assert [list(history.with_outcome(letter)) for letter in "WRU"] == [[3], [10_000_003], [10_000_002]]
    assert (len(history.reads), history.name_of("10.0.0.7:5432")) == (3, "db-0")
    assert history.survey["db-1"].error == "DatabaseError: refused"


def test_a_ledger_with_edits_and_a_schema():
    history = read_ledger(Path(__file__).with_name("stored") / "3/ledger.txt", stall=5)
    assert (list(history.acknowledged()), list(history.connected_at)) == ([1, 10_000_001], [1767225600.02])
    assert [(edit.outcome, edit.stage) for edit in history.edits[20_000_001]] == [("A", 1), ("U", 2)]
    assert history.schema == history.read_back.schema == ["unique index on t.id"]
    assert (list(history.read_back.repeated), history.read_back.stages) == ([1], [[20_000_001, 1]])


def test_a_journal_of_every_fault(stored):
    faults = {fault.name: fault for fault in journalled()}
    assert len(faults) == 16
    for entry in stored.glob("state/clusters/*/journal/*.json"):
        content = json.loads(entry.read_text())
        fault = faults[content["fault"]]
        assert fault.title
        fields = {"were_cordoned": ()} | content["fields"]  # which version 1 may lack
        assert {name: getattr(fault, name) for name in fault.saved}.items() <= fields.items()
    assert (faults["power-cut"].title, faults["power-cut"].nodes) == ("Cut the power of a node", ["worker"])


def test_a_journal_opens_in_a_process_that_has_injected_no_fault(stored):
    program = (
        "import sys, pathlib, seatrial.faults.journal as j; print(j.Journal(0, 0).read(pathlib.Path(sys.argv[1])).name)"
    )
    entry = next(stored.glob("state/clusters/*/journal/*.json"))
    name = subprocess.check_output([sys.executable, "-c", program, entry], text=True)
    assert name.strip() == json.loads(entry.read_text())["fault"]


def test_the_records_of_clusters_and_runs(stored):
    kind, gke = ClusterRecord.all()
    assert (kind.name, kind.kept, kind.proved, kind.config["kubernetes"]) == (KIND, True, True, "1.34")
    assert (gke.name, gke.created, gke.details["zones"]) == (GKE, False, ["us-central1-a"])
    assert provider_for(gke, Steps())._definition.project == "my-project"
    assert list(abandoned_namespaces(kind.folder)) == ["seatrial-0a1b2c3d"]
    [run] = Run.all()
    assert (run.clusters, run.owner.alive) == ([KIND], False)
    assert run.failures() == {"cluster": {"test": "test_it.py::test_stored", "message": "no engine"}}


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("clusters/*/cluster.json", ClusterRecord.all),
        ("clusters/*/journal/*", journalled),
        ("clusters/*/namespaces/*", lambda: list(abandoned_namespaces(ClusterRecord.named(KIND).folder))),
        ("runs/*/run.json", Run.all),
        ("runs/*/cluster.json", lambda: Run.all()[0].clusters),
        ("runs/*/failures/*", lambda: [run.failures() for run in Run.all()]),
    ],
)
def test_newer_state_is_refused(stored, pattern, read):
    make_newer(file := next((stored / "state").glob(pattern)))
    with pytest.raises(UsageError) as refused:
        read()
    assert str(refused.value) == f"{file} {REFUSAL}"


def test_a_flake_history(stored, seatrial):
    summary = json.loads(seatrial("flakes", "--history", stored / "flakes.sqlite", "--json")[1])
    assert summary["runs"] == [{"run": f"run-{number}", "commit": f"c0ffee{number}"} for number in range(1, 5)]
    troubled = {test["name"]: (test["verdict"], test["since"]["run"]) for test in summary["tests"] if test["failures"]}
    assert troubled == {"suite#regression": ("broken", "run-3"), "suite#flake": ("flaky", "run-2")}
    assert [found["tests"] for found in summary["infrastructure"]] == [["suite#unlucky"]]
    assert [(wait["test"], wait["now"]) for wait in summary["creeping_waits"]] == [("suite#slow", 85)]


def test_a_newer_flake_history_is_refused_and_left_as_it_is(stored, seatrial):
    with contextlib.closing(sqlite3.connect(history := stored / "flakes.sqlite")) as database:
        database.execute("pragma user_version = 2")
    before = history.read_bytes()
    assert seatrial("flakes", "--history", history) == (2, "", f"seatrial: {history} {REFUSAL}\n")
    assert history.read_bytes() == before


def test_a_quarantine_list(stored, pytester):
    pytester.makepyfile("import pytest\ndef test_flake(): assert False\ndef test_skip(): pytest.skip('it cannot')")
    result = pytester.runpytest_inprocess(f"--seatrial-quarantine={stored}/quarantine.yaml", "--seatrial-strict-skips")
    result.assert_outcomes(xfailed=1, skipped=1)


def test_a_newer_quarantine_list_is_refused(pytester):
    file = pytester.makefile(".yaml", quarantine="version: 2\na key of tomorrow: 1")
    result = pytester.runpytest_inprocess(f"--seatrial-quarantine={file}")
    assert (result.ret, result.errlines[0]) == (pytest.ExitCode.USAGE_ERROR, f"ERROR: {file} {REFUSAL}")
