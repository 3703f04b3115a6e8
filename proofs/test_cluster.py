"""The harness's own tests that need a real cluster."""

import base64
import json
import subprocess

import pytest

from proofs.inner.failures import PLANTED
from proofs.runs import PytestRun, seatrial
from seatrial.host import tools
from seatrial.model.steps import Steps
from seatrial.provision.providers.engines import python_image
from seatrial.provision.providers.kind import host_kernel

CHART = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: it, image: "example.com/operator:1", imagePullPolicy: Always, command: [sh, -c, "COMMAND"]}
"""


def test_a_kept_cluster_is_reachable_with_plain_kubectl(kept):
    listed = subprocess.check_output(
        [tools.locate(tools.KUBECTL), f"--kubeconfig={kept.kubeconfig}", "get", "nodes"], text=True
    )
    assert listed.count(" Ready ") == len(kept.record.details["addresses"]) >= 4


def test_the_control_plane_outweighs_a_worker_on_a_full_processor(kept):
    weight = "cat /sys/fs/cgroup/cpu.weight 2>/dev/null || cat /sys/fs/cgroup/cpu/cpu.shares"
    weights = {node: int(kept.run_on(node, weight)) for node in kept.record.details["addresses"]}
    assert weights.pop(kept.control_planes()[0]) >= 3 * max(weights.values())


def test_the_kubelets_cannot_change_the_settings_of_the_hosts_kernel(kept):
    for node in kept.record.details["addresses"]:
        kubelet = "/proc/$(pgrep -x kubelet)/root/proc/sys"
        for name in host_kernel.SETTINGS:
            assert kept.run_on(node, f"stat -f -c %T {kubelet}/{name}").strip() == "tmpfs"
        assert kept.run_on(node, f"cat {kubelet}/kernel/panic_on_oops").strip() == "1"
        at_boot = kept.run_on(node, "systemctl show systemd-sysctl --property=LoadState,ExecStart")
        assert "LoadState=masked" in at_boot or "--prefix=/net" in at_boot


def test_the_contract(kept, tmp_path):
    run = PytestRun(tmp_path, "proofs/inner/contract.py").finished()
    assert list(run.statuses().values()) == ["passed"] * 5


@pytest.mark.parametrize(
    ("scenario", "headline"),
    [
        ("test_api_server_outage", "Stop the API server: it answers, so there is no outage."),
        ("test_crash_points[create]", "No crash point of create was reached, so nothing was checked."),
    ],
    ids=["outage", "crash-point"],
)
def test_a_scenario_whose_fault_never_came_is_inconclusive(kept, tmp_path, scenario, headline):
    test = f"proofs/inner/harmless.py::TestHarmless::{scenario}"
    point = ["--seatrial-crash-point=create:create:secrets/never-made"] * ("crash" in scenario)
    run = PytestRun(tmp_path, test, *point).finished()
    assert run.statuses() == {scenario: "broken"}
    assert headline in run.message(scenario).splitlines()[0]
    assert "Cause unknown" not in run.message(scenario)


@pytest.fixture
def widgets_removed(kept):
    yield
    removal = ["delete", "namespace", "widgets", "--ignore-not-found", "--wait=false"]
    subprocess.check_call([tools.locate(tools.KUBECTL), f"--kubeconfig={kept.kubeconfig}", *removal])


def test_a_rebuilt_image_or_a_changed_chart_is_installed_again(kept, widgets_removed, tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: operator, version: 1.0.0}")
    base = python_image(kept.engine, kept.architecture(), Steps())

    def run(build, command, *options):
        (tmp_path / "Dockerfile").write_text(f"FROM {base}\nENV BUILD={build}")
        kept.engine.build(tmp_path, "widgets:dev", {}, kept.architecture())
        (chart / "templates/it.yaml").write_text(CHART.replace("COMMAND", command))
        sources = [f"--seatrial-source={chart}", "--seatrial-image=example.com/operator=widgets:dev"]
        return PytestRun(tmp_path / "run", "proofs/inner/installs.py", *sources, *options).finished()

    def what_ran(*arguments):
        done = run(*arguments)
        assert done.process.returncode == 0
        environment = (done.folder / "allure-results/environment.properties").read_text()
        assert f"Widgets.operator={(done.folder / 'image').read_text()}\n" in environment
        return (done.folder / "ran").read_text(), "Install the operator" in done.output

    (tmp_path / ".dockerignore").write_text("*\n!Dockerfile")
    assert what_ran("one", "echo $BUILD; sleep 9999") == ("one", True)
    assert what_ran("one", "echo $BUILD; sleep 9999") == ("one", False)
    assert what_ran("two", "echo $BUILD; sleep 9999") == ("two", True)
    on_existing = f"--seatrial-kubeconfig={kept.kubeconfig}"
    assert what_ran("two", "echo $BUILD changed; sleep 9999", on_existing) == ("two changed", True)
    assert kept.is_alive()

    crashing = run("two", "sleep 1; echo FATAL: unknown flag --fast; exit 1")
    assert "1 skipped, 1 error" in crashing.output
    assert 'last words: "FATAL: unknown flag --fast"' in crashing.output


@pytest.fixture(scope="module")
def failures(kept, tmp_path_factory):
    return PytestRun(tmp_path_factory.mktemp("failures"), "proofs/inner/failures.py", "-n", "3").finished()


def test_the_operators_failures_are_failed_and_fit_a_screen(failures):
    assert list(failures.statuses().values()) == ["failed"] * 4
    assert max(len(failures.message(name).splitlines()) for name in failures.statuses()) <= 60


def test_a_crash_loop_stops_early_and_explain_says_the_same(failures):
    message = failures.message("test_crash_loop")
    assert "waiting longer would not help" in message
    assert 'last words: "FATAL: unknown option [redacted]"' in message
    [recording] = failures.folder.glob("runs/*/test_crash_loop")
    assert json.loads(seatrial("explain", recording, "--json"))["findings"][0]["cause"] == "container.crash"
    assert (recording / "logs.0000.txt").read_text().count("FATAL") >= 3
    attached = [attachment["name"] for attachment in failures.results()["test_crash_loop"]["attachments"]]
    assert attached == ["Diagnosis", "Events", "Objects", "Checks", "Logs", "Timeline", "Where the time went"]


def test_a_timeout_in_an_outage_still_shows_events_objects_and_logs(failures):
    message = failures.message("test_timeout_in_an_outage")
    for expected in (
        "Gave up after 5 s",
        "API server has not answered",
        "Started  Pod/db-0",
        "Pod/db-0  Ready",
        "logging in as alice",
    ):
        assert expected in message
    assert list(failures.folder.glob("runs/*/test_timeout_in_an_outage/nodes/*kube-apiserver.log"))


def test_teardown_names_the_finalizer_that_blocks_it(failures):
    assert "nobody clears its finalizer example.com/backup" in failures.message("test_stuck_finalizer")


def test_no_secret_and_no_kubeconfig_lies_under_reports(failures):
    everything = "".join(file.read_text() for file in failures.folder.rglob("*") if file.is_file())
    assert "postgresql://alice:[redacted]@db.example:5432/app" in everything
    for secret in (PLANTED, base64.b64encode(PLANTED.encode()).decode().rstrip("="), "client-key-data"):
        assert secret not in everything
