"""The recorder in a busy namespace of a real API server, and `seatrial explain` on what it wrote."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.load import audit
from benchmarks.load.traffic import CULPRIT, LAST_EVENT, PASSWORD, Traffic
from benchmarks.rig.bench import Bench
from benchmarks.rig.cost import Cost, cost_of_command, costed, new_process
from benchmarks.rig.figures import Figure, growth
from benchmarks.rig.kubelet import kubelet
from benchmarks.rig.observed import TITLE, new_namespace, observed
from seatrial import WaitTimeout, has_condition, has_field
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.observe.record.logs import MOST_STREAMS
from seatrial.observe.record.segments import SEGMENT_BYTES
from tests.support.needs import eventually
from tests.support.objects import config_map

_DISK_LIMIT = 4 * 3 * SEGMENT_BYTES
"""Four files of three segments each."""
_PATIENCE = 1800


def record_and_explain(bench: Bench) -> Iterator[Figure]:
    recorded, explained = [], []
    for scale in bench.scales:
        reports = bench.folder()
        traffic, cost = record(bench, reports, scale)
        recorded.append(cost)
        load = f"{traffic.pods:,} pods, {traffic.events:,} events and {traffic.log_bytes / 1e6:.0f} MB of logs"
        detail = f"{cost.cpu:.1f} s of CPU in {cost.wall:.0f} s"
        yield Figure(f"memory while recording {load}", cost.megabytes, "MB", at_most=300, detail=detail)
        yield from _on_disk(reports / TITLE, traffic)
        output, cost = cost_of_command("explain", reports / TITLE, "--json")
        explained.append(cost)
        yield Figure("explain on that", cost.wall, "s", at_most=10, detail=str(cost))
        named = [finding["object"]["name"] for finding in json.loads(output)["findings"]]
        yield Figure("its first finding is the planted one", named[:1] == [CULPRIT])
    for what, costs in (("the recorder's", recorded), ("explain's", explained)):
        yield from growth(f"{what} CPU time", [cost.cpu for cost in costs])
        yield from growth(f"{what} memory", [cost.megabytes for cost in costs])


def record(bench: Bench, reports: Path, scale: int) -> tuple[Traffic, Cost]:
    with bench.api_server() as api, contextlib.closing(Kube(api.kubeconfig)) as kube:
        namespace = new_namespace(kube)
        traffic = Traffic(kube, namespace, scale)
        with kubelet(api, traffic.log_of), new_process() as process:
            test = process.submit(costed, _test, api.kubeconfig, namespace, reports)
            ends: dict[str, int] = {}
            try:
                eventually(lambda: test.done() or kube.get(kinds.CONFIG_MAP, namespace, "traffic"), _PATIENCE)
                traffic.run()
                eventually(lambda: test.done() or len(traffic.lines) >= min(traffic.pods, MOST_STREAMS), _PATIENCE)
                ends = traffic.lines
            finally:
                kube.apply(config_map("traffic", state="over", ends=json.dumps(ends)), namespace)
            return traffic, test.result()[1]


def _test(kubeconfig: Path, namespace: str, reports: Path) -> None:
    """As a red test does: it waits, diagnosing as it goes, and in the end gathers its evidence."""
    with observed(kubeconfig, namespace, reports) as cluster:
        cluster.apply(config_map("traffic", state="awaited"))
        over = cluster.wait("ConfigMap", "traffic", has_field("data.state", "over"), timeout=_PATIENCE)
        waiter = cluster._access.waiter
        # Each stream may lag behind the one that brought the news.
        waiter.look("the last changes", lambda view: (view.list(kinds.POD), view.get(kinds.EVENT, LAST_EVENT)))
        ends = {f"#{count - 1}" for count in json.loads(over["data"]["ends"]).values()}
        logs = waiter.collector.recorder._logs
        eventually(lambda: not ends or all(tail[-1].text.split()[-1] in ends for tail in logs.tails().values()), 300)
        with contextlib.suppress(WaitTimeout):
            cluster.wait("Pod", CULPRIT, has_condition("Ready"), timeout=0.1)


def _on_disk(folder: Path, traffic: Traffic) -> Iterator[Figure]:
    for what, total, losses in (
        ("changes", len(traffic.changes), audit.lost_changes(folder, traffic)),
        ("log lines", sum(traffic.lines.values()), audit.lost_lines(folder, traffic)),
        ("whole logs", len(traffic.started), audit.unfollowed_logs(folder, traffic)),
    ):
        detail = f"{losses.marked:,} of {total:,} lie in a marked gap"
        yield Figure(f"{what} lost without a mark", losses.unmarked, at_most=0, detail=detail)
    size = sum(file.stat().st_size for file in folder.iterdir())
    yield Figure("on disk", size / 2**20, "MiB", at_most=_DISK_LIMIT / 2**20)
    yield Figure(
        "the password is nowhere", not any(PASSWORD.encode() in file.read_bytes() for file in folder.iterdir())
    )
    yield Figure("the start of the logs is kept", audit.keeps_the_start(folder))
