"""Stages each case of tests/cases on a real cluster."""

import json
import os
import shlex
import subprocess
import tarfile
import time

import pytest

from proofs.runs import seatrial
from seatrial import Condition, WaitTimeout
from seatrial.host import tools
from seatrial.model.objects import is_true
from seatrial.model.pods import rollout_gap
from seatrial.offline import images
from tests.support import cases

BUSYBOX = "busybox:local"
WORKLOADS = ("StatefulSet", "Deployment", "Job")
_DUMPED = "statefulsets,jobs,configmaps,secrets,serviceaccounts,pvc,endpointslices,pdb,resourcequotas,limitranges"


@pytest.fixture
def stage(cluster):
    provider, applied = cluster._access.provider, []
    if provider.engine.reaches_registry_of("busybox:1.37"):
        provider.engine.pull(source := "busybox:1.37", provider.architecture())
    else:
        source = images.python_image(provider.engine, provider.steps)  # busybox is its shell
    provider.engine.cli("tag", source, BUSYBOX)
    loaded = cluster.load_image(BUSYBOX)

    def run(case):
        text = json.dumps(case["steps"]).replace("$NAMESPACE", cluster.namespace)
        for step in json.loads(text):
            time.sleep(step["after"])
            if "apply" in step:
                applied.extend(cluster.apply(step["apply"]))
            else:
                kubectl(cluster, *shlex.split(step["kubectl"].replace(BUSYBOX, loaded)))
        return [(obj["kind"], obj["metadata"]["name"]) for obj in applied if obj["kind"] in WORKLOADS]

    yield run
    for obj in applied:
        name = f"{obj['kind']}/{obj['metadata']['name']}"
        if "namespace" not in obj["metadata"] and obj["kind"] != "Namespace":
            kubectl(cluster, "delete", "--wait=false", "--ignore-not-found", name)
        elif obj["metadata"].get("finalizers") and obj["kind"] == "ConfigMap":
            kubectl(cluster, "patch", name, "--type=merge", '--patch={"metadata": {"finalizers": null}}')


def kubectl(cluster, *arguments):
    command = [tools.locate(tools.KUBECTL), f"--kubeconfig={cluster.kubeconfig}", "-n", cluster.namespace, *arguments]
    return subprocess.check_output(command, text=True)


def works(obj):
    return is_true(obj, "Complete") if obj["kind"] == "Job" else not rollout_gap(obj)


@pytest.mark.parametrize("name", [name for name in cases.CASES if "steps" in cases.load(name)])
def test_case(name, cluster, stage, tmp_path, record_property):
    case = cases.load(name)
    workloads = stage(case)
    began = time.monotonic()
    if case["early_stop"] == "never":
        for workload in workloads:
            cluster.wait(*workload, works, stable_for=25)
    else:
        awaited = workloads[0] if case["early_stop"] == "must" else ("Namespace", cluster.namespace)
        with pytest.raises(WaitTimeout) as caught:
            cluster.wait(
                *awaited, Condition("work", lambda _: False), timeout=300 if case["early_stop"] == "must" else 70
            )
        print(caught.value)
    seconds = time.monotonic() - began
    record_property("seatrial", f"{case['early_stop']}: ended after {seconds:.0f} s")
    if os.environ.get("RECORD_DUMPS") and not cases.dump_of(name).exists():
        record_dump(cluster, name, tmp_path / name)
    live = seatrial("explain", "--namespace", cluster.namespace, "--kubeconfig", cluster.kubeconfig, "--json")
    cases.assert_right(case, json.loads(live)["findings"])
    if case["culprit"]:
        findings = caught.value.evidence.findings
        cases.assert_right(
            case, [{"object": f.object._asdict(), "summary": f.summary, "evidence": f.evidence} for f in findings]
        )
        assert len(str(caught.value).splitlines()) <= 56
    assert case["early_stop"] != "must" or seconds <= 60


def record_dump(cluster, name, folder):
    kubectl(cluster, "cluster-info", "dump", f"--namespaces={cluster.namespace}", f"--output-directory={folder}")
    more = [kubectl(cluster, "get", "-o", "yaml", listed) for listed in (_DUMPED, "storageclasses,pv")]
    (folder / "more.yaml").write_text("---\n".join(more))
    cases.dump_of(name).parent.mkdir(exist_ok=True)
    with tarfile.open(cases.dump_of(name), "w:gz") as archive:
        archive.add(folder, name)
