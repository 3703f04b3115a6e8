"""`seatrial explain` on archives, bundles and recordings, whole or damaged, and on a namespace that it may not read."""

import bz2
import gzip
import json
import lzma
import re
import shutil
import subprocess
import sys

import pytest

from seatrial.explain import dumps
from seatrial.explain.explanation import explain_paths
from seatrial.model.objects import format_time
from seatrial.model.snapshot import LogSource
from seatrial.observe.record.files import RecordingFiles
from seatrial.observe.record.redaction import Redactor
from tests.cli.test_explain import pods_of, unpacked
from tests.cli.test_pasted_text import pasted
from tests.support import cases
from tests.support.needs import eventually

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORBIDDEN = 'E0102 15:04:0{}.000000 1 a.go:1] pods is forbidden: User "me" cannot list resource "pods"\n'
FORBIDDEN_LOG = "".join(map(FORBIDDEN.format, range(5)))


def causes(*paths):
    return [finding.cause for finding in explain_paths(list(map(str, paths))).findings]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def pack(folder, form, target):
    return shutil.move(shutil.make_archive(f"{target}-packed", form, folder.parent, folder.name), target)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_known_by_its_content(form, tmp_path):
    assert causes(pack(unpacked("out-of-memory", tmp_path), form, tmp_path / "attachment")) == ["container.oom"]


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd], ids=["gz", "bz2", "xz", "zst"])
def test_compressed_files_of_any_name_in_a_folder(module, tmp_path):
    write(tmp_path / "in/PODS", module.compress(json.dumps(pods_of("out-of-memory", tmp_path)).encode()))
    write(tmp_path / "in/operator.log.1", module.compress(FORBIDDEN_LOG.encode()))
    result = explain_paths([str(tmp_path / "in")])
    assert result.findings[0].cause == "container.oom"
    assert [[line.text for line in lines] for lines in result.snapshot.logs.values()] == [FORBIDDEN_LOG.splitlines()]


def test_an_archive_in_an_archive_on_standard_input(tmp_path):
    write(tmp_path / "artifacts/dump.tar.gz", cases.dump_of("out-of-memory").read_bytes())
    content = pack(tmp_path / "artifacts", "zip", tmp_path / "artifacts.zip").read_bytes()
    output = subprocess.check_output([sys.executable, "-m", "seatrial", "explain", "-"], input=content)
    assert b"is killed at its memory limit" in output


def test_two_logs_of_one_name_are_two_logs(tmp_path):
    logs = [write(tmp_path / "a/manager.log", FORBIDDEN_LOG), write(tmp_path / "b/manager.log", "INFO started\n")]
    assert causes(tmp_path) == causes(*logs) == ["operator.log-forbidden"]


def test_files_that_are_not_read_are_named_once(seatrial, tmp_path):
    folder = unpacked("healthy-slow-start", tmp_path)
    write(folder / "screenshot.png", b"\x89PNG\0\0\0" * 9)
    write(folder / "notes", "It never came up.\n")
    write(folder / "more.tar.gz", cases.dump_of("out-of-memory").read_bytes()[:200])
    code, output, errors = seatrial("explain", folder)
    assert (code, "No finding" in output) == (0, False)
    assert [(output + errors).count(name) for name in ("screenshot.png", "notes", "more.tar.gz is a damaged")] == [
        1,
        1,
        1,
    ]


def test_an_item_without_a_kind_is_not_dropped_in_silence(tmp_path):
    items = [{"kind": "ConfigMap", "metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]
    result = explain_paths([str(write(tmp_path / "list.json", json.dumps({"kind": "List", "items": items})))])
    assert result.passed_over == ["1 of the items in list.json, for lack of a kind or a metadata.name"]


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ("node/pods/{namespace}_{pod}_0f3a/{container}/2.log", "{time} stderr P {head}\n{time} stderr F {tail}"),
        ("node/containers/{pod}_{namespace}_{container}-" + "0f" * 32 + ".log", "{time} stdout F {head}{tail}"),
        ("image/namespaces/{namespace}/pods/{pod}/{container}/{container}/logs/previous.log", "{time} {head}{tail}"),
        ("cluster-resources/pods/logs/{namespace}/{pod}/{container}-previous.log", "{head}{tail}"),
        ("my-collector/{pod}/{container}.log", "{head}{tail}"),
        ("{pod}.log", '{{"log":"{head}{tail}\\n","stream":"stderr","time":"{time}"}}'),
        ("all.txt", "[pod/{pod}/{container}] {head}{tail}"),
    ],
    ids=["kind-pods", "kind-containers", "must-gather", "troubleshoot", "collector", "docker", "prefix"],
)
def test_a_bundles_log_is_tied_to_its_container(place, line, tmp_path):
    [pod] = pods_of("tmpfs-full", tmp_path)
    [status] = pod["status"]["containerStatuses"]
    ended = (status["state"].get("terminated") or status["lastState"]["terminated"])["finishedAt"]
    source = LogSource(pod["metadata"]["namespace"], pod["metadata"]["name"], status["name"])
    words = {"time": ended.replace("Z", ".000000001Z"), "head": "write: No space", "tail": " left on device"}
    write(tmp_path / "bundle/pods.json", json.dumps(pod))
    assert causes(tmp_path / "bundle") == ["container.crash"]
    write(tmp_path / "bundle" / place.format(**source._asdict()), line.format(**words, **source._asdict()) + "\n")
    result = explain_paths([str(tmp_path / "bundle")])
    assert [line.text for line in result.snapshot.logs[source]] == ["write: No space left on device"]
    assert result.findings[0].cause == "storage.full"


def test_kind_exports_each_log_twice_and_it_counts_once(tmp_path):
    log = "".join(f"2026-01-02T15:04:0{second}.5Z stderr F {FORBIDDEN.format(second)}" for second in range(5))
    write(tmp_path / "node/pods/ops_operator-0_0f3a/manager/0.log", log)
    write(tmp_path / f"node/containers/operator-0_ops_manager-{'0f' * 32}.log", log)
    [finding] = explain_paths([str(tmp_path)]).findings
    assert (finding.object, finding.evidence[0][:3]) == (("Pod", "ops", "operator-0"), "x5 ")


def test_a_support_bundle_masks_values_and_leaves_out_kinds(tmp_path):
    [pod] = pods_of("out-of-memory", tmp_path)
    bare = {key: value for key, value in pod.items() if key not in ("kind", "apiVersion")}
    write(tmp_path / "in/cluster-resources/pods/db.json", json.dumps([bare], indent=2))
    write(tmp_path / "in/other.yaml", "kind: Service\nmetadata: {name: db}\nspec:\n  clusterIP: ***HIDDEN***\n")
    result = explain_paths([str(tmp_path / "in")])
    assert ([f.cause for f in result.findings], len(result.snapshot.objects), result.warnings) == (
        ["container.oom"],
        2,
        [],
    )


def test_of_a_long_text_only_the_middle_of_its_logs_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "_CHUNK", 1 << 14)
    calm = "I0102 15:03:00.000000 1 a.go:1] in sync\n" * 20_000
    log = write(tmp_path / "ci.txt", calm + pasted("out-of-memory", "describe") + calm + FORBIDDEN_LOG)
    [file] = dumps.Files("ci.txt", pytest.fail).of_path(log, "")
    assert len(file.text) < log.stat().st_size / 4
    assert pasted("out-of-memory", "describe") in file.text
    assert file.text.endswith(FORBIDDEN_LOG)


@pytest.fixture
def recording(tmp_path):
    files = RecordingFiles(tmp_path / "test_x", {"began": format_time(0)}, Redactor())
    files.change(pods_of("out-of-memory", tmp_path)[0], deleted=False)
    files.step("moment")
    files.close()
    return files.folder


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_a_packed_recording_reads_as_its_folder(form, recording, tmp_path):
    packed = explain_paths([str(pack(recording, form, tmp_path / "packed"))])
    assert packed == explain_paths([str(recording)])
    assert [finding.cause for finding in packed.findings] == ["container.oom"]


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("events.0000.jsonl", "not JSON\n[]\n", "2 lines of its events cannot be read"),
        ("events.0000.jsonl", '{"time": "20', "its events are cut short"),
        ("logs.0000.txt", None, "its logs are missing"),
    ],
)
def test_a_damaged_recording_says_what_it_lacks(file, content, said, recording, seatrial):
    assert seatrial("explain", recording)[2] == ""
    (recording / file).unlink()
    if content:
        write(recording / file, content)
    code, output, errors = seatrial("explain", recording)
    assert (code, "memory limit" in output, errors.count(said)) == (0, True, 1)
    write(recording / "objects.0000.jsonl", "garbage\n")
    code, output, errors = seatrial("explain", recording)
    assert (code, output, "1 line of its objects cannot be read" in errors) == (2, "", True)


def test_a_live_namespace_that_may_not_be_listed(api, kube, namespace, seatrial):
    nobody = api.write_kubeconfig("of-nobody", api.port, {"token": "token-of-nobody"})
    assert seatrial("explain", "-n", namespace, "--kubeconfig", api.kubeconfig)[1].startswith("No finding")
    code, output, errors = seatrial("explain", "-n", namespace, "--kubeconfig", nobody)
    assert (code, output, errors.count("\n"), "forbidden" in errors) == (2, "", 1, True)
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    kube.apply(
        rbac | {"kind": "Role", "rules": [{"apiGroups": [""], "resources": ["services"], "verbs": ["list"]}]}, namespace
    )
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "nobody"}]}
    kube.apply(rbac | {"kind": "RoleBinding", **binding}, namespace)
    output = eventually(lambda: seatrial("explain", "-n", namespace, "--kubeconfig", nobody)[1])
    assert "No finding" not in output
    assert re.search(rf"Passed over: .*\bPod\b.* in {namespace} \(forbidden\)", output)
