"""The timeline as a file of its own, in a real browser."""

import json
import re
import shutil
from pathlib import Path

import pytest

from seatrial.model.objects import format_time, parse_time
from seatrial.report.timeline import write_timeline
from seatrial.report.timeline.lanes import LEGEND, NODE_FAULTS
from tests.report.test_report import HOSTILE
from tests.support.browser import illegible
from tests.support.needs import ROOT

BEGAN = parse_time("2030-05-06T10:00:00Z")


class Written:
    """A recording of format 1. Times are seconds from 10:00:00."""

    def __init__(self, folder):
        self.folder, self._lines, self._ids = folder, {"steps": [], "objects": [], "events": []}, 0
        self.logs = []

    def add(self, file, at, **record):
        self._lines[file].append({"time": format_time(BEGAN + at), **record})

    def step(self, title, start, end, kind="wait", error=None):
        self._ids += 1
        self.add("steps", start, type="start", id=self._ids, kind=kind, title=title, details={})
        self.add("steps", end, type="finish", id=self._ids, error=error)

    def note(self, at, text, **details):
        self.add("steps", at, type="note", text=text, details=details)

    def ready(self, kind, name, node=""):
        metadata = {"name": name} | ({"namespace": "shop"} if kind == "Pod" else {})
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.add(
            "objects", 0, object={"kind": kind, "metadata": metadata, "spec": {"nodeName": node}, "status": status}
        )

    def log(self, at, pod, text):
        self.logs.append(f"{format_time(BEGAN + at)} shop/{pod}/db {text}\n")

    def page(self, end, title="test_it", failure=""):
        self.add("steps", end, type="end")
        header = {"version": 1, "title": title, "namespace": "shop", "operator_namespace": "operators"}
        (self.folder / "recording.json").write_text(json.dumps(header | {"began": format_time(BEGAN)}))
        for file, records in self._lines.items():
            lines = (json.dumps(record) + "\n" for record in sorted(records, key=lambda record: record["time"]))
            (self.folder / f"{file}.0000.jsonl").write_text("".join(lines))
        (self.folder / "logs.0000.txt").write_text("".join(self.logs))
        return write_timeline(self.folder, failure).as_uri()


@pytest.fixture(scope="module")
def power_cut(tmp_path_factory):
    """Twenty minutes, in which Kubernetes never notices the cut, and the last second before it is lost."""
    written = Written(tmp_path_factory.mktemp("power-cut"))
    for number in range(2):
        written.ready("Node", f"worker-{number}")
        written.ready("Pod", f"db-{number}", f"worker-{number}")
    written.step("Cut the power of a node", 600, 634, "fault")
    written.note(603, "It has taken effect on worker-0")
    written.note(630, "The fault has ended", fault_ended=BEGAN + 630)
    written.step("Wait for Db/db to be ready", 640, 700)
    for status, start in (("failed", 599), ("allowed", 900)):
        text = "Db/db lost 7 of 9000 acknowledged writes"
        written.note(1190, f"{status}: {text}", check=status, lines=[text], when=[BEGAN + start, BEGAN + start + 1])
    for at in (1100, 1191):  # two exams
        written.note(at, "Db/db: 9000 writes", workload="db", per_second={int(BEGAN) + n: 7 for n in range(at)})
    for second in range(1200):
        written.log(second, f"db-{second % 2}", f"tick {second}")
    about = {"kind": "Pod", "namespace": "shop", "name": "db-1"}
    written.add("events", 300, object={"involvedObject": about, "type": "Warning", "reason": "Slow", "message": "disk"})
    return written.page(1200)


def lane(tab, name):
    return tab.locator(".lane", has=tab.locator(".name", has_text=name))


def bars(tab, name):
    return lane(tab, name).locator(".bar").evaluate_all("(bars) => bars.map((bar) => bar.title.split('\\n'))")


def point(tab, second):
    """Where a second of the twenty minutes is on the axis."""
    box = tab.locator(".axis .track").bounding_box()
    return box["x"] + box["width"] * second / 1200, box["y"] + 5


def lines_in_view(tab):
    script = """(journal) => [...journal.querySelectorAll(".line")].filter((line) => {
        const box = line.getBoundingClientRect(), frame = journal.getBoundingClientRect();
        return box.height && frame.top <= box.top && box.bottom <= frame.bottom }).map((line) => line.textContent)"""
    return tab.locator(".journal").evaluate(script)


def test_a_power_cut_shows_its_node_and_pods_as_off_until_the_faults_one_end(power_cut, visit):
    tab, off = visit(power_cut), "10:10:00.000 to 10:10:30.000 (30.0 s)"
    assert bars(tab, "Node worker-0") == [
        ["Ready", "10:00:00.000 to 10:10:00.000 (600.0 s)"],
        ["off, Kubernetes says Ready", off],
        ["coming back, Kubernetes says Ready", "10:10:30.000 to 10:10:34.000 (4.0 s)"],
        ["Ready", "10:10:34.000 to 10:20:00.000 (566.0 s)"],
    ]
    assert bars(tab, "Pod db-0")[1] == ["node off, Kubernetes says Ready on worker-0", off]
    assert [len(bars(tab, name)) for name in ("Node worker-1", "Pod db-1")] == [1, 1]
    assert lane(tab, "Faults").locator(".caption").text_content() == f"Cut the power of a node {off}"


def test_a_loss_of_one_second_is_marked_in_the_chart_of_writes(power_cut, visit):
    tab = visit(power_cut)
    mark = lane(tab, "Acknowledged writes").locator(".bar.bad").bounding_box()
    assert (mark["x"], mark["width"] >= 6, mark["height"] > 40) == (
        pytest.approx(point(tab, 599)[0], abs=1),
        True,
        True,
    )
    assert "up to 7 a second" in lane(tab, "Acknowledged writes").inner_text()
    assert "10:10:00.000 db-0/db tick 600" in lines_in_view(tab)  # it opens there


def test_times_are_those_of_the_logs(power_cut, visit):
    tab = visit(power_cut)
    tick = tab.locator(".axis span", has_text="10:10:00").bounding_box()
    assert tick["x"] == pytest.approx(point(tab, 600)[0], abs=1)
    assert bars(tab, "Waits") == [["Db/db to be ready", "10:10:40.000 to 10:11:40.000 (60.0 s)"]]


@pytest.mark.parametrize(
    ("width", "scheme", "has_script"), [(360, "dark", True), (1300, "light", True), (360, "light", False)]
)
def test_it_is_legible_and_has_a_legend(power_cut, visit, tmp_path, width, scheme, has_script):
    if not has_script:  # as in a report that seatrial did not build
        page = Path(power_cut.removeprefix("file://")).read_text()
        (tmp_path / "still.html").write_text(re.sub(r"(?s)<script>.*</script>", "", page))
    tab = visit(power_cut if has_script else (tmp_path / "still.html").as_uri(), width=width, color_scheme=scheme)
    assert illegible(tab.locator("main")) == []
    assert tab.locator(".legend span").all_inner_texts() == list(LEGEND.values())
    assert "allowed: Db/db lost 7 of 9000 acknowledged writes" in lane(tab, "Findings of checks").inner_text()
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.get_by_text("download this file").is_visible() != has_script


def test_a_click_reaches_the_events_log_lines_and_states_of_that_moment(power_cut, visit):
    tab = visit(power_cut)
    lane(tab, "Warning events").locator(".bar").click()
    assert {"10:05:00.000 event Warning Slow Pod/db-1: disk", "10:04:59.000 db-1/db tick 299"} <= {*lines_in_view(tab)}
    tab.mouse.click(*point(tab, 615))
    assert "10:10:15.000 db-1/db tick 615" in lines_in_view(tab)
    assert "Node worker-0\noff, Kubernetes says Ready" in tab.inner_text(".states")
    tab.get_by_label("Source").select_option("db-0/db")
    assert {line.split()[1] for line in lines_in_view(tab)} == {"db-0/db"}
    tab.get_by_role("searchbox").fill("TICK 1198")
    assert lines_in_view(tab) == ["10:19:58.000 db-0/db tick 1198"]
    tab.get_by_text("tick 1198").click()
    assert tab.inner_text(".now") == "At 10:19:58.000 UTC"


def test_a_drag_zooms_in_on_its_stretch(power_cut, visit):
    tab = visit(power_cut)
    left, right = point(tab, 0)[0], point(tab, 1200)[0]
    tab.mouse.move(*point(tab, 590))
    tab.mouse.down()
    tab.mouse.move(*point(tab, 650))
    tab.mouse.up()
    assert [point(tab, second)[0] for second in (590, 650)] == pytest.approx([left, right], abs=25)
    assert {"10:10:05", "10:10:10"} <= set(tab.locator(".axis span").all_inner_texts())
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text(".now").startswith("At 10:10:00.")
    assert tab.inner_text(".now") != "At 10:10:00.000 UTC"
    tab.get_by_text("Show all").click()
    assert point(tab, 1200)[0] == pytest.approx(right, abs=1)


def test_a_long_and_wide_run_is_whole(tmp_path, visit):
    written = Written(tmp_path)
    for number in range(30):
        written.ready("Node", f"worker-{number}")
        written.ready("Pod", f"db-{number}", f"worker-{number}")
    for number in range(450):
        written.step(f"Wait for round {number}", number, number + 1)
    written.step("Wait for the last one", 450, 450.1, error="Gave up")
    tab = visit(written.page(460))
    assert [lane(tab, name).count() for name in ("Node worker", "Pod db")] == [30, 30]
    assert len(bars(tab, "Waits")) == 451
    assert "Wait for the last one 10:07:30.000 to 10:07:30.100" in lane(tab, "Ended in an error").inner_text()
    assert "Left out" not in tab.inner_text("main")


def test_a_chatty_log_is_cut_with_a_word_and_crowds_out_no_other(tmp_path, visit):
    written = Written(tmp_path)
    written.step("Kill a member", 10, 11, "fault")
    for number in range(2000):
        written.log(number / 20, "chatty", f"line {number} {'.' * 1000}")
    written.log(50, "quiet", "my only words")
    tab = visit(written.page(100))
    journal = tab.text_content(".journal")
    count = 2000 - len(re.findall(r"chatty/db line \d+ ", journal))
    assert [text for text in ("my only words", "line 200 ", "line 1999 ") if text not in journal] == []
    assert f"[{count} lines left out" in journal
    assert tab.get_by_text(f"Left out: {count} log lines").is_visible()


def test_text_from_a_cluster_stays_text(tmp_path, visit):
    text, written = f"\"'>{HOSTILE}", Written(tmp_path)
    written.ready("Pod", text, text)
    written.step(text, 1, 5, "fault", error=text)
    written.note(2, text, check="failed", lines=[text], when=[BEGAN + 1, BEGAN + 2], workload=text)
    written.note(3, text, workload=text, per_second={int(BEGAN): 1})
    written.add("events", 2, object={"involvedObject": {"name": text}, "type": "Warning", "message": text})
    written.log(2, "<img>", text)
    tab = visit(written.page(9, title=text, failure=text))
    places = ("h1", ".journal", ".states", ".chart")
    assert [place for place in places if text not in tab.inner_text(place)] == []
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 1)
    assert tab.evaluate("performance.getEntriesByType('resource').length") == 0


def test_a_real_power_cut_without_its_end_says_so(tmp_path, visit):
    folder = shutil.copytree(Path(__file__).parent / "recordings/node_reboot", tmp_path / "recording")
    steps = folder / "steps.0000.jsonl"
    steps.write_text("".join(line for line in steps.read_text().splitlines(True) if '"end"' not in line))
    tab = visit(write_timeline(folder).as_uri())
    assert "Cut the power of a node" in lane(tab, "Faults").inner_text()
    assert tab.get_by_text("Left out: the end").is_visible()


@pytest.mark.parametrize("verb", NODE_FAULTS)
def test_a_title_that_turns_a_node_off_is_still_announced(verb):
    assert f'"{verb}"' in "".join(file.read_text() for file in ROOT.glob("harness/seatrial/faults/**/*.py"))
