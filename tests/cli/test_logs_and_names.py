"""`seatrial explain` reads all of a log, and goes by a file's content alone."""

import gzip
import json
import zipfile

import pytest

from seatrial.explain import dumps
from seatrial.explain.explanation import explain_paths
from seatrial.model.objects import format_time
from tests.cli.test_attachments import FORBIDDEN_LOG, causes, write
from tests.cli.test_explain import pods_of

DENIED = 'secrets is forbidden: User "op" cannot create resource "secrets"'


def line(second, name, error=""):
    said = {"level": "error", "msg": "Reconciler error", "error": error} if error else {"level": "info", "msg": "Done"}
    return json.dumps({"ts": format_time(1.7e9 + second), "name": name, **said}) + "\n"


def others(count, start=100, pace=1):
    return "".join(line(start + number * pace, f"other-{number % 70}") for number in range(count))


def failing(error=DENIED):
    return "".join(line(second, "orders", error) for second in (0, 10, 30))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(dumps, "_CHUNK", 1 << 16)


@pytest.mark.parametrize(("before", "after"), [(0, 100), (0, 2100), (5000, 12_000)])
def test_an_error_stands_until_a_later_line_names_its_resource(before, after, tmp_path):
    begun, log = others(before, -before) + failing(), tmp_path / "operator.log"
    assert causes(write(log, begun + others(after))) == ["operator.log-forbidden"]
    assert causes(write(log, begun + others(60) + line(160, "orders") + others(after, 200))) == []


def test_an_error_that_is_not_yet_due_again_goes_on(tmp_path):
    errors = (line(second, "", "disk is on fire") + others(2500, second, 0.1) for second in (0, 1000, 2000))
    assert causes(write(tmp_path / "operator.log", "".join(errors))) == ["operator.log-error"]


def test_a_log_whose_errors_stopped_is_never_no_finding(seatrial, tmp_path):
    calm = "".join(f"I0102 16:{n // 60:02}:{n % 60:02}.000000 1 a.go:1] in sync\n" for n in range(3000))
    output = seatrial("explain", write(tmp_path / "a.log", FORBIDDEN_LOG + calm))[1]
    assert output.startswith("Cause unknown")
    assert 'x5 "pods is forbidden' in output


def test_a_bundle_with_an_old_error_in_one_of_its_logs_has_no_finding(seatrial, tmp_path):
    for number in range(10):
        text = line(0, "orders", DENIED if number == 3 else "") + others(5)
        write(tmp_path / f"node/pods/system_agent-{number}_0f3a/main/0.log", text)
    assert seatrial("explain", tmp_path)[1].startswith("No finding")


def test_a_hot_loop_is_measured_at_the_end_of_its_log(tmp_path):
    assert causes(write(tmp_path / "a.log", others(9000, pace=0.1))) == ["operator.log-hot-loop"]


def test_errors_that_do_not_fit_are_said_to_be_passed_over(tmp_path):
    log = "".join(line(number, f"db-{number}", "gone") for number in range(300)) + others(2100, 400)
    [said] = explain_paths([str(write(tmp_path / "a.log", log))]).passed_over
    assert said.startswith("the earliest errors of a.log")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("place", "count"), [(0, 1), (75, 1), (0, 100_000), (len(FORBIDDEN_LOG), 5000)])
def test_nuls_in_a_log_change_nothing(place, count, pack, tmp_path):
    clean = explain_paths([str(write(tmp_path / "a.log", FORBIDDEN_LOG))]).findings
    damaged = FORBIDDEN_LOG[:place] + "\0" * count + FORBIDDEN_LOG[place:]
    assert explain_paths([str(write(tmp_path / "a.log", pack(damaged.encode())))]).findings == clean != []


@pytest.mark.parametrize("stem", ["a", "{pod}"])
@pytest.mark.parametrize(
    "text",
    [
        "write: No space left on device\n",
        "starting\nlistening on port 80\n",
        "Banner of the image\n\nINFO began\n\nThe setup is complete.\n\nFATAL No space left on device\n",
        "INFO began\n\nwrite: No space left on device\n",
        "It hangs.\nThe upgrade failed with an error.\n",
    ],
)
def test_the_suffix_does_not_matter(stem, text, seatrial, tmp_path):
    [pod] = pods_of("tmpfs-full", tmp_path)
    answers = set()
    for suffix in (".log", ".txt", ".yaml", ".out", ""):
        name = stem.format(pod=pod["metadata"]["name"]) + suffix
        folder = write(tmp_path / f"in{suffix[1:2]}" / name, text).parent
        write(folder / "pods.json", json.dumps(pod))
        found = json.loads(seatrial("explain", folder, "--json")[1])
        answers.add((found["findings"][0]["cause"], found["read"]["logs"], len(found["passed_over"])))
    [(cause, _, _)] = answers
    assert cause == ("storage.full" if "No space" in text else "container.crash")


@pytest.mark.parametrize("kind", ["postgresql", "TidbCluster"])
def test_a_custom_kind_in_any_case_with_its_events(kind, tmp_path):
    text = (
        f"apiVersion: acid.zalan.do/v1\nkind: {kind}\nmetadata: {{name: db, namespace: shop}}\n"
        "status: {PostgresClusterStatus: CreateFailed}\n$ kubectl get events -n shop\n"
        f"LAST SEEN   TYPE      REASON   OBJECT   MESSAGE\n1m   Warning   Create   {kind.lower()}/db   no such team\n"
    )
    [finding] = explain_paths([str(write(tmp_path / "a", text))]).findings
    assert (str(finding.object), "CreateFailed" in finding.summary) == (f"{kind}/db", True)
    assert "event Create: no such team" in finding.evidence


@pytest.mark.parametrize("is_packed", [True, False])
def test_too_many_files_are_refused_before_one_is_read(is_packed, tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "MAX_FILES", 5)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(6):
            archive.write(write(tmp_path / f"in/{number}", "INFO started\n"), str(number))
    with pytest.raises(dumps.UsageError, match="or 5 files"):
        next(dumps.Files("it", pytest.fail).of_path(tmp_path / ("a.zip" if is_packed else "in"), ""))
