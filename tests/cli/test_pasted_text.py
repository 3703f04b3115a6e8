"""`seatrial explain` on what people paste. The texts are real kubectl's: see tests/support/capture.py."""

import functools
import json
import lzma
import re
import tarfile
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.explain.explanation import explain_paths
from seatrial.model.errors import UsageError
from seatrial.model.objects import Ref, dig
from tests.support import cases
from tests.support.capture import TEXTS
from tests.support.cases import SHARED, needs_shared

CAPTURED = sorted(path.name.removesuffix(".txt.xz") for path in TEXTS.glob("*.txt.xz"))
# kubectl describe does not print what these turn on. The command does.
HIDDEN = {
    "finalizer-blocks-delete": "kubectl get configmap,serviceaccount -o yaml",
    "template-order-rolls-for-ever": "kubectl get statefulset facts-main -o yaml",
}


@functools.cache
def outputs(name):
    """Each command with what it printed."""
    return re.split(r"(?m)^(?=\$ kubectl )", lzma.decompress((TEXTS / f"{name}.txt.xz").read_bytes()).decode())[1:]


def pasted(name, commands=""):
    return "".join(output for output in outputs(name) if re.match(commands, output.removeprefix("$ kubectl ")))


def without_prompts(text):
    return re.sub(r"(?m)^\$ .*\n", "", text)


def description_of(name, title):
    return next(part for part in re.split(r"(?m)^(?=Name: |\$ )", pasted(name)) if re.match(rf"Name: +{title}\n", part))


@functools.cache
def causes_of_dump(name):
    return [finding.cause for finding in explain_paths([str(cases.dump_of(name))]).findings]


@pytest.fixture
def explain(tmp_path):
    def run(text):
        (tmp_path / "report.md").write_text(text)
        result = explain_paths([str(tmp_path / "report.md")])
        assert result.warnings == []
        return result

    return run


def first_cause(result):
    return [finding.cause for finding in result.findings[:1]]


@pytest.mark.parametrize("commands", ["", "describe|logs"], ids=["everything", "described"])
@pytest.mark.parametrize("name", CAPTURED)
def test_the_text_of_a_case_gives_the_cause_of_its_dump(name, commands, explain):
    result = explain(pasted(name, commands))
    assert result.passed_over == []
    if name in HIDDEN:
        assert any(gap.command.startswith(HIDDEN[name]) for gap in result.gaps)
    else:
        assert first_cause(result) == causes_of_dump(name)[:1]


@pytest.mark.parametrize("commands", ["describe", "get", "events"])
@pytest.mark.parametrize("name", CAPTURED)
def test_less_text_gives_that_cause_or_names_what_is_missing(name, commands, explain):
    result = explain(pasted(name, commands) if commands == "events" else without_prompts(pasted(name, commands)))
    if not causes_of_dump(name):
        assert result.findings == []
    elif first_cause(result) != causes_of_dump(name)[:1]:
        assert result.gaps or not (result.snapshot.objects or result.snapshot.events)


def _prefixed(prefix):
    return lambda text: textwrap.indent(text, prefix, lambda _: True)


def _in_markdown(text):
    fenced = re.sub(r"(?m)^\$ (.*)\n", r"```\n\nThen I ran `\1`, and it says:\n\n```console\n", text)
    return f"### What happened\nIt fails, and I cannot see why.\n{fenced.removeprefix('```')}```\nAny error of mine?\n"


DRESSES = {
    "markdown": _in_markdown,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "colour": lambda text: re.sub(r"(?m)^( *)([A-Z][\w ]*)", "\\1\x1b[1;36m\\2\x1b[0m", text),
    "indented": _prefixed("    "),
    "quoted": _prefixed("> "),
    "github": lambda text: _prefixed("2026-01-02T03:04:05.1234567Z ")(
        text.replace("$ kubectl", "##[group]Run kubectl")
    ),
    "gh-run-view": _prefixed("e2e\tRun the tests\t2026-01-02T03:04:05.1234567Z "),
    "jenkins": lambda text: _prefixed("[2026-01-02T03:04:05.123Z] ")(text.replace("$ kubectl", "+ kubectl")),
    "gitlab": _prefixed("2026-01-02T03:04:05.123456Z 01O "),
    "kuttl": _prefixed("    logger.go:42: 03:04:05 | upgrade/1-assert | "),
    "root-prompt": lambda text: text.replace("$ kubectl", "[root@node1 ~]# k"),
    "zsh": lambda text: text.replace("$ kubectl", "➜  db git:(main) ✗ kubectl --context=staging"),
    "k9s": lambda text: "".join(f"│ {line:200} │\n" for line in text.split("\n")),
    "no-break-spaces": lambda text: text.replace("  ", "\xa0 "),
}


@pytest.mark.parametrize("dress", DRESSES)
@pytest.mark.parametrize("name", ["operator-log-hides-crash", "service-selects-nothing", "operator-lacks-rbac"])
def test_a_transcript_reads_the_same_in_any_dress(name, dress, explain):
    plain, dressed = explain(pasted(name)), explain(DRESSES[dress](pasted(name)))
    assert dressed.findings == plain.findings != []
    assert dressed.snapshot.logs.keys() == plain.snapshot.logs.keys()
    assert len(dressed.snapshot.objects) == len(plain.snapshot.objects)


@pytest.mark.parametrize("name", ["cnpg-healthy-after-faults", "kubeblocks-ready-without-endpoints"])
def test_a_described_custom_resource_has_the_status_of_its_yaml(name, explain):
    [whole] = explain_paths([str(cases.dump_of(name))]).snapshot.all("Cluster")
    [described] = explain(pasted(name, "describe")).snapshot.all("Cluster")

    def told(obj):
        conditions = [[entry.get(key) for key in ("type", "status", "reason")] for entry in obj["status"]["conditions"]]
        return obj["apiVersion"], obj["metadata"]["generation"], obj["status"]["phase"], conditions

    assert told(described) == told(whole)


@pytest.mark.parametrize("squeeze", [False, True], ids=["aligned", "single-spaces"])
@pytest.mark.parametrize("header", [True, False], ids=["table", "grep"])
def test_a_row_alone_shows_a_crash_loop_and_asks_for_the_rest(header, squeeze, explain):
    table = without_prompts(pasted("tmpfs-full", "get pods")).split("\n", not header)[-1]
    result = explain(re.sub(" +", " ", table) if squeeze else table)
    assert first_cause(result) == ["container.crash"]
    pod = result.findings[0].object.name
    assert [gap.command for gap in result.gaps] == [
        f"kubectl describe pod {pod}",
        f"kubectl logs {pod} --previous",
    ]


@pytest.mark.parametrize(
    ("refusals", "cause"),
    [
        ("2 node(s) didn't match Pod's node affinity/selector", "scheduling.selector"),
        ("1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector", "scheduling.resources"),
        (
            "1 node(s) had untolerated taint {team: db}, 1 node(s) didn't match Pod's node affinity/selector",
            "scheduling.taint",
        ),
        ("2 node(s) were unschedulable", "scheduling.cordoned"),
        ("2 node(s) had volume node affinity conflict", "scheduling.volume-conflict"),
    ],
)
def test_without_the_nodes_the_schedulers_message_tells(refusals, cause, explain):
    control_plane = "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }"
    pod = description_of("no-node-is-big-enough", r"\S+-0")
    result = explain(
        re.sub("0/. nodes are available: .*", f"0/3 nodes are available: {control_plane}, {refusals}.", pod)
    )
    assert first_cause(result) == [cause]
    assert "kubectl describe nodes" in [gap.command for gap in result.gaps]


def test_the_events_of_a_description_are_enough(explain):
    events = "Events:" + description_of("secret-key-missing", r"\S+-0").partition("\nEvents:")[2]
    assert first_cause(explain(events)) == ["config.key-missing"]


def test_events_of_the_types_error_and_info(explain):
    result = explain(
        "LAST SEEN   TYPE    REASON            OBJECT         MESSAGE\n"
        "22m         Info    ReconcileStarted  store/orders   began\n"
        "16m         Error   ReconcileFailed   store/orders   the layout is invalid\n"
    )
    assert [(event.warning, event.message) for event in result.snapshot.events] == [
        (False, "began"),
        (True, "the layout is invalid"),
    ]


def test_an_event_of_unknown_age_is_not_the_latest(explain):
    events = "Events:" + description_of("config-map-missing", r"\S+-0").partition("\nEvents:")[2]
    assert first_cause(explain(re.sub(r"(Scheduled +)\w+", r"\1<unknown>", events))) == ["config.missing"]


@pytest.mark.parametrize(
    ("table", "causes"),
    [
        (
            "NAME    READY   PD     READY   DESIRE   AGE\nbasic   False   pd:1   1       3        5h",
            ["operator.reports-trouble"],
        ),
        ("NAME    READY   PD     READY   DESIRE   AGE\nbasic   True    pd:1   3       3        5h", []),
        ("NAME   ENDPOINT   STATUS   PROXY   AGE\nshop   shop.db    error            5h", ["operator.reports-trouble"]),
    ],
)
def test_the_row_of_a_custom_resource(table, causes, explain):
    assert first_cause(explain(table)) == causes


def test_a_nameless_log_beside_one_crashed_pod_is_its_log(explain):
    pod = description_of("tmpfs-full", r"bridge-\w+-\w+")
    assert first_cause(explain(pod)) == ["container.crash"]
    log = without_prompts(pasted("tmpfs-full", "logs"))
    assert first_cause(explain(f"{pod}\nHere is its log:\n```\n{log}```\n")) == ["storage.full"]


@pytest.mark.parametrize(
    ("command", "is_missing"),
    [
        ("get services -n NS", True),
        ("get svc -l app=other -n NS", False),
        ("get svc other -n NS", False),
        ("get svc -n NS | grep other", False),
        ("get svc -n elsewhere", False),
    ],
)
def test_only_a_whole_list_shows_that_something_is_missing(command, is_missing, explain):
    name = "init-waits-for-absent-service"
    pod = description_of(name, r"worker-\w+-\w+")
    command = command.replace("NS", re.search(r"Namespace: +(\S+)", pod)[1])
    table = (
        "NAME    TYPE        CLUSTER-IP   EXTERNAL-IP   PORT(S)   AGE\n"
        "other   ClusterIP   10.96.0.7    <none>        80/TCP    1m\n"
    )
    result = explain(f"{pod}{pasted(name, 'logs')}$ kubectl {command}\n{table}")
    assert first_cause(result) == ["service.missing" if is_missing else "container.init-waits"]


def test_a_last_message_of_several_lines_stays_in_its_container(explain):
    message = "      Message:      cannot start\nUsage:\n  db [flags]\nFlags:  none\n\n      Exit Code:"
    [pod] = explain(description_of("out-of-memory", "db-0").replace("      Exit Code:", message)).snapshot.all("Pod")
    [status] = dig(pod, "status.containerStatuses")
    assert (status["restartCount"], dig(status, "lastState.terminated.exitCode")) == (4, 137)
    assert dig(status, "lastState.terminated.message").endswith("Flags:  none")


def test_yaml_outranks_a_description_of_the_same_object(explain):
    spec = {"finalizers": ["example.com/hold"], "deletionTimestamp": "2020-01-01T00:00:00Z"}
    name = "finalizer-blocks-delete"
    [ref] = [Ref.of(o) for o in explain(pasted(name)).snapshot.all("ConfigMap") if "kube-root" not in Ref.of(o).name]
    whole = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": ref.name, "namespace": ref.namespace, **spec},
    }
    assert first_cause(explain(f"{json.dumps(whole, indent=4)}\n{pasted(name)}")) == ["deletion.finalizer"]


def test_a_password_in_a_described_variable_is_in_no_output(seatrial, tmp_path):
    pod = description_of("out-of-memory", "db-0")
    pod = re.sub(r"Environment: +<none>", "Environment:\n      DB_PASSWORD:  planted-hunter2", pod)
    (tmp_path / "report").write_text(f"{pod}$ kubectl logs db-0\nFATAL: no memory left for planted-hunter2\n")
    _, output, errors = seatrial("explain", tmp_path / "report")
    assert "no memory left for [redacted]" in output
    assert "hunter2" not in output + errors


def test_a_name_stays_one_word_in_a_suggested_command(explain):
    result = explain(description_of("out-of-memory", "db-0").replace("db-0\n", "db;reboot\n", 1))
    assert result.gaps[0].command.startswith("kubectl logs 'db;reboot' ")


def test_what_was_not_understood_is_said_once_and_is_never_no_finding(seatrial, tmp_path):
    report = tmp_path / "report.txt"
    report.write_text(pasted("healthy-slow-start"))
    assert seatrial("explain", report)[1].startswith("No finding")
    report.write_text(
        f"It hangs with an error.\n{pasted('healthy-slow-start', 'describe')}$ helm list\nNAME  REVISION\ndb    1\n"
    )
    code, output, errors = seatrial("explain", report)
    assert (code, errors, "No finding" in output) == (0, "", False)
    assert output.count("Passed over: 3 lines of report.txt (from line 1, ") == 1
    report.write_text("It hangs.\nIt began at 10:02:11, and the upgrade failed with an error.\n")
    code, output, errors = seatrial("explain", report)
    assert (code, output, "holds no Kubernetes object" in errors) == (2, "", True)


def test_a_warning_counts_where_a_report_quotes_it(explain):
    log = "10:00:01 INFO joining\n10:00:02 WARN some peers lag behind\n10:00:03 INFO joining\n"
    assert "lag behind" in explain(f"It never joins.\n```\n{log}```\n").findings[0].summary
    assert explain(log).findings == explain(f"```\n{log}10:00:04 INFO ready for clients\n```\n").findings == []


def test_a_manifest_that_was_never_in_a_cluster_is_not_untouched(explain):
    manifest = "apiVersion: example.com/v1\nkind: Store\nspec: {replicas: 3}\nmetadata:\n  name: a\n  namespace: b\n"
    assert explain(manifest).findings == []
    assert first_cause(explain(f"{manifest}  creationTimestamp: 2020-01-01T00:00:00Z\n")) == ["operator.not-observing"]


def test_kubectls_own_error_is_no_log(explain):
    refusal = 'Error from server (BadRequest): previous terminated container "db" in pod "db-0" not found\n'
    result = explain(f"{description_of('out-of-memory', 'db-0')}$ kubectl logs db-0 -p\n{refusal}")
    assert (result.snapshot.logs, len(result.passed_over)) == ({}, 1)


def _outcome(text, folder):
    (folder / "text").write_bytes(text.encode(errors="replace"))
    try:
        result = explain_paths([str(folder / "text")])
    except UsageError as error:
        assert "text" in str(error)
    else:
        assert all(finding.summary for finding in result.findings)
        assert [warning for warning in result.warnings if warning.startswith("The rule")] == []


@given(data=st.data(), name=st.sampled_from(CAPTURED))
def test_no_mangled_transcript_crashes_it(data, name, tmp_path_factory):
    lines = pasted(name).split("\n")[:1500]
    chance = data.draw(st.randoms(use_true_random=False))
    scraps = data.draw(st.lists(st.text(max_size=12), min_size=1, max_size=5))
    for _ in range(40):
        at, cut = chance.randrange(len(lines)), chance.randrange(40)
        line = lines[at]
        edits = [
            [],
            [line[:cut]],
            [line[cut:]],
            [line, line],
            [chance.choice(lines)],
            [line[:cut] + chance.choice(scraps)],
        ]
        lines[at : at + 1] = chance.choice(edits)
    _outcome("\n".join(lines), tmp_path_factory.mktemp("mangled"))


PIECES = [
    *("Name:  a", "Namespace:  b", "Containers:", "  c:", "    State:  Terminated", "      Message:  m", "Kind:  K"),
    *("API Version:  a.b/v1", "Status:", "  Conditions:", "Metadata:", "  Owner References:", "Events:", "Volume:  v"),
    *("NAME  READY  STATUS  RESTARTS  AGE", "a  0/1  Error  1  5m", "1m  Warning  BackOff  pod/a  x", "```", "{", "}"),
    *("$ kubectl logs", "$ kubectl get pods", "kind: Pod", "metadata: {name: a}", "panic: x", "", "StrategyType:  x"),
]


@given(lines=st.lists(st.sampled_from(PIECES) | st.text(max_size=20), max_size=25))
def test_any_text_gives_findings_or_a_clear_message(lines, tmp_path_factory):
    _outcome("\n".join(lines), tmp_path_factory.mktemp("text"))


@needs_shared
def test_files_as_people_bring_them(seatrial):
    wrong = []
    for name, expected in json.loads((SHARED / "files/answers.json").read_text()).items():
        found = json.loads(seatrial("explain", SHARED / "files" / name, "--json")[1])["findings"]
        first = [json.dumps([f[key] for key in ("object", "cause", "summary", "evidence")]) for f in found[:1]]
        if not (first and re.search(expected, first[0]) if expected else not first):
            wrong.append(name)
    assert wrong == []


@needs_shared
def test_the_transcripts_of_a_public_benchmark(tmp_path):
    with tarfile.open(SHARED / "pasted.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    wrong = []
    for name, answer in json.loads((tmp_path / "answers.json").read_text()).items():
        [first, *_] = explain_paths([str(tmp_path / f"{name}.txt")]).findings
        level, _, part = answer["fault_object"].partition("/")
        says = re.search(answer["says"], " ".join([first.cause, first.summary, *first.evidence]), re.I)
        if not (says and (level == "namespace" or part in first.object.name + first.summary)):
            wrong.append(name)
    assert wrong == []


@pytest.mark.parametrize(
    ("api_version", "kind"), [("serving.knative.dev/v1", "Service"), ("apps.pingcap.com/v1", "StatefulSet")]
)
def test_a_custom_kind_with_the_name_of_a_built_in_one(api_version, kind, explain):
    spec = "Spec:\n  Template:\n    Spec:\n      Containers:\n        Image:  store:1\n        Name:   db\n"
    custom = f"Name:         db\nNamespace:    shop\nAPI Version:  {api_version}\nKind:         {kind}\n{spec}"
    pod = "Name:  db-0\nNamespace:  shop\nStatus:  Pending\nControlled By:  StatefulSet/db\nContainers:\n  db:\n"
    snapshot = explain(f"{custom}\n{pod}").snapshot
    assert sorted(obj["kind"] for obj in snapshot.objects) == ["Pod", kind]
    assert not snapshot.knows("Pod", "shop")


def test_a_row_of_a_workload_in_another_group(explain):
    table = "NAME                        READY   AGE\ndeployment.extensions/web   0/1     5m\n"
    assert explain(table).snapshot.get(Ref("Deployment", "default", "web"))
