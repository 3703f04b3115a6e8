"""`seatrial explain` on the recorded cases, in every form that users bring, and on input that is not a dump."""

import base64
import gzip
import io
import json
import os
import re
import subprocess
import sys
import tarfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import seatrial as exports
from seatrial.explain import dumps
from seatrial.explain.explanation import explain_paths
from seatrial.explain.known_rules import known_rules
from seatrial.model.errors import UsageError
from seatrial.operators import SHIPPED
from tests.support import cases


@pytest.fixture
def findings(seatrial):
    def run(*paths):
        code, output, errors = seatrial("explain", *paths, "--json")
        assert (code, errors) == (0, "")
        return json.loads(output)["findings"]

    return run


def test_files_are_explained_without_importing_a_client():
    program = "import sys; from seatrial.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "explain", cases.dump_of("out-of-memory")]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "OOMKilled" in said
    assert not {"kubernetes", "pykube", "docker", "pytest"} & set(said.splitlines()[-1].split())


def test_the_rules_of_every_shipped_profile_apply():
    known = known_rules(explain_paths([str(cases.dump_of("cnpg-healthy-after-faults"))]).snapshot)
    assert set(known) == {rule for name in SHIPPED.values() for rule in getattr(exports, name).rules}


def unpacked(name, folder):
    with tarfile.open(cases.dump_of(name)) as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def pods_of(name, folder):
    listed = json.loads(next(unpacked(name, folder).glob("*/pods.json")).read_text())
    return [{"apiVersion": "v1", "kind": "Pod", **item} for item in listed["items"]]


@pytest.mark.parametrize("name", cases.CASES)
def test_the_first_finding_is_right(name, findings):
    cases.assert_right(cases.load(name), findings(cases.dump_of(name)))


@pytest.mark.parametrize("name", cases.CASES)
def test_also_from_a_folder_that_was_copied_long_after(name, findings, tmp_path):
    folder = unpacked(name, tmp_path)
    for file in folder.rglob("*"):
        os.utime(file, (4e9, 4e9))
    cases.assert_right(cases.load(name), findings(folder))


def test_a_planted_secret_is_in_no_output(seatrial, tmp_path):
    folder = unpacked("secret-key-missing", tmp_path)
    planted = re.search(r"planted-\w+", cases.CASES["secret-key-missing"].read_text())[0]
    events = next(folder.glob("*/events.json"))
    encoded = base64.b64encode(planted.encode()).decode()
    events.write_text(events.read_text().replace("Error: couldn't", f"Error: {planted} {encoded} couldn't"))
    for options in ([], ["--json"]):
        _, output, errors = seatrial("explain", folder, *options)
        assert "root-password" in output
        assert planted not in output + errors
        assert encoded not in output + errors


@pytest.mark.parametrize(
    "write",
    [
        lambda pods: json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}).encode(),
        lambda pods: "\n".join(json.dumps(pod, indent=2) for pod in pods * 2).encode(),
        lambda pods: ("---\n---\n# nothing\n---\n" + yaml.safe_dump_all(pods) + "---\n").encode(),
        lambda pods: yaml.safe_dump_all(pods).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda pods: yaml.safe_dump_all(pods).replace("'20", "20").replace("Z'", "Z").encode(),
        lambda pods: json.dumps(pods[0]).encode("utf-16"),
        lambda pods: gzip.compress(json.dumps(pods[0]).encode()),
    ],
    ids=["list", "json-stream", "empty-documents", "crlf-bom", "bare-dates", "powershell", "gzip"],
)
def test_kubectl_get_output_in_any_dress(write, findings, tmp_path):
    (tmp_path / "output").write_bytes(write(pods_of("out-of-memory", tmp_path)))
    assert [finding["cause"] for finding in findings(tmp_path / "output")] == ["container.oom"]


def test_standard_input(tmp_path):
    text = yaml.safe_dump_all(pods_of("out-of-memory", tmp_path))
    done = subprocess.run(
        [sys.executable, "-m", "seatrial", "explain", "-"], input=text, capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("Likely cause: container db of Pod/db-0 is killed at its memory limit, 32Mi")


def test_a_dump_to_standard_output_has_logs_between_its_lists(findings, tmp_path):
    folder = unpacked("operator-log-hides-crash", tmp_path)
    (tmp_path / "dump").write_text(
        "".join(file.read_text() for file in [*folder.rglob("*.json"), *folder.rglob("logs.txt")])
    )
    cases.assert_right(cases.load("operator-log-hides-crash"), findings(tmp_path / "dump"))


def test_a_kind_that_the_input_lacks_is_unknown_and_not_missing(findings, tmp_path):
    (tmp_path / "pods.json").write_text(json.dumps({"kind": "List", "items": pods_of("config-map-missing", tmp_path)}))
    assert findings(tmp_path / "pods.json") == []
    (tmp_path / "maps.json").write_text(json.dumps({"kind": "List", "items": [_config_map("config-map-missing")]}))
    assert findings(tmp_path / "pods.json", tmp_path / "maps.json")[0]["cause"] == "config.missing"


def _config_map(namespace):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other", "namespace": namespace}}


@pytest.mark.parametrize(
    "line",
    [
        "E0102 15:04:{:02}.000000       1 sync.go:12] cannot reach 10.0.0.{}: disk is on fire",
        '{{"level":"error","ts":"2026-01-02T15:04:{:02}Z","msg":"attempt {}","error":"disk is on fire"}}',
        'time=2026-01-02T15:04:{:02}Z level=error msg="attempt {}" err="disk is on fire"',
        '2026-01-02T15:04:{:02}.000Z\tERROR\tReconciler error\t{{"id": "{}", "error": "disk is on fire"}}',
        "attempt {} of {} failed: disk is on fire",
    ],
    ids=["klog", "json", "logfmt", "zap", "plain"],
)
def test_a_bare_log_is_folded_and_an_error_that_stopped_is_history(line, findings, tmp_path):
    errors = [line.format(second, second) for second in range(20)]
    (tmp_path / "operator.log").write_text("\n".join(errors))
    [finding] = findings(tmp_path / "operator.log")
    assert re.match(r"x20 .*disk is on fire", finding["evidence"][0])
    calm = [f"I0102 15:{minute:02}:00.000000       1 sync.go:1] in sync" for minute in range(5, 50)]
    (tmp_path / "operator.log").write_text("\n".join(errors + calm))
    assert findings(tmp_path / "operator.log") == []


def test_one_damaged_file_of_a_dump_is_named_and_the_rest_is_read(seatrial, tmp_path):
    folder = unpacked("out-of-memory", tmp_path)
    (folder / "nodes.json").write_text('{"kind": "NodeList", "items": [{')
    code, output, errors = seatrial("explain", folder)
    assert (code, "32Mi" in output, "nodes.json" in errors) == (0, True, True)


def _archive_with(member):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"\0" * member.size))
    return content.getvalue()


def _member(name, **attributes):
    member = tarfile.TarInfo(name)
    for key, value in attributes.items():
        setattr(member, key, value)
    return member


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("absent", None, "No such file"),
        ("empty.yaml", b"", "holds no Kubernetes object"),
        ("other.yaml", b"colour: blue\n", "holds no Kubernetes object"),
        ("broken.yaml", b"kind: Pod\nmetadata: [\n", "broken.yaml:3: not valid YAML"),
        ("picture.png", b"\x89PNG\0\0\0" * 9, "is not text"),
        ("cut.tar.gz", cases.dump_of("out-of-memory").read_bytes()[:900], "damaged archive"),
        ("deep.json", b"[" * 100_000, "nested deeper than the limit"),
        ("deep.yaml", b"kind: " + b"{a: " * 100_000, "nested deeper than the limit"),
        ("loop.yaml", b"kind: Pod\nmetadata: &a {name: x, self: *a}", "aliases expand past the limit"),
        ("huge.tar.gz", _archive_with(_member("logs.txt", size=2_000_000)), "over the limit"),
        ("link.tar.gz", _archive_with(_member("pods.json", type=tarfile.SYMTYPE, linkname="/etc/passwd")), "holds no"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[:12] else "",
)
def test_unreadable_input_gives_one_line_and_exit_2(name, content, said, seatrial, tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "MAX_BYTES", 1 << 20)
    if content is not None:
        (tmp_path / name).write_bytes(content)
    code, output, errors = seatrial("explain", tmp_path / name)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert said in errors


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "kind", "items", "type", "x"]), inner, max_size=3)
    ),
    max_leaves=6,
)


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


@given(data=st.data(), name=st.sampled_from(["out-of-memory", "service-selects-nothing", "secret-key-missing"]))
def test_no_mangled_object_crashes_it(data, name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mangled")
    source = unpacked(name, folder)
    documents = [json.loads(file.read_text()) for file in source.glob("*/*.json")]
    documents += yaml.load_all((source / "more.yaml").read_text(), yaml.CSafeLoader)
    places = list(_places(documents))
    for index in data.draw(st.lists(st.integers(0, len(places) - 1), min_size=10, max_size=40)):
        places[index][0][places[index][1]] = data.draw(JSON)
    (folder / "all.json").write_text(json.dumps(documents))
    done = _outcome(folder / "all.json")
    assert done is None or all(finding.summary for finding in done.findings)


@given(
    content=st.binary(max_size=200) | st.text(max_size=200).map(str.encode),
    suffix=st.sampled_from(["", ".yaml", ".log"]),
)
def test_any_bytes_are_read_or_refused(content, suffix, tmp_path_factory):
    file = tmp_path_factory.mktemp("bytes") / f"input{suffix}"
    file.write_bytes(content)
    done = _outcome(file)
    assert done is None or done.snapshot.logs or done.snapshot.objects


def _outcome(file):
    try:
        return explain_paths([str(file)])
    except UsageError:
        return None


def test_explain_counts_one_object_in_the_singular(seatrial, tmp_path):
    (tmp_path / "it.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}")
    assert "1 object, 0 events and 0 logs" in seatrial("explain", tmp_path / "it.yaml")[1]
