"""The chart of a timeline: lanes of bars. It leaves nothing out, however long or wide the run was."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seatrial.model import kinds
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, Ref, dig, is_true, labels_of, listed_conditions, name_of, namespace_of
from seatrial.model.pods import node_of, state_of
from seatrial.observe.record import files
from seatrial.report.story import Deed, Story, time_of

LEGEND = {
    "good": "ready",
    "warn": "not ready, or allowed",
    "bad": "failed",
    "off": "node off or cut off",
    "idle": "ending",
    "fault": "fault",
    "step": "step or wait",
    "primary": "primary",
    "event": "warning event",
}
# How the title of a fault begins, and what it makes of its nodes. Kubernetes notices late, or never.
NODE_FAULTS = {
    "Cut the power of": "off",
    "Cleanly shut down": "off",
    "Reset": "reset",
    "Freeze": "frozen",
    "Take down the link of": "cut off",
    "Drop inbound traffic of": "cut off",
    "Drop outbound traffic of": "cut off",
}
_POD_LOOKS = {"Ready": "good", "Succeeded": "idle", "Terminating": "idle"}
_POD_LOOKS |= dict.fromkeys(("Pending", "ContainerCreating", "PodInitializing", "NotReady"), "warn")
_RETURNING, _UNDOING = "coming back", "Undoing: "
_RESOURCE, _POD, _OPERATOR, _NODE = range(4)


class Bar(NamedTuple):
    start: float
    end: float
    look: str
    """A key of the legend."""
    label: str
    detail: str = ""
    node: str = ""


class Row(NamedTuple):
    bars: list[Bar]
    caption: str = ""
    """In place of labels, for bars that must be named however short they are."""


class Lane(NamedTuple):
    name: str
    rows: list[Row]


@dataclass
class _States:
    """Each lasts until the next."""

    bars: list[Bar] = field(default_factory=list)
    _state: tuple[str, ...] = ()

    def enter(self, moment: float, look: str = "", label: str = "", detail: str = "", node: str = "") -> None:
        if (look, label, detail, node) != self._state:
            if self.bars and self.bars[-1].end == math.inf:
                self.bars[-1] = self.bars[-1]._replace(end=moment)
            if look:
                self.bars.append(Bar(moment, math.inf, look, label, detail, node))
            self._state = look, label, detail, node


def finding_bars(story: Story) -> list[Bar]:
    looks = {"failed": "bad", "allowed": "warn"}
    return [Bar(each.start, each.end, looks[each.status], each.headline, each.text) for each in story.findings()]


def lanes_of(stories: Sequence[Story], warnings: Iterable[Bar]) -> list[Lane]:
    """The first story is the test's own. Those of its other namespaces share their lanes, by name."""
    own, deeds = stories[0], [deed for story in stories for deed in story.deeds]
    errors = [Bar(each.start, each.end, "bad", each.title, each.error) for each in deeds if each.error]
    primaries: dict[str, list[Bar]] = defaultdict(list)
    objects: dict[tuple[int, str], list[Bar]] = defaultdict(list)
    outages = [bar for deed in deeds for bar in _outages(deed)]
    for story in stories:
        for name, states in _primaries(story).items():
            primaries[name] += _within(story, own, states.bars)
        for (order, name, _), states in _objects(story, is_own=story is own).items():
            bars = _within(story, own, states.bars)
            objects[order, name] += _overruled(bars, outages, "" if order == _NODE else "node ")
    lanes = [
        _captioned("Findings of checks", (bar for story in stories for bar in finding_bars(story))),
        _captioned("Ended in an error", errors),
        _captioned("Faults", (bar for deed in deeds if deed.kind == "fault" for bar in _fault_bars(deed))),
        _packed("Other namespaces", (Bar(story.began, story.ended, "step", story.title) for story in stories[1:])),
        _packed("Steps", (_step_bar(deed) for deed in deeds if deed.kind not in ("wait", "fault"))),
        _packed("Waits", (_step_bar(deed) for deed in deeds if deed.kind == "wait")),
        _packed("Warning events", warnings),
        _packed("API server", _api_bars(own)),
        *(_packed(name, bars) for name, bars in primaries.items()),
        *(_packed(name, objects[order, name]) for order, name in sorted(objects)),
    ]
    return [lane for lane in lanes if lane.rows]


def _packed(name: str, bars: Iterable[Bar]) -> Lane:
    """In as few rows as keep one bar from covering another."""
    rows: list[Row] = []
    for bar in sorted(bars, key=lambda bar: bar.start):
        if free := next((row for row in rows if row.bars[-1].end <= bar.start), None):
            free.bars.append(bar)
        else:
            rows.append(Row([bar]))
    return Lane(name, rows)


def _captioned(name: str, bars: Iterable[Bar]) -> Lane:
    alike: dict[str, list[Bar]] = defaultdict(list)
    for bar in sorted(dict.fromkeys(bars), key=lambda bar: bar.start):
        alike[bar.label.removeprefix(_UNDOING)].append(bar)
    return Lane(name, [Row(bars, caption) for caption, bars in alike.items()])


def _within(story: Story, own: Story, bars: list[Bar]) -> list[Bar]:
    """The bars of another namespace name it, and end with its recording."""
    if story is own:
        return bars
    ended = (bar._replace(end=max(min(bar.end, story.ended), bar.start)) for bar in bars)
    return [bar._replace(detail=f"{bar.detail} in {story.title}".strip()) for bar in ended]


def _step_bar(deed: Deed) -> Bar:
    return Bar(deed.start, deed.end, "bad" if deed.error else "step", deed.title.removeprefix("Wait for "), deed.error)


def _fault_bars(deed: Deed) -> Iterator[Bar]:
    yield Bar(deed.start, deed.released, "fault", deed.title, ", ".join(map(_short, deed.nodes)))
    if deed.released < deed.end:
        yield Bar(deed.released, deed.end, "idle", _UNDOING + deed.title)


def _outages(deed: Deed) -> Iterator[Bar]:
    state = next((state for verb, state in NODE_FAULTS.items() if deed.title.startswith(verb)), "")
    for node in deed.nodes if state else ():
        yield Bar(deed.start, deed.released, "off", state, node=node)
        if state != "reset":  # which is over at once, however long its block is
            yield Bar(deed.released, deed.end, "warn", _RETURNING, node=node)


def _overruled(bars: list[Bar], outages: Iterable[Bar], prefix: str) -> list[Bar]:
    """What the test has done to a node outranks what Kubernetes says of it and of its pods."""
    for outage in outages:
        bars = [piece for bar in bars for piece in _split(bar, outage._replace(label=prefix + outage.label))]
    return bars


def _split(bar: Bar, outage: Bar) -> list[Bar]:
    start, end = max(bar.start, outage.start), min(bar.end, outage.end)
    if bar.node != outage.node or start >= end or bar.look == "off":
        return [bar]
    said = bar.detail if bar.label.endswith(_RETURNING) else f"Kubernetes says {bar.label} {bar.detail}".strip()
    during = outage._replace(start=start, end=end, detail=said)
    return [piece for piece in (bar._replace(end=start), during, bar._replace(start=end)) if piece.start < piece.end]


def _api_bars(story: Story) -> list[Bar]:
    states, lost = _States(), set()
    states.enter(story.began, "good", "answers")
    for step in story.steps:
        feed = step.get("kind"), step.get("namespace")
        if step["type"] == "gap" and step.get("status") == 0:
            lost.add(feed)
            states.enter(time_of(step), "bad", "unreachable", "nothing below is known")
        elif step["type"] == "watching" and feed in lost:
            lost.clear()
            states.enter(time_of(step), "good", "answers")
    return states.bars


def _primaries(story: Story) -> dict[str, _States]:
    lanes: dict[str, _States] = defaultdict(_States)
    for step in story.of_type("primary"):
        lanes[f"Primary of {step['database']}"].enter(time_of(step), "primary" if step["pod"] else "", step["pod"])
    return lanes


def _objects(story: Story, *, is_own: bool) -> dict[tuple[int, str, str], _States]:
    """By the lane's place and name, and the object's name. Every recording has the nodes and the operator."""
    lanes: dict[tuple[int, str, str], _States] = defaultdict(_States)
    header = story.recording.header
    for record in filter(None, story.recording.records(files.OBJECTS)):
        obj = record["object"]
        kind, name, is_inside = obj["kind"], name_of(obj), namespace_of(obj) == header["namespace"]
        if HELPER_LABEL in labels_of(obj) or not (is_inside or is_own):
            continue
        if kind == "Node":
            order, lane, state = _NODE, f"Node {_short(name)}", _node_state(obj)
        elif kind == "Pod" and is_inside:
            order, lane, state = _POD, f"Pod {name}", _pod_state(obj)
        elif kind == "Pod" and namespace_of(obj) == header["operator_namespace"]:
            deployment = name.rsplit("-", 2)[0] if "pod-template-hash" in labels_of(obj) else name
            order, lane, state = _OPERATOR, f"Operator {deployment}", _pod_state(obj, f"as {name} ")
        elif is_inside and kind not in kinds.BUILT_IN:
            order, lane, state = _RESOURCE, str(Ref.of(obj)), _resource_state(obj)
        else:
            continue
        lanes[order, lane, name].enter(time_of(record), *(() if record.get("deleted") else state))
    return lanes


def _node_state(node: Obj) -> tuple[str, ...]:
    if not is_true(node, "Ready"):
        return "bad", "NotReady", "", name_of(node)
    return *(("warn", "Cordoned") if dig(node, "spec.unschedulable") else ("good", "Ready")), "", name_of(node)


def _pod_state(pod: Obj, named: str = "") -> tuple[str, ...]:
    state, node = state_of(pod), node_of(pod)
    return _POD_LOOKS.get(state, "bad"), state, f"{named}on {_short(node) or 'no node'}", node


def _resource_state(obj: Obj) -> tuple[str, ...]:
    """The operator's own word. Only a condition named Ready says whether that is good."""
    phase = str(dig(obj, "status.phase", ""))
    if ready := next((each for each in listed_conditions(obj) if each.get("type") == "Ready"), None):
        look, label = ("good", "Ready") if is_true(obj, "Ready") else ("warn", "not Ready")
        return look, phase or label, str(ready.get("message") or "")
    return ("step", phase) if phase else ()


def _short(node: str) -> str:
    return node.split("-", 2)[-1] if node.startswith("seatrial-") else node
